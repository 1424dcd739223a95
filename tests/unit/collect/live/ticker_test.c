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

static void note_earliest_loss(void *earliest, struct event *event)
{
	if (event->type == EVENT_LOST)
		*(uint64_t *)earliest = MIN(*(uint64_t *)earliest, event->time);
	event_free(event);
}

static void a_loss_begins_when_the_ring_filled_though_a_small_record_fits_later(UNUSED void **state)
{
	enum {
		FLOOD = 256 * KIB / sizeof(struct mmap_record) - 1
	};
	static struct {
		struct perf_event_mmap_page control;
		struct mmap_record flood[FLOOD];
		struct {
			struct perf_event_header header;
			uint64_t id, count, time;
		} lost;
	} ring;
	struct ticker ticker = { .ring = { &ring, sizeof(ring) } };
	uint64_t earliest = NEVER;

	ring.control.data_offset = sizeof(ring.control);
	ring.control.data_head = sizeof(ring) - sizeof(ring.control);
	for (size_t i = 0; i < FLOOD; i++)
		ring.flood[i] = (struct mmap_record){
			.header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof(*ring.flood) },
			.pid = 1,
			.protection = PROT_EXEC,
			.path = "//anon",
			.time = i + 1,
		};
	ring.lost.header = (struct perf_event_header){ PERF_RECORD_LOST, 0, sizeof(ring.lost) };
	ring.lost.time = SECOND;

	ticker_drain(&ticker, note_earliest_loss, &earliest);
	assert_int_equal(earliest, FLOOD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_keeps_its_inode_when_another_listener_wants_build_ids),
		cmocka_unit_test(
			a_loss_begins_when_the_ring_filled_though_a_small_record_fits_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
