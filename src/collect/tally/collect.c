#include "collect/tally/collect.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/image/names.h"

struct collection {
	struct list link;
	struct pipeline *pipeline;
	struct collection_request request;
	uint64_t from;
	uint64_t to;
	uint64_t asked_at;
	bool has_stacks;
	struct frame missing;	 /* a frame of its tallies that had no name at the last look */
	struct tally unfinished; /* a snapshot's view of the samples that are still waiting */
};

static void collection_free(struct collection *collection)
{
	list_remove(&collection->link);
	tally_release(&collection->unfinished);
	free(collection);
}

int collection_start(struct pipeline *pipeline, const struct collection_request *request,
		     uint64_t time)
{
	struct collection *collection = malloc(sizeof(*collection));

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
	};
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

	if (stack->event->time >= collection->from &&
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
	for_each_slice(slice, collection)
		slice->sealed = true;
}

static bool want_names(struct collection *collection)
{
	struct frame *missing = &collection->missing;

	/* With no deadline, there is no use in looking at the rest while one is yet to come. */
	if (collection->request.patience == NEVER && missing->module &&
	    !module_name_want(missing->module, missing->place))
		return false;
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

static int pour(const struct collection *collection, struct profile **ret)
{
	struct pipeline *pipeline = collection->pipeline;
	CLEANUP(profile_freep) struct profile *profile = NULL;
	uint64_t start = collection->to;
	int r = pipeline->measure
			? profile_new_counted(pipeline->measure, pipeline->period, &profile)
			: profile_new_cpu(pipeline->period, &profile);

	for_each_slice(slice, collection) {
		start = MIN(start, slice->start);
		if (r == 0)
			r = tally_pour(&slice->tally, pipeline->period, profile);
		if (collection->request.is_window)
			tally_count_stops(&slice->tally, &pipeline->stats);
	}
	if (r == 0)
		r = tally_pour(&collection->unfinished, pipeline->period, profile);
	if (r < 0)
		return log_error(r, "cannot make a profile: %m");
	profile_set_time(profile, start + pipeline->wall_offset, collection->to - start);
	*ret = TAKE(profile);
	return 0;
}

/* Returns true when it is time to deliver. Names get at least a quarter of the patience. */
static bool progress(struct collection *collection)
{
	struct pipeline *pipeline = collection->pipeline;
	uint64_t waited = clock_now() - collection->asked_at;
	uint64_t patience = collection->request.patience;

	if (pipeline->time < collection->to)
		return false;
	if (!collection->has_stacks) {
		if (finisher_is_waiting(&pipeline->finisher, collection->to) &&
		    waited < patience / 4 * 3) {
			modules_ask_names(pipeline->modules);
			return false;
		}
		settle_stacks(collection);
	}
	return has_names(collection) || waited >= patience;
}

void collections_poll(struct pipeline *pipeline)
{
	bool window_waits = false; /* windows are delivered in order */

	list_for_each(struct collection, collection, &pipeline->collections, link) {
		CLEANUP(profile_freep) struct profile *profile = NULL;
		struct collection_request request = collection->request;

		if ((request.is_window && window_waits) || !progress(collection)) {
			window_waits |= request.is_window;
			continue;
		}
		/* Samples that have ended during the wait for names are in the slices by now. */
		if (!request.is_window)
			view_unfinished(collection);
		(void)pour(collection, &profile);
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

void collections_cancel(struct pipeline *pipeline)
{
	list_for_each(struct collection, collection, &pipeline->collections, link)
		collection_free(collection);
}
