/*
 * Each file is read, filtered, added to the sum and freed, so memory follows the distinct stacks
 * and not the number of windows.
 */
#include "query/sources.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "format/format.h"
#include "format/phrase.h"
#include "query/catalogue.h"
#include "query/coverage.h"

#define TIMELINE_SLICES 360
#define WAITS_HINT "give --off-cpu to 'record' or 'daemon'"

struct loader {
	const struct sources *sources;
	struct catalogue catalogue;
	const struct source *source; /* the one being read */
	struct input input;
	struct profile *sum;
	uint64_t step;
	bool is_private;
	bool sum_failed;
	bool warned_of_types;
	bool had_samples; /* before the filter */
	size_t skipped;	  /* damaged windows */
	size_t without_waits;
	struct range available; /* of all that was seen, in range or not */
	coverage taken;		/* of each profile that has a time */
};

static void loader_release(struct loader *loader)
{
	catalogue_release(&loader->catalogue);
	free(loader->taken.items);
	profile_free(loader->sum);
}

/* A round step that cuts the windows into few enough slices. */
static uint64_t timeline_step(const struct catalogue *catalogue)
{
	static const uint64_t steps[] = { SECOND,     10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE,
					  5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR,	6 * HOUR };
	struct range span = { 0 };

	for (size_t i = 0; i < catalogue->sources.count; i++) {
		const struct source *source = &catalogue->sources.items[i];

		if (source_is(source, STORED_WINDOW))
			range_extend(&span, source->stored.time, source->stored.time);
	}
	if (catalogue->sources.count <= TIMELINE_SLICES)
		return catalogue->has_folder ? 100 * MILLISECOND : SECOND; /* a slice for each */
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if ((span.to - span.from) / steps[i] <= TIMELINE_SLICES)
			return steps[i];
	return DAY;
}

/* A window that starts just before a step, as clocks will have it, belongs to that step. */
static uint64_t slice_key(const struct profile *profile, uint64_t step)
{
	if (!step || !profile->wall_start)
		return 0;
	return (profile->wall_start + MIN(profile->duration, step) / 2) / step * step;
}

static int add_to_sum(struct loader *loader, const struct profile *profile)
{
	struct merge_options options = { loader->sources->filter, loader->step != 0,
					 slice_key(profile, loader->step),
					 loader->sources->reshaping };
	struct phrase before = phrase_format("%.40s", profile_measure(loader->sum ?: profile));
	int error = profile_merge(&loader->sum, profile, &options);

	if (error == -EDOM)
		return input_error(&loader->input, error,
				   "it measures %s and the inputs before it %s; read them apart",
				   profile_measure(profile), before.text);
	loader->sum_failed = error;
	if (error == -EFBIG)
		return log_error(error,
				 "the inputs need more than %zu GiB; narrow the range, or filter",
				 PROFILE_MAX_FOOTPRINT / GIB);
	if (error)
		return log_error(error, "cannot add up the inputs at %s: %m", loader->input.name);
	if (!loader->warned_of_types && !text_equal(before.text, profile_measure(profile))) {
		log_warning(0, "some inputs measure %s and others %s, so only %s are added up",
			    before.text, profile_measure(profile), profile_measure(loader->sum));
		loader->warned_of_types = true;
	}
	return 0;
}

/* Names come first, since filters look at them. */
static int name_and_add(struct loader *loader, const struct profile *profile)
{
	const struct source_plugins *plugins = &loader->sources->plugins;
	CLEANUP(profile_freep) struct profile *named = NULL;
	int error = plugins->name ? plugins->name(plugins->context, profile, &named) : 0;

	if (error)
		return log_error(error, "cannot name the code in %s: %m", loader->input.name);
	return add_to_sum(loader, named ? named : profile);
}

static int deliver(struct input *input, const struct profile *profile)
{
	struct loader *loader = CONTAINER_OF(input, struct loader, input);
	const struct sources *sources = loader->sources;
	struct range time = { profile->wall_start, profile->wall_start + profile->duration };
	int home = loader->source->home;

	if (!time.from && sources->step)
		return input_error(input, -ENODATA,
				   "it does not say when it was taken, which --step needs");
	if (!time.from && range_is_bounded(sources->range))
		log_warning(0, "%s does not say when it was taken, so all of it counts",
			    input->name);
	if (time.from) {
		range_extend(&loader->available, time.from, time.to);
		if (!range_overlaps(sources->range, time.from, time.to))
			return 0;
	}
	if (!profile_offers(profile, sources->time.kind)) {
		loader->without_waits++;
		return 0;
	}

	if (source_is(loader->source, STORED_SNAPSHOT) &&
	    coverage_has(&loader->taken, home, time)) {
		log_info("left out %s, which repeats other inputs from its folder", input->name);
		return 0;
	}

	struct covered part = { time, slice_key(profile, loader->step), home };
	int error = name_and_add(loader, profile);

	if (error)
		return error;
	loader->had_samples |= profile_sample_count(profile) > 0;
	if (time.from && array_push(&loader->taken, part) < 0)
		return log_error(-ENOMEM, "cannot add up the inputs: %m");
	return 0;
}

