/* What real recordings cannot show on every host: rare layouts, chosen orders, and every damage. */
#include "collect/perfdata/reader.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/clock.h"
#include "collect/perfdata/sample.h"
#include "collect/perfdata/writer.h"

#define WORDS(...) (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ })
#define PID_AND_TID(pid, tid) ((uint64_t)(tid) << 32 | (pid))

static void put_record(struct buffer *out, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER, sizeof(header) + size };

	buffer_append(out, &header, sizeof(header));
	buffer_append(out, body, size);
}

/* The start of a pipe whose samples are a pid, a tid and a time. */
static struct buffer new_stream(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					.sample_id_all = true };
	struct buffer stream = { 0 };

	buffer_append(&stream, PERF_MAGIC, strlen(PERF_MAGIC));
	buffer_append(&stream, WORDS(PERF_PIPE_HEADER_SIZE));
	put_record(&stream, USER_RECORD_ATTR, &attr, sizeof(attr));
	return stream;
}

static void put_sample(struct buffer *out, uint64_t time)
{
	put_record(out, PERF_RECORD_SAMPLE, WORDS(PID_AND_TID(7, 7), time));
}

static void end_round(struct buffer *out)
{
	put_record(out, USER_RECORD_FINISHED_ROUND, "", 0);
}

static void expect_sample(struct perf_reader *reader, uint64_t time, const char *name)
{
	struct event *event;

	assert_int_equal(perf_reader_next(reader, &event), 1);
	if (event->type == EVENT_RENAME) {
		event_free(event);
		assert_int_equal(perf_reader_next(reader, &event), 1);
	}
	assert_int_equal(event->time, time);
	assert_string_equal(event->sample.thread, name);
	event_free(event);
}

static void a_pipe_gives_events_in_order_once_no_earlier_can_come(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer stream = new_stream();
	CLEANUP(perf_reader_freep) struct perf_reader *reader = NULL;
	struct event *event;
	int ends[2];

	put_sample(&stream, 30);
	put_sample(&stream, 10);
	end_round(&stream);
	put_sample(&stream, 40);
	put_record(&stream, PERF_RECORD_COMM, WORDS(PID_AND_TID(7, 7), 'x', PID_AND_TID(7, 7), 20));
	end_round(&stream);
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	assert_int_equal(perf_reader_open(&(struct perf_source){ "", ends[0], &stream }, &reader),
			 0);

	expect_sample(reader, 10, ":7");
	expect_sample(reader, 30, "x");
	assert_int_equal(perf_reader_next(reader, &event), -EAGAIN);
	close(ends[1]);
	expect_sample(reader, 40, "x");
	assert_int_equal(perf_reader_next(reader, &event), 0);
	close(ends[0]);
}

static void payloads_beyond_a_records_size_are_skipped(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer stream = new_stream();
	CLEANUP(perf_reader_freep) struct perf_reader *reader = NULL;

	put_record(&stream, USER_RECORD_TRACING_DATA, &(uint32_t){ 24 }, sizeof(uint32_t));
	put_sample(&stream, 1);
	put_record(&stream, USER_RECORD_AUXTRACE, WORDS(24, 0, 0, 0, 0));
	put_sample(&stream, 2);
	put_sample(&stream, 3);
	assert_int_equal(perf_reader_open(&(struct perf_source){ "", -1, &stream }, &reader), 0);
	expect_sample(reader, 3, ":7");
}

static void a_stack_copy_is_found_behind_counts_and_branches(UNUSED void **state)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK |
			       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
		.sample_regs_user = 0x1c0, /* bp, sp and ip */
	};
	CLEANUP(buffer_release) struct buffer body = { 0 };
	CLEANUP(buffer_release) struct buffer record = { 0 };
	struct event *event;
	uint64_t word;

	buffer_append(&body, WORDS(2, 99, 99, 99, 99, 99));
	buffer_append(&body, WORDS(5, PERF_CONTEXT_GUEST, 99, PERF_CONTEXT_KERNEL, 0x100, 0x200));
	buffer_append(&body, WORDS(1, 99, 99, 99, 99));
	buffer_append(&body, WORDS(PERF_SAMPLE_REGS_ABI_64, 0xb0, 0x5000, 0x400));
	buffer_append(&body, WORDS(16, 0xaa, 0xbb, 8, 99));
	put_record(&record, PERF_RECORD_SAMPLE, body.data, body.size);
	assert_int_equal(
		perf_decode_sample(reader_of(record.data, record.size), &attr, true, &event), 0);

	const struct sample_event *sample = &event->sample;

	assert_int_equal(sample->kernel_depth, 2);
	assert_memory_equal(sample->kernel_frames, ((uint64_t[]){ 0x100, 0x1ff }), 16);
	assert_true(sample->deferred);
	assert_int_equal(sample->user_frames[0], 0x400);
	assert_int_equal(sample->walk.registers.value[R_FP], 0xb0);
	assert_int_equal(sample->walk.registers.known, R_BIT(R_FP) | R_BIT(R_SP) | R_BIT(R_PC));
	assert_true(stack_copy_read(&sample->stack, 0x5000, &word) && word == 0xaa);
	assert_false(stack_copy_read(&sample->stack, 0x5008, &word));
	event_free(event);

	assert_int_equal(
		perf_decode_sample(reader_of(record.data, record.size), &attr, false, &event), 0);
	assert_false(event->sample.deferred);
	event_free(event);
}

