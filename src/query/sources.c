/*
 * Folders are listed first. A window's name holds its start and the next name bounds its end, so
 * the files to open are known before any is opened. Each is then read, filtered, added to the sum
 * and freed, so memory follows the distinct stacks and not the number of windows.
 */
#include "query/sources.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/count/read.h"
#include "collect/gperftools/source.h"
#include "collect/perfdata/recording.h"
#include "collect/tally/namer.h"
#include "format/format.h"
#include "format/phrase.h"
#include "profile/merge.h"

/* The inputs that take more than a codec. */
static const struct input_reader readers[] = {
	{ "perf.data", perf_recognise, recording_read },
	{ "call counters", counters_recognise, counters_read },
	{ "funcount.txt", funcount_recognise, funcount_read, .is_text = true },
	{ "gperftools", gperftools_recognise, gperftools_source_read },
};

#define TIMELINE_SLICES 360
#define MIN_GAP SECOND
#define GAPS_LISTED 4

struct source {
	char *path;
	uint64_t start; /* from its name; 0 if that is not a window's */
	bool in_folder;
};

struct loader {
	const struct sources *sources;
	struct input input; /* the one being read */
	ARRAY(struct source) list;
	struct namer *namer;
	struct profile *sum;
	uint64_t step;
	bool has_folder;
	bool is_private;
	bool sum_failed;
	bool warned_of_types;
	bool had_samples;	   /* before the filter */
	size_t skipped;		   /* damaged windows */
	struct range available;	   /* of all that was seen, in range or not */
	ARRAY(struct range) taken; /* of each profile that has a time */
};

static void loader_release(struct loader *loader)
{
	for (size_t i = 0; i < loader->list.count; i++)
		free(loader->list.items[i].path);
	free(loader->list.items);
	free(loader->taken.items);
	namer_free(loader->namer);
	profile_free(loader->sum);
}

static void range_extend(struct range *range, uint64_t start, uint64_t end)
{
	range->from = range->from ? MIN(range->from, start) : start;
	range->to = MAX(range->to, end);
}

/* The start of the window with this file name, or 0. */
static uint64_t window_start(const char *name)
{
	const char *rest = text_after(name, "cpu-");
	uint64_t start;

	rest = rest ? when_parse_compact(rest, &start) : NULL;
	return rest && text_equal(rest, ".pb.gz") ? start : 0;
}

static int is_window(const struct dirent *entry)
{
	return window_start(entry->d_name) != 0;
}

static int compare_windows(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

/* `folder` may be NULL. */
static int add_source(struct loader *loader, const char *folder, const char *name)
{
	struct source source = { .start = window_start(path_name(name)), .in_folder = folder };
	const char *slash = !folder || text_ends_with(folder, "/") ? "" : "/";

	if (array_reserve(&loader->list, 1) < 0 ||
	    asprintf(&source.path, "%s%s%s", folder ? folder : "", slash, name) < 0)
		return log_error(-ENOMEM, "cannot list the inputs: %m");
	loader->list.items[loader->list.count++] = source;
	return 0;
}

static int explain_no_windows(const char *folder)
{
	CLEANUP(closep) int fd = open(folder, O_PATH | O_CLOEXEC);

	if (fd >= 0 && faccessat(fd, "data.0", F_OK, 0) == 0)
		return log_error(-ENODATA,
				 "%s was written by 'perf record --threads', which cannot be read; "
				 "record without that option",
				 folder);
	return log_error(-ENODATA,
			 "%s holds no windows (cpu-TIME.pb.gz); to read other files, name them",
			 folder);
}

static int list_folder(struct loader *loader, const char *folder)
{
	CLEANUP(freep) struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_window, compare_windows);
	int error = 0;

	if (count < 0)
		return log_error(last_error(), "cannot read %s: %m", folder);
	if (!count)
		return explain_no_windows(folder);
	for (int i = 0; i < count; i++) {
		uint64_t start = window_start(entries[i]->d_name);
		uint64_t end = i + 1 < count ? window_start(entries[i + 1]->d_name) : NEVER;

		range_extend(&loader->available, start, start);
		if (!error && range_overlaps(loader->sources->range, start, end))
			error = add_source(loader, folder, entries[i]->d_name);
		free(entries[i]);
	}
	loader->has_folder = true;
	return error;
}

