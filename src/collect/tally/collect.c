#include "collect/tally/collect.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/image/names.h"
#include "profile/waits.h"

#define LATE_NAMES_PATIENCE (2 * SECOND)
#define LOOK_INTERVAL (100 * MILLISECOND)
#define FRAMES_IN_PART (512 * KIB) /* some milliseconds of work */

struct collection {
	struct list link;
	struct pipeline *pipeline;
	struct collection_request request;
	uint64_t from;
	uint64_t to;
	uint64_t asked_at;
	uint64_t period; /* the source may change its own */
	bool has_stacks;
	struct frame missing; /* a frame of its tallies that had no name at the last look */
	uint64_t looked_at;
	struct tally unfinished; /* a snapshot's view of the samples that are still waiting */

	struct profile *profile; /* once pouring has begun */
	size_t slices_poured;
	size_t stacks_poured; /* of the next slice */
};

static void collection_free(struct collection *collection)
{
	list_remove(&collection->link);
	tally_release(&collection->unfinished);
	profile_free(collection->profile);
	free(collection);
}

static uint64_t end_of(const struct pipeline *pipeline, const struct collection_request *request,
		       uint64_t latest)
{
	uint64_t earliest = MAX(pipeline->time, timeline_last_cut(&pipeline->timeline));
	uint64_t wanted = request->wall_end - pipeline->wall_offset;

	return request->wall_end ? CLAMP(wanted, earliest, latest) : latest;
}

static const struct pipeline_collector collector;

int collection_start(struct pipeline *pipeline, const struct collection_request *request,
		     uint64_t time)
{
	struct collection *collection = malloc(sizeof(*collection));

	time = end_of(pipeline, request, time);
	if (!collection || timeline_cut(&pipeline->timeline, time) < 0) {
		free(collection);
		return log_error(-ENOMEM, "cannot take a profile: %m");
	}
	*collection = (struct collection){
		.pipeline = pipeline,
		.request = *request,
		.from = request->is_window ? pipeline->window_start
					   : time - MIN(time, request->span),
		.to = time,
		.asked_at = clock_now(),
		.period = pipeline->period,
	};
	pipeline->collector = &collector;
	list_append(&pipeline->collections, &collection->link);
	modules_doubt_names(pipeline->modules);
	if (request->is_window)
		pipeline->window_start = time;
	return 0;
}

static bool holds(const struct collection *collection, const struct time_slice *slice)
{
	return slice->end > collection->from && slice->end <= collection->to;
}

#define for_each_slice(slice, collection)                                                       \
	list_for_each(struct time_slice, slice, &(collection)->pipeline->timeline.slices, link) \
		if (holds(collection, slice))

static void add_unfinished(void *context, const struct stack *stack)
{
	struct collection *collection = context;

	if (stack->event->time >= collection->from && !event_is_of_waits(stack->event) &&
	    stack_filter_keeps(&collection->pipeline->filter, stack))
		tally_add(&collection->unfinished, stack);
}

static void view_unfinished(struct collection *collection)
{
	tally_release(&collection->unfinished);
	finisher_preview(&collection->pipeline->finisher, collection->to, add_unfinished,
			 collection);
}

static void settle_stacks(struct collection *collection)
{
	collection->has_stacks = true;
	if (!collection->request.is_window) {
		view_unfinished(collection);
		return;
	}
	finisher_give_up(&collection->pipeline->finisher, collection->to);
	if (collection->pipeline->ledger)
		payer_catch_up(&collection->pipeline->ledger->payer, collection->to);
	for_each_slice(slice, collection)
		slice->sealed = true;
}

static bool want_names(struct collection *collection)
{
	struct frame *missing = &collection->missing;
	uint64_t now = clock_now();

	/* While one is yet to come, the rest matter only to a deadline: they may need a retry. */
	if (missing->module && !module_name_want(missing->module, missing->place) &&
	    (collection->request.patience == NEVER || now < collection->looked_at + LOOK_INTERVAL))
		return false;
	collection->looked_at = now;
	*missing = (struct frame){ 0 };
	tally_want_names(&collection->unfinished, missing);
	for_each_slice(slice, collection)
		tally_want_names(&slice->tally, missing);
	return !missing->module;
}

/* A replay polls only when something has happened, so what is here already must not be awaited. */
static bool has_names(struct collection *collection)
{
	bool all_here = want_names(collection);

	return modules_ask_names(collection->pipeline->modules) ? want_names(collection) : all_here;
}