/* A capture of one process and one sample. */
static struct buffer capture(bool is_pipe, enum stop stop)
{
	uint64_t frames[] = { 0x1010, 0x1020 };
	const struct event events[] = {
		{ EVENT_EXEC, 7, 7, 11, .name = "server" },
		{ EVENT_MMAP, 7, 7, 12,
		  .mmap = { 0x1000, 0x2000, 0x3000, .path = "/a", .build_id = { 2, { 1, 2 } } } },
		{ EVENT_FORK, 7, 8, 13, .parent_pid = 7, .parent_tid = 7 },
		{ EVENT_SAMPLE, 7, 8, 14,
		  .sample = { .cpu = 3, .user_frames = frames, .walk.depth = 2, .stop = stop } },
	};
	struct perf_writer writer = { memfd_create("capture", MFD_CLOEXEC), is_pipe };
	struct buffer bytes = { 0 };

	perf_writer_begin(&writer, MILLISECOND, 10, DAY);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		perf_writer_add(&writer, &events[i]);
	assert_int_equal(perf_writer_finish(&writer, 20, 0), 0);
	assert_int_equal(pread(writer.fd, buffer_extend(&bytes, writer.written), writer.written, 0),
			 writer.written);
	close(writer.fd);
	perf_writer_release(&writer);
	return bytes;
}

/* Reads to the end, and returns the last event, or NULL. */
static struct event *last_event(const struct buffer *bytes)
{
	CLEANUP(perf_reader_freep) struct perf_reader *reader = NULL;
	struct event *last = NULL, *event;

	if (perf_reader_open(&(struct perf_source){ "", -1, bytes }, &reader) < 0)
		return NULL;
	for (; perf_reader_next(reader, &event) > 0; last = event) {
		assert_true(!last || last->time <= event->time);
		event_free(last);
	}
	return last;
}

static void a_capture_keeps_every_verdict(UNUSED void **state)
{
	for (enum stop stop = STOP_ROOT; stop < STOP_COUNT; stop += stop == STOP_ROOT ? 2 : 1) {
		CLEANUP(buffer_release) struct buffer bytes = capture(stop % 2, stop);
		struct event *event = last_event(&bytes);

		assert_int_equal(event->sample.stop, stop);
		assert_int_equal(event->sample.cpu, 3);
		assert_int_equal(event->sample.period, MILLISECOND);
		assert_string_equal(event->sample.thread, "server");
		assert_memory_equal(event->sample.user_frames, ((uint64_t[]){ 0x1010, 0x1020 }),
				    16);
		event_free(event);
	}
}

/* The sanitizers are the judges here. */
static void no_byte_and_no_cut_leads_the_reader_astray(UNUSED void **state)
{
	for (int is_pipe = 0; is_pipe <= 1; is_pipe++) {
		CLEANUP(buffer_release) struct buffer bytes = capture(is_pipe, STOP_ROOT);

		for (size_t i = 0; i < MIN(bytes.size, 2 * KIB); i++) {
			event_free(last_event(&(struct buffer){ bytes.data, i }));
			bytes.data[i] ^= 0xff;
			event_free(last_event(&bytes));
			bytes.data[i] ^= 0xff;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pipe_gives_events_in_order_once_no_earlier_can_come),
		cmocka_unit_test(payloads_beyond_a_records_size_are_skipped),
		cmocka_unit_test(a_stack_copy_is_found_behind_counts_and_branches),
		cmocka_unit_test(a_capture_keeps_every_verdict),
		cmocka_unit_test(no_byte_and_no_cut_leads_the_reader_astray),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
