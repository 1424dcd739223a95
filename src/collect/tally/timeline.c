#include "collect/tally/timeline.h"

#include "base/clock.h"

static struct time_slice *last_of(const struct timeline *timeline)
{
	return CONTAINER_OF(timeline->slices.previous, struct time_slice, link);
}

static int start_slice(struct timeline *timeline, uint64_t time)
{
	struct time_slice *slice = malloc(sizeof(*slice));

	if (!slice)
		return -ENOMEM;
	*slice = (struct time_slice){ .start = time, .end = NEVER };
	list_append(&timeline->slices, &slice->link);
	return 0;
}

static void slice_free(struct time_slice *slice)
{
	list_remove(&slice->link);
	tally_release(&slice->tally);
	free(slice);
}

int timeline_init(struct timeline *timeline)
{
	list_init(&timeline->slices);
	return start_slice(timeline, 0);
}

void timeline_begin(struct timeline *timeline, uint64_t time)
{
	last_of(timeline)->start = time;
}

void timeline_release(struct timeline *timeline)
{
	if (list_linked(&timeline->slices))
		list_for_each(struct time_slice, slice, &timeline->slices, link)
			slice_free(slice);
}

void timeline_add(struct timeline *timeline, const struct stack *stack)
{
	struct time_slice *slice = last_of(timeline);

	while (stack->event->time < slice->start) {
		struct time_slice *before = list_item(&timeline->slices, slice->link.previous,
						      offsetof(struct time_slice, link));

		if (!before || before->sealed)
			break;
		slice = before;
	}
	tally_add(&slice->tally, stack);
}

void timeline_credit(struct timeline *timeline, struct credit credit, uint64_t from, uint64_t to)
{
	uint64_t left = credit.time;

	list_for_each(struct time_slice, slice, &timeline->slices, link) {
		if (slice->sealed || slice->end <= from)
			continue;
		credit.time = slice->end >= to ? left
					       : (uint64_t)((unsigned __int128)left *
							    (slice->end - from) / (to - from));
		if (credit.time)
			tally_credit(&slice->tally, &credit);
		left -= credit.time;
		from = slice->end;
	}
}

int timeline_cut(struct timeline *timeline, uint64_t time)
{
	struct time_slice *last = last_of(timeline);
	int r = start_slice(timeline, time);

	if (r == 0)
		last->end = time;
	return r;
}

size_t timeline_footprint(const struct timeline *timeline)
{
	return tally_footprint(&last_of(timeline)->tally);
}

uint64_t timeline_holds_since(const struct timeline *timeline)
{
	list_for_each(struct time_slice, slice, &timeline->slices, link)
		if (intern_count(&slice->tally.frames))
			return slice->start;
	return NEVER;
}

uint64_t timeline_last_cut(const struct timeline *timeline)
{
	return last_of(timeline)->start;
}

void timeline_forget(struct timeline *timeline, uint64_t time)
{
	struct time_slice *joined = NULL;

	list_for_each(struct time_slice, slice, &timeline->slices, link) {
		if (slice->end > time)
			break;
		if (!slice->sealed && !joined) {
			joined = slice;
			continue;
		}
		if (!slice->sealed) {
			tally_absorb(&joined->tally, &slice->tally);
			joined->end = slice->end;
		}
		slice_free(slice);
	}
}
