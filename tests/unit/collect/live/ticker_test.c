#include <setjmp.h>
#include <stdarg.h>

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "collect/live/ticker.h"

#include <cmocka.h>

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[8];
	uint64_t time;
};

static void keep(void *kept, struct event *event)
{
	*(struct event **)kept = event;
}

static void a_mapping_keeps_its_inode_when_another_listener_wants_build_ids(UNUSED void **state)
{
	struct {
		struct perf_event_mmap_page control;
		struct mmap_record record;
	} ring = {
		.control = { .data_head = sizeof(ring.record),
			     .data_offset = sizeof(ring.control) },
		.record = { .header = { PERF_RECORD_MMAP2,
					PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
					sizeof(ring.record) },
			    .pid = 1,
			    .major = 8,
			    .inode = 1234,
			    .protection = PROT_EXEC,
			    .path = "/bin/a" },
	};
	struct ticker ticker = { .ring = { &ring, sizeof(ring) } };
	struct event *event = NULL;

	ticker_drain(&ticker, keep, &event);
	assert_non_null(event);
	assert_int_equal(event->type, EVENT_MMAP);
	assert_int_equal(event->mmap.file.inode, 1234);
	assert_int_equal(event->mmap.build_id.size, 0);
	event_free(event);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_keeps_its_inode_when_another_listener_wants_build_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