static int list_sources(struct loader *loader)
{
	int error = 0;

	for (size_t i = 0; !error && i < loader->sources->path_count; i++) {
		const char *path = loader->sources->paths[i];
		struct stat status;

		if (!text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
			error = list_folder(loader, path);
		else
			error = add_source(loader, NULL, path);
	}
	return error;
}

/* A round step that cuts the windows into few enough slices. */
static uint64_t timeline_step(const struct loader *loader)
{
	static const uint64_t steps[] = { SECOND,     10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE,
					  5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR,	6 * HOUR };
	struct range span = { 0 };

	for (size_t i = 0; i < loader->list.count; i++)
		if (loader->list.items[i].start)
			range_extend(&span, loader->list.items[i].start,
				     loader->list.items[i].start);
	if (loader->list.count <= TIMELINE_SLICES)
		return loader->has_folder ? 100 * MILLISECOND : SECOND; /* a slice for each */
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if ((span.to - span.from) / steps[i] <= TIMELINE_SLICES)
			return steps[i];
	return DAY;
}

/* A window that starts just before a step, as clocks will have it, belongs to that step. */
static uint64_t slice_key(const struct profile *profile, uint64_t step)
{
	return (profile->wall_start + MIN(profile->duration, step) / 2) / step * step;
}

static int add_to_sum(struct loader *loader, const struct profile *profile)
{
	struct merge_options options = { loader->sources->filter, loader->step != 0 };
	struct phrase before = phrase_format("%.40s", profile_measure(loader->sum ?: profile));

	if (options.sliced && profile->wall_start)
		options.slice_key = slice_key(profile, loader->step);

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
	const struct recording_choices *choices = loader->sources->recording;
	struct naming naming = recording_naming(choices);
	CLEANUP(profile_freep) struct profile *named = NULL;
	int error = loader->namer ? 0 : namer_new(&naming, choices->root, &loader->namer);

	if (!error)
		error = namer_name(loader->namer, profile, &named);
	if (error)
		return log_error(error, "cannot name the code in %s: %m", loader->input.name);
	return add_to_sum(loader, named ? named : profile);
}

static int deliver(struct input *input, const struct profile *profile)
{
	struct loader *loader = CONTAINER_OF(input, struct loader, input);
	const struct sources *sources = loader->sources;
	struct range time = { profile->wall_start, profile->wall_start + profile->duration };

	if (!time.from && sources->step)
		return input_error(input, -ENODATA,
				   "it does not say when it was taken, which --step needs");
	if (!time.from && (sources->range.from || sources->range.to != NEVER))
		log_warning(0, "%s does not say when it was taken, so all of it counts",
			    input->name);
	if (time.from) {
		range_extend(&loader->available, time.from, time.to);
		if (!range_overlaps(sources->range, time.from, time.to))
			return 0;
	}

	int error =
		sources->recording ? name_and_add(loader, profile) : add_to_sum(loader, profile);

	if (error)
		return error;
	loader->had_samples |= profile_sample_count(profile) > 0;
	if (time.from && array_push(&loader->taken, time) < 0)
		return log_error(-ENOMEM, "cannot add up the inputs: %m");
	return 0;
}

static int read_source(struct loader *loader, const struct source *source)
{
	struct stat status;

	loader->input = (struct input){
		.optional = source->in_folder,
		.from = loader->sources->range.from,
		.to = loader->sources->range.to,
		.step = loader->step,
		.event = loader->sources->recording ? loader->sources->recording->event : NULL,
		.recording = loader->sources->recording,
		.deliver = deliver,
	};
	if (stat(source->path, &status) == 0 && S_ISREG(status.st_mode))
		loader->is_private |= !(status.st_mode & S_IROTH);

	int error = input_open(&loader->input, source->path)
			    ?: format_read(&loader->input, readers, ARRAY_SIZE(readers));

	input_close(&loader->input);
	if (error == -EACCES && source->in_folder && !loader->sum)
		return log_error(error, "the daemon's windows are private; try again with sudo");
	if (!error || !source->in_folder || loader->sum_failed)
		return error;
	loader->skipped++;
	return 0;
}

struct range_text {
	char text[2 * sizeof(struct phrase) + sizeof(" to ")];
};

static struct range_text describe_range(struct range range, bool utc)
{
	struct phrase from = phrase_time(range.from, utc, range.to == NEVER);
	struct phrase to = phrase_time(range.to, utc, true);
	size_t date = strlen("YYYY-MM-DD ");
	struct range_text words;

	if (range.to == NEVER)
		snprintf(words.text, sizeof(words.text), "%s onwards", from.text);
	else if (!range.from)
		snprintf(words.text, sizeof(words.text), "the start to %s", to.text);
	else
		snprintf(words.text, sizeof(words.text), "%s to %s", from.text,
			 to.text + (strncmp(from.text, to.text, date) == 0 ? date : 0));
	return words;
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->from, ((const struct range *)b)->from);
}

