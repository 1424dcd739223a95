#include "format/flame_measure.h"

static const struct flame_measure times[] = {
	{ "cpu", UNIT_NANOSECONDS, "CPU", .time = { TIME_CPU } },
	{ "off-cpu", UNIT_NANOSECONDS, "waiting", .time = { TIME_OFF_CPU } },
	{ "wall", UNIT_NANOSECONDS, "wall time", .time = { TIME_WALL } },
	{ "off-cpu-idle", UNIT_NANOSECONDS, "waiting with idle", .time = { TIME_OFF_CPU, true } },
	{ "wall-idle", UNIT_NANOSECONDS, "wall time with idle", .time = { TIME_WALL, true } },
};

/* `shown` stands in for the view's profile. */
static int add(struct flame_measures *measures, struct flame_measure measure, struct view view,
	       const struct profile *shown)
{
	view.profile = shown;
	measure.summary = view_summary(&view);
	measures->items[measures->count++] = measure;
	return measure.summary ? 0 : -ENOMEM;
}

/* Those with the threads at rest are offered only if there are such threads. */
static int find_times(struct flame_measures *measures, const struct view *view)
{
	bool has_rest = false;
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(times); i++) {
		CLEANUP(profile_freep) struct profile *chosen = NULL;

		if (times[i].time.with_idle && !has_rest)
			break;
		error = profile_copy_time(measures->profile, times[i].time, &chosen);
		if (error)
			break;
		has_rest |= chosen->idle_hidden > 0;
		if (chosen->time_kind == view->profile->time_kind &&
		    chosen->idle_hidden == view->profile->idle_hidden)
			measures->shown = i;
		error = add(measures, times[i], *view, chosen);
	}
	return error;
}

static int add_type(struct flame_measures *measures, const struct view *view, size_t type)
{
	struct profile shown = *view->profile; /* it borrows the records */

	shown.main_type = type;
	return add(measures,
		   (struct flame_measure){ profile_measure(&shown), profile_unit(&shown),
					   view_measure(&shown), .time = { shown.time_kind },
					   .type = type },
		   *view, &shown);
}

/* A comparison has judged the main type alone. The count of samples would only repeat it. */
static int find_types(struct flame_measures *measures, const struct view *view)
{
	const struct profile *profile = view->profile;
	int error = add_type(measures, view, profile->main_type);

	for (size_t type = 0; !error && !view->comparison && type < profile->type_count; type++)
		if (type != profile->main_type && type != profile_count_type(profile) &&
		    profile->totals[type])
			error = add_type(measures, view, type);
	return error;
}

int flame_measures_find(struct flame_measures *measures, const struct view *view)
{
	measures->profile =
		view->both_times && !view->comparison ? view->both_times : view->profile;
	measures->has_waits = !view->comparison && profile_has_waits(measures->profile);
	return measures->has_waits ? find_times(measures, view) : find_types(measures, view);
}

void flame_measures_release(struct flame_measures *measures)
{
	for (size_t i = 0; i < measures->count; i++)
		free(measures->items[i].summary);
}

struct amount flame_measures_apply(const struct flame_measures *measures, size_t number,
				   const struct profile_sample *sample)
{
	const struct profile *profile = measures->profile;
	const struct flame_measure *measure = &measures->items[number];

	/* Only a comparison needs the samples, and it has no waits left. */
	if (measures->has_waits)
		return (struct amount){ profile_time_of(profile, sample, measure->time) };
	return (struct amount){ sample->values[measure->type],
				sample->values[profile_count_type(profile)] };
}
