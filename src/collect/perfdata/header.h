/*
 * What a recording says of itself. A file has it in sections and a pipe in its first records, but
 * the bytes are the same. A zeroed header is empty.
 */
#pragma once

#include "base/intern.h"
#include "base/reader.h"
#include "collect/event/event.h"
#include "collect/perfdata/format.h"
#include "collect/perfdata/kernel.h"

/* Something that was sampled, such as cpu-clock. perf calls it an event. */
struct perf_counter {
	struct perf_event_attr attr;
	char name[PERF_NAME_SIZE];
	struct event_name shared_name; /* see perf_event_without_pmu() */
};

/* Whether it is one of the events, such as cycles, that mean the same on every CPU. */
static inline bool perf_is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

struct perf_header {
	ARRAY(struct perf_counter) counters;
	struct intern ids;
	ARRAY(uint32_t) counter_of_id;
	struct intern paths;
	ARRAY(struct recorded_id) build_id_of_path;

	struct perf_kernel kernel;
	bool has_wall_clock;
	uint64_t wall_offset;
	uint64_t last_sample_time; /* or 0 */
	bool is_folder;		   /* most records are in other files */
};

/* These return 0, -ENOMEM, -EBADMSG, or -E2BIG for more than any real recording has. */

int perf_header_add_counter(struct perf_header *header, struct reader attr, struct reader ids);
/* An unknown feature is no failure. */
int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct reader bytes);
/* Nor is a record that says nothing about the recording. */
int perf_header_add_record(struct perf_header *header, struct reader record);

void perf_header_release(struct perf_header *header);

/* The counter that one of the kernel's records comes from; NULL if there are no counters. */
const struct perf_counter *perf_header_counter_of(const struct perf_header *header,
						  struct reader record);
/* Zeroed if the recording has none for this path. */
struct recorded_id perf_header_build_id(const struct perf_header *header, const char *path);