/* Says which time was asked for, which was found, and where that has gaps. */
static void log_coverage(struct loader *loader)
{
	const struct sources *sources = loader->sources;
	struct phrase name = phrase_format("%s%s", sources->side ?: "", sources->side ? ": " : "");
	const struct range *taken = loader->taken.items;
	size_t count = loader->taken.count, gaps = 0;
	bool is_bounded = sources->range.from || sources->range.to != NEVER;
	struct range covered = { 0 };

	if (!count || !(loader->has_folder || is_bounded))
		return;
	qsort(loader->taken.items, count, sizeof(*taken), compare_ranges);
	for (size_t i = 0; i < count; i++)
		range_extend(&covered, taken[i].from, taken[i].to);
	if (is_bounded)
		log_info("%sasked for %s", name.text,
			 describe_range(sources->range, sources->utc).text);
	log_info("%sread %zu window%s, %s", name.text, count, count == 1 ? "" : "s",
		 describe_range(covered, sources->utc).text);

	struct range gap = { taken[0].to };

	for (size_t i = 1; i < count; gap.from = MAX(gap.from, taken[i].to), i++) {
		gap.to = taken[i].from;
		if (gap.to > gap.from && gap.to - gap.from >= MIN_GAP && ++gaps <= GAPS_LISTED)
			log_line(LEVEL_INFO, NULL, 0, "%sgap of %s, %s", name.text,
				 phrase_duration(gap.to - gap.from).text,
				 describe_range(gap, sources->utc).text);
	}
	if (gaps > GAPS_LISTED)
		log_info("%sand %zu more gaps", name.text, gaps - GAPS_LISTED);
}

static int explain_nothing(const struct loader *loader)
{
	const struct sources *sources = loader->sources;

	if (loader->skipped)
		return log_error(-ENODATA, "no window in the range could be read");
	if (!loader->available.from)
		return log_error(-ENODATA, "the input has no samples in the range");
	return log_error(-ENODATA, "nothing was recorded from %s; the input runs from %s",
			 describe_range(sources->range, sources->utc).text,
			 describe_range(loader->available, sources->utc).text);
}

int sources_load(const struct sources *sources, struct profile **ret, bool *is_private)
{
	CLEANUP(loader_release)
	struct loader loader = { .sources = sources, .step = sources->step };
	int error = list_sources(&loader);

	if (!loader.step && sources->has_timeline)
		loader.step = timeline_step(&loader);
	for (size_t i = 0; !error && i < loader.list.count; i++)
		error = read_source(&loader, &loader.list.items[i]);
	if (error)
		return error;
	if (!loader.sum)
		return explain_nothing(&loader);
	log_coverage(&loader);
	if (sources->side && !loader.had_samples)
		return log_error(-ENODATA, "there are no samples %s, so nothing to compare",
				 sources->side);
	if (!sources->side && loader.had_samples && !profile_sample_count(loader.sum))
		return log_error(-ENODATA, "no sample passes the filters; " FILTERS_HINT);
	*is_private |= loader.is_private;
	*ret = TAKE(loader.sum);
	return 0;
}