static int pour_slices(struct collection *collection)
{
	struct pipeline *pipeline = collection->pipeline;
	size_t budget = collection->request.take_part ? FRAMES_IN_PART : SIZE_MAX, seen = 0;
	uint64_t start = collection->to;

	for_each_slice(slice, collection) {
		start = MIN(start, slice->start);
		if (seen++ < collection->slices_poured)
			continue;

		int r = tally_pour_part(&slice->tally, collection->period, pipeline->kernel_parts,
					collection->profile, &collection->stacks_poured, &budget);

		if (r < 0)
			return r;
		collection->slices_poured++;
		collection->stacks_poured = 0;
	}
	profile_set_time(collection->profile, start + pipeline->wall_offset,
			 collection->to - start);
	return 0;
}

/* Returns -EAGAIN while there are more parts to come. */
static int pour(struct collection *collection)
{
	const struct collection_request *request = &collection->request;
	struct pipeline *pipeline = collection->pipeline;
	struct profile **profile = &collection->profile;
	int r;

	if (*profile)
		r = request->take_part(request->context, *profile) ? 0 : -EAGAIN;
	else if (pipeline->ledger)
		r = profile_new_with_waits(collection->period, profile);
	else if (pipeline->measure)
		r = profile_new_counted(pipeline->measure, collection->period, profile);
	else
		r = profile_new_cpu(collection->period, profile);
	r = r ?: pour_slices(collection);
	if (request->is_window) {
		for_each_slice(slice, collection)
			tally_count_stops(&slice->tally, &pipeline->stats);
	} else if (r == 0) {
		/* Samples that have ended since the first view are in the slices by now. */
		view_unfinished(collection);
		r = tally_pour(&collection->unfinished, collection->period, pipeline->kernel_parts,
			       *profile);
	}
	return r < 0 && r != -EAGAIN ? log_error(r, "cannot make a profile: %m") : r;
}

static bool lacks_stacks(const struct pipeline *pipeline, uint64_t time)
{
	return finisher_is_waiting(&pipeline->finisher, time) ||
	       (pipeline->ledger && payer_owes(&pipeline->ledger->payer, time));
}

/* Returns true when it is time to deliver. Names get at least a quarter of the patience. */
static bool progress(struct collection *collection)
{
	struct pipeline *pipeline = collection->pipeline;
	uint64_t waited = clock_now() - collection->asked_at;
	uint64_t patience = collection->request.patience;

	if (collection->profile)
		return true;
	if (pipeline->time < collection->to ||
	    (pipeline->ledger && !ledger_has_settled(pipeline->ledger, collection->to)))
		return false;
	if (!collection->has_stacks) {
		if (lacks_stacks(pipeline, collection->to) && waited < patience / 4 * 3) {
			modules_ask_names(pipeline->modules);
			return false;
		}
		settle_stacks(collection);
	}
	if (!has_names(collection))
		return waited >= (modules_await_late_names(pipeline->modules)
					  ? MAX(patience, LATE_NAMES_PATIENCE)
					  : patience);
	/* A window may be the last, and what has been compiled for it should reach the cache. */
	return !collection->request.is_window || waited >= patience ||
	       !cache_is_writing(&pipeline->modules->cache, clock_now());
}

static void collections_poll(struct pipeline *pipeline)
{
	bool window_waits = false; /* windows are delivered in order */

	list_for_each(struct collection, collection, &pipeline->collections, link) {
		CLEANUP(profile_freep) struct profile *profile = NULL;
		struct collection_request request = collection->request;

		if ((request.is_window && window_waits) || !progress(collection)) {
			window_waits |= request.is_window;
			continue;
		}

		int r = pour(collection);

		if (r == -EAGAIN)
			continue;
		if (r == 0)
			profile = TAKE(collection->profile);
		collection_free(collection);
		request.done(request.context, profile);
	}
}

void collections_forget(struct pipeline *pipeline, uint64_t time)
{
	list_for_each(struct collection, collection, &pipeline->collections, link)
		time = MIN(time, collection->from);
	timeline_forget(&pipeline->timeline, time);
}

static void collections_cancel(struct pipeline *pipeline)
{
	list_for_each(struct collection, collection, &pipeline->collections, link)
		collection_free(collection);
}

static const struct pipeline_collector collector = { collections_poll, collections_cancel };
