#include "collect/tally/pipeline.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/process/survey.h"

#define MAX_UNORDERED_BYTES (128 * MIB)
#define MAX_DETAILED_BYTES (16 * MIB) /* of a tally */
#define MAX_TIMED_BYTES (32 * MIB)
#define LONGEST_WAIT (20 * SECOND) /* of a sample, if no window ends it sooner */

static void on_stack(void *context, const struct stack *stack)
{
	struct pipeline *pipeline = context;

	if (pipeline->observer)
		pipeline->observer(pipeline->observer_context, stack);
	if (event_is_of_waits(stack->event)) {
		ledger_on_stack(pipeline->ledger, stack);
		return;
	}
	pipeline->stats.deferred += stack->event->sample.deferred;
	if (!stack_filter_keeps(&pipeline->filter, stack)) {
		pipeline->stats.filtered++;
		return;
	}
	pipeline->stats.guessed += stack->guessed;
	if (pipeline->tap.stack && stack->native && !pipeline->has_warned_of_tap) {
		log_warning(0,
			    "a capture cannot hold the frames of an interpreter or a VM, and gets "
			    "only the native ones; add -o FILE.pb.gz to keep them");
		pipeline->has_warned_of_tap = true;
	}
	if (pipeline->tap.stack)
		pipeline->tap.stack(pipeline->tap.context, stack->native ?: stack);
	timeline_add(&pipeline->timeline, stack);
}

int pipeline_new(sd_event *loop, const struct pipeline_options *options, struct pipeline **ret)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return -ENOMEM;
	pipeline->filter = options->filter;
	list_init(&pipeline->collections);
	finisher_init(&pipeline->finisher, &pipeline->processes, on_stack, pipeline);

	int r = modules_new(loop, &options->modules, &pipeline->modules);

	if (r == 0) {
		processes_init(&pipeline->processes, pipeline->modules);
		r = timeline_init(&pipeline->timeline);
	}
	if (r < 0)
		pipeline_free(pipeline);
	else
		*ret = pipeline;
	return r;
}

void pipeline_close(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline->observer = NULL;
	if (pipeline->collector)
		pipeline->collector->cancel(pipeline);
	finisher_give_up(&pipeline->finisher, NEVER);
	modules_close(pipeline->modules);
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline_close(pipeline);
	event_order_release(&pipeline->order);
	ledger_free(pipeline->ledger);
	timeline_release(&pipeline->timeline);
	processes_release(&pipeline->processes);
	modules_free(pipeline->modules);
	free(pipeline);
}

static void send_on(struct pipeline *pipeline, struct event *event)
{
	if (event_is_of_waits(event)) {
		ledger_add(pipeline->ledger, event);
		return;
	}
	if (event->type == EVENT_SAMPLE) {
		finisher_add(&pipeline->finisher, event);
		return;
	}
	if (event->type == EVENT_LOST)
		pipeline->lost_records += event->lost_count;
	processes_apply(&pipeline->processes, event);
	if (pipeline->tap.event)
		pipeline->tap.event(pipeline->tap.context, event);
	event_free(event);
}

void pipeline_push(struct pipeline *pipeline, struct event *event)
{
	/* Without room to wait, an event goes on out of order, which is better than not at all. */
	if (event_order_push(&pipeline->order, event) < 0)
		send_on(pipeline, event);
	while (pipeline->order.bytes > MAX_UNORDERED_BYTES)
		send_on(pipeline, event_order_pop(&pipeline->order, NEVER));
}

void pipeline_send_on(struct pipeline *pipeline, uint64_t time)
{
	for (struct event *event; (event = event_order_pop(&pipeline->order, time));)
		send_on(pipeline, event);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t time)
{
	pipeline_send_on(pipeline, time);
	pipeline->time = MAX(pipeline->time, time);
	surveys_apply(&pipeline->processes, time);
	if (pipeline->ledger)
		payer_catch_up(&pipeline->ledger->payer, 0);
	if (pipeline->collector)
		pipeline->collector->poll(pipeline);
}

bool pipeline_is_waiting(const struct pipeline *pipeline)
{
	return finisher_is_waiting(&pipeline->finisher, NEVER) ||
	       (pipeline->ledger && pipeline->ledger->copies_awaited) ||
	       !list_empty(&pipeline->collections) || !list_empty(&pipeline->processes.surveys);
}

/* Thread ids and CPUs multiply the distinct samples, and must not crowd whole stacks out. */
static void shed_detail(struct pipeline *pipeline)
{
	struct labeller *labeller = &pipeline->processes.labeller;
	bool has_times = labeller->detail == DETAIL_TIME;

	if (!labeller->live || labeller->detail == DETAIL_PROCESS ||
	    timeline_footprint(&pipeline->timeline) <=
		    (has_times ? MAX_TIMED_BYTES : MAX_DETAILED_BYTES))
		return;
	labeller->detail = DETAIL_PROCESS;
	log_warning(0,
		    "there are so many distinct stacks that later samples get no tid and no CPU%s; "
		    "a capture (-o FILE.data) keeps them",
		    has_times ? ", and the timeline ends here" : "");
}

void pipeline_tick(struct pipeline *pipeline, uint64_t now)
{
	shed_detail(pipeline);
	if (!pipeline->order.heap.count) /* or it stays as large as the worst burst made it */
		event_order_release(&pipeline->order);
	finisher_give_up(&pipeline->finisher, pipeline->time - MIN(pipeline->time, LONGEST_WAIT));
	processes_sweep(&pipeline->processes, pipeline->time);
	modules_tick(pipeline->modules, now);
}
