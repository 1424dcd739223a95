#include "collect/stack/finisher.h"

#include "base/clock.h"
#include "collect/stack/pending.h"
#include "host/process/survey.h"

#define MAX_WAITING_BYTES (64 * MIB)

void finisher_init(struct finisher *finisher, struct processes *processes, stack_sink *sink,
		   void *context)
{
	finisher->processes = processes;
	finisher->sink = sink;
	finisher->context = context;
	finisher->waiting_bytes = finisher->step_bytes = 0;
	list_init(&finisher->waiting);
}

static void show(struct pending *pending, stack_sink *sink, void *context)
{
	struct finisher *finisher = pending->finisher;

	cut_stale_frames(pending);

	struct stack stack = resolve_stack(pending, finisher->processes->modules, finisher->frames);

	stack.labels = processes_label(finisher->processes, sample_sighting(pending->event),
				       pending->space);
	lineage_label(&finisher->processes->lineages, pending->lineage,
		      pending->event->sample.process, pending->event->sample.walk.depth,
		      &stack.labels);

	struct stack whole = interleave(pending, &stack, finisher->interleaved);

	whole = vm_expand(pending, &stack, &whole, finisher->expanded);
	sink(context, &whole);
}

static void finish(struct pending *pending)
{
	struct finisher *finisher = pending->finisher;

	list_remove(&pending->waiter.link);
	if (list_linked(&pending->link))
		finisher->waiting_bytes -= pending->footprint;
	list_remove(&pending->link);
	show(pending, finisher->sink, finisher->context);
	deferred_end(pending);
	sleeper_chain_end(pending);
	vm_walk_end(pending);
	space_unref(pending->space);
	process_unref(pending->process);
	lineage_unref(pending->lineage);
	event_free(pending->event);
}

/* A sample waits for one survey at most, and then has the mappings that it found. */
static bool wait_for_survey(struct pending *pending)
{
	if (pending->surveyed || !survey_start(pending->process, pending->event->tid))
		return false;
	pending->surveyed = true;
	pending->blocked_on = &pending->process->waiters;
	list_append(pending->blocked_on, &pending->waiter.link);
	return true;
}

/* A frame has no module until the opener has looked at its file, even if the kernel walked it. */
static bool wait_for_files(struct pending *pending)
{
	const struct mapping *mapping = NULL;

	if (!pending->finisher->processes->modules->looks)
		return false;
	for (size_t i = 0; i < pending->walker.walk.depth; i++) {
		uint64_t address = pending->walker.frames[i];

		if (mapping && address >= mapping->start && address < mapping->end)
			continue;
		mapping = pending_mapping(pending, address);
		if (mapping && mapping->file && mapping->file->looking) {
			pending->blocked_on = &mapping->file->waiters;
			list_append(pending->blocked_on, &pending->waiter.link);
			return true;
		}
	}
	return false;
}

/* It may have generated code, which only it can say how to unwind. */
static bool wait_for_interpreter(struct pending *pending)
{
	pending->blocked_on = interpreter_awaited(pending);
	if (pending->blocked_on)
		list_append(pending->blocked_on, &pending->waiter.link);
	return pending->blocked_on;
}

static bool advance_stack(struct pending *pending)
{
	if (!pending->process)
		return false;
	interpreter_seek(pending);
	if (!pending->process->certain && wait_for_survey(pending))
		return true;
	if (pending->event->sample.link_count && wait_for_interpreter(pending))
		return true;
	cut_stale_frames(pending);
	if (pending->stop == WALK_ON && deferred_walk(pending))
		return true;

	/* mremap moves code without a record. */
	if (pending->stop == STOP_UNKNOWN_CODE && pending->event->sample.deferred &&
	    !pending->walker.walk.doubt && !pending_mapping(pending, pending_last_frame(pending)) &&
	    wait_for_survey(pending)) {
		pending->stop = WALK_ON;
		return true;
	}
	return wait_for_files(pending);
}

/* Does all that can be done now. Returns true if the sample must wait. */
static bool advance(struct pending *pending)
{
	if (advance_stack(pending)) {
		vm_names_seek(pending);
		return true;
	}
	pending->blocked_on = vm_names_awaited(pending) ?: interpreter_awaited(pending) ?: sleeper_chain_awaited(pending) ?: lineage_awaited(pending->lineage);
	if (pending->blocked_on)
		list_append(pending->blocked_on, &pending->waiter.link);
	return pending->blocked_on;
}

static void on_wake(struct waiter *waiter)
{
	struct pending *pending = CONTAINER_OF(waiter, struct pending, waiter);

	if (pending->process && TAKE(pending->blocked_on) == &pending->process->waiters) {
		space_unref(pending->space);
		pending->space = space_ref(pending->process->space);
		if (pending->process->surveyed_at >=
		    MIN(pending->event->time, pending->trusted_since))
			pending->trusted_since = 0;
	}
	if (!advance(pending)) {
		finish(pending);
		free(pending);
	}
}

static void prepare(struct pending *pending, struct finisher *finisher, struct event *event)
{
	const struct sample_event *sample = &event->sample;

	*pending = (struct pending){
		.waiter = { .wake = on_wake },
		.finisher = finisher,
		.event = event,
		.footprint = sizeof(*pending) + event_footprint(event),
		.walker = { .walk = sample->walk,
			    .frames = sample->user_frames,
			    .sps = sample->user_sps,
			    .stack_root = sample->stack_root },
		.stop = sample->stop,
		.lineage = lineages_sampled(&finisher->processes->lineages,
					    finisher->processes->modules->opener, &sample->key,
					    sample->lineage),
	};
	if (!sample->walk.depth)
		return;
	pending->process = process_ref(
		processes_sampled(finisher->processes, event_moment(event), &sample->key));
	if (pending->process) {
		pending->space = space_ref(pending->process->space);
		pending->trusted_since = process_trusted_since(pending->process);
		if (!pending->process->lineage)
			pending->process->lineage = lineage_ref(pending->lineage);
	}
	if (sample->deferred && deferred_begin(pending) < 0)
		pending->stop = STOP_NO_ROOM;
}

void finisher_add(struct finisher *finisher, struct event *event)
{
	struct pending last_resort;
	struct pending *allocated = malloc(sizeof(*allocated));
	struct pending *pending = allocated ? allocated : &last_resort;

	prepare(pending, finisher, event);
	if (advance(pending)) {
		if (allocated &&
		    finisher->waiting_bytes + pending->footprint <= MAX_WAITING_BYTES) {
			finisher->waiting_bytes += allocated->footprint;
			list_append(&finisher->waiting, &allocated->link);
			return;
		}
		if (pending->stop == WALK_ON)
			pending->stop = STOP_NO_ROOM;
	}
	finish(pending);
	free(allocated);
}

uint64_t finisher_earliest(const struct finisher *finisher)
{
	const struct pending *first = list_first(&finisher->waiting, struct pending, link);

	return first ? first->event->time : NEVER;
}

bool finisher_is_waiting(const struct finisher *finisher, uint64_t time)
{
	return finisher_earliest(finisher) < time;
}

void finisher_give_up(struct finisher *finisher, uint64_t time)
{
	list_for_each(struct pending, pending, &finisher->waiting, link) {
		if (pending->event->time >= time)
			break;
		finish(pending);
		free(pending);
	}
}

void finisher_preview(struct finisher *finisher, uint64_t time, stack_sink *sink, void *context)
{
	list_for_each(struct pending, pending, &finisher->waiting, link) {
		if (pending->event->time >= time)
			break;
		show(pending, sink, context);
	}
}