static int read_source(struct loader *loader, const struct source *source)
{
	struct stat status;

	loader->source = source;
	loader->input = (struct input){
		.optional = source->in_folder,
		.from = loader->sources->range.from,
		.to = loader->sources->range.to,
		.step = loader->step,
		.event = loader->sources->event,
		.recording = loader->sources->plugins.recording,
		.deliver = deliver,
	};
	if (stat(source->path, &status) == 0 && S_ISREG(status.st_mode))
		loader->is_private |= !(status.st_mode & S_IROTH);

	int error = input_open(&loader->input, source->path)
			    ?: format_read(&loader->input, loader->sources->plugins.readers,
					   loader->sources->plugins.reader_count);

	input_close(&loader->input);
	if (error == -EACCES && source->in_folder && !loader->sum)
		return log_error(error, "the daemon's windows are private; try again with sudo");
	if (!error || !source->in_folder || loader->sum_failed)
		return error;
	loader->skipped++;
	return 0;
}

static int explain_nothing(const struct loader *loader)
{
	const struct sources *sources = loader->sources;

	if (loader->without_waits)
		return log_error(-ENODATA, "time off the CPU was not recorded%s; " WAITS_HINT,
				 range_is_bounded(sources->range) ? " then" : "");
	if (loader->skipped)
		return log_error(-ENODATA, "no window in the range could be read");
	if (!loader->available.from)
		return log_error(-ENODATA, "the input has no samples in the range");
	return log_error(-ENODATA, "nothing was recorded from %s; the input runs from %s",
			 range_describe(sources->range, sources->utc).text,
			 range_describe(loader->available, sources->utc).text);
}

static int read_sources(struct loader *loader)
{
	const struct sources *sources = loader->sources;
	const struct catalogue *catalogue = &loader->catalogue;
	int error = catalogue_fill(&loader->catalogue, sources->paths, sources->path_count,
				   sources->range);

	loader->available = catalogue->available;
	loader->step =
		!sources->step && sources->has_timeline ? timeline_step(catalogue) : sources->step;
	for (size_t i = 0; !error && i < catalogue->sources.count; i++)
		error = read_source(loader, &catalogue->sources.items[i]);
	if (error)
		return error;
	if (!loader->sum)
		return explain_nothing(loader);
	if (coverage_count_once(&loader->taken, loader->sum) < 0)
		return log_error(-ENOMEM, "cannot add up the inputs: %m");
	if (catalogue->has_folder || range_is_bounded(sources->range))
		coverage_log(&loader->taken, sources->range,
			     sources->side ? phrase_format("%s: ", sources->side).text : "",
			     sources->utc);
	return 0;
}

static int choose_time(struct loader *loader)
{
	const struct sources *sources = loader->sources;
	struct profile *chosen = NULL;

	if (loader->without_waits)
		log_warning(0,
			    "left out %zu of the windows, in which time off the CPU was not "
			    "recorded; " WAITS_HINT,
			    loader->without_waits);
	if (!sources->both_times || !profile_has_waits(loader->sum))
		return profile_keep_time(loader->sum, sources->time);

	int error = profile_copy_time(loader->sum, sources->time, &chosen);

	if (!error) {
		*sources->both_times = loader->sum;
		loader->sum = chosen;
	}
	return error;
}

int sources_load(const struct sources *sources, struct profile **ret, bool *is_private)
{
	CLEANUP(loader_release) struct loader loader = { sources };
	int error = read_sources(&loader);

	if (error)
		return error;
	if (sources->side && !loader.had_samples)
		return log_error(-ENODATA, "there are no samples %s, so nothing to compare",
				 sources->side);
	if (!sources->side && loader.had_samples && !profile_sample_count(loader.sum))
		return log_error(-ENODATA, "no sample passes the filters; " FILTERS_HINT);
	error = choose_time(&loader);
	if (error)
		return log_error(error, "cannot add up the inputs: %m");
	*is_private |= loader.is_private;
	*ret = TAKE(loader.sum);
	return 0;
}
