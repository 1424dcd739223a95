/* The event loop never runs here, so whatever is asked of a helper stays unanswered. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/clock.h"
#include "collect/tally/collect.h"
#include "profile/stored.h"

#include <cmocka.h>

#define PID 100
#define PATIENCE (2 * SECOND) /* the least that a name in the kernel is given */

static void push_mapping(struct pipeline *pipeline, uint64_t time)
{
	struct event *event = event_new(EVENT_MMAP, time, 0);

	event->pid = event->tid = PID;
	event->mmap = (struct mmap_event){ 0x1000, 0x2000, .file.inode = 1, .path = "/program" };
	pipeline_push(pipeline, event);
}

/* Its user frame waits for the file, and its kernel frame for a name. */
static void push_sample(struct pipeline *pipeline, uint64_t time)
{
	static uint64_t frames[] = { 0xffffffff81000000, 0x1800 };
	struct event *event = event_new(EVENT_SAMPLE, time, 0);

	event->pid = event->tid = PID;
	event->sample = (struct sample_event){ .kernel_frames = frames,
					       .kernel_depth = 1,
					       .user_frames = frames + 1,
					       .walk.depth = 1,
					       .stop = STOP_NO_INFO };
	pipeline_push(pipeline, event);
}

static void count_samples(void *total, const struct profile *profile)
{
	*(int64_t *)total = profile->totals[0];
}

static void a_sample_that_ends_while_a_snapshot_waits_for_names_counts_once(UNUSED void **state)
{
	CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
	struct pipeline_options options = { .modules.executable = "/nonexistent" };
	struct pipeline *pipeline;
	int64_t total = -1;
	struct collection_request request = {
		.span = 10, .patience = PATIENCE, .done = count_samples, .context = &total
	};

	assert_true(sd_event_new(&loop) >= 0);
	assert_int_equal(pipeline_new(loop, &options, &pipeline), 0);
	pipeline->period = MILLISECOND;
	push_mapping(pipeline, 1);
	push_sample(pipeline, 2);
	pipeline_advance(pipeline, 3);
	assert_true(finisher_is_waiting(&pipeline->finisher, NEVER));

	assert_int_equal(collection_start(pipeline, &request, 3), 0);
	usleep(PATIENCE / 4 * 3 / MICROSECOND);
	pipeline->collector->poll(pipeline);
	finisher_give_up(&pipeline->finisher, NEVER);
	usleep(PATIENCE / 4 / MICROSECOND);
	pipeline->collector->poll(pipeline);
	assert_int_equal(total, 1);
	pipeline_free(pipeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_that_ends_while_a_snapshot_waits_for_names_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
