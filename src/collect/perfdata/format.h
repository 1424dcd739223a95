/*
 * What perf.data adds to the kernel's records. The pipe form is the magic, a size of 16, and
 * records. The file form has a header that points at the events' attributes and at the records,
 * which are followed by one section for each feature. Everything is in the writer's byte order.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_PIPE_HEADER_SIZE 16
/* The kernel's image is mapped under this name, followed by that of the symbol at its offset. */
#define PERF_KERNEL_NAME "[kernel.kallsyms]"
#define PERF_NO_PID UINT32_MAX
/*
 * Our own samples carry, as their raw data, this and then why the stack is incomplete, if it is.
 * Other readers pass over raw data.
 */
#define PERF_VERDICT_PREFIX "pilotlight:"

struct perf_section {
	uint64_t offset;
	uint64_t size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size;
	uint64_t entry_size; /* in `attrs`: a perf_event_attr, then the section of its IDs */
	struct perf_section attrs;
	struct perf_section data; /* its size is 0 until the writer has finished */
	struct perf_section unused;
	uint64_t features[4]; /* a bit for each */
};

/* The kernel's, since Linux 6.19. In a call chain, a cookie follows the context. */
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Records that come from perf itself, and so have no time. */
enum perf_user_record {
	USER_RECORD_ATTR = 64,
	USER_RECORD_TRACING_DATA = 66,
	USER_RECORD_BUILD_ID = 67,
	USER_RECORD_FINISHED_ROUND = 68,
	USER_RECORD_AUXTRACE = 71,
	USER_RECORD_CPU_MAP = 74,
	USER_RECORD_EVENT_UPDATE = 78,
	USER_RECORD_FEATURE = 80,
	USER_RECORD_COMPRESSED = 81,
	USER_RECORD_COMPRESSED2 = 83,
};

enum perf_feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_SAMPLE_TIMES = 21,
	FEATURE_FOLDER = 24,
	FEATURE_WALL_CLOCK = 29,
};

/* The kind of USER_RECORD_EVENT_UPDATE that names a counter. */
#define EVENT_UPDATE_NAME 2

/* In a USER_RECORD_BUILD_ID: the ID's size is given. */
#define MISC_BUILD_ID_SIZE (1 << 15)
