#include "query/why/history.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "format/phrase.h"
#include "profile/breakdown.h"
#include "profile/waiting_code.h"
#include "profile/waits.h"

#define NEAR (30 * MINUTE)
#define FAR (3 * HOUR)
#define MIN_NEIGHBOURS 6 /* on each side, across any gap, and however long each is */
#define SPACED_WINDOWS 48
#define MIN_WINDOWS 4
#define MIN_WORKING_CPUS 0.02
#define MIN_FUNCTION_SECONDS 0.1 /* in one window; most functions have less, and get no track */

/* One window on its way into the tracks. */
struct counter {
	struct history *history;
	const struct window *window;
	const struct profile *profile;
	int error; /* the first; numbers mean nothing after it */
};

static uint32_t add_text(struct counter *counter, const char *text, size_t size)
{
	int number = intern_add(&counter->history->texts, text, size);

	counter->error = counter->error ?: MIN(number, 0);
	return MAX(number, 0);
}

static uint32_t add_string(struct counter *counter, const char *text)
{
	return add_text(counter, text, strlen(text));
}

/* Returns the track, or NULL. */
static struct track *credit(struct counter *counter, struct track_key key, double seconds)
{
	struct history *history = counter->history;
	uint32_t window = history->windows.count;
	int number =
		array_reserve(&history->tracks, 1) ?: intern_add(&history->keys, &key, sizeof(key));

	if (number < 0) {
		counter->error = number;
		return NULL;
	}
	if ((size_t)number == history->tracks.count)
		history->tracks.items[history->tracks.count++] = (struct track){ key };

	typeof(history->tracks.items->cells) *cells = &history->tracks.items[number].cells;
	float level = (float)(seconds / counter->window->seconds);

	if (cells->count && cells->items[cells->count - 1].window == window)
		cells->items[cells->count - 1].level += level;
	else if (array_push(cells, (struct cell){ window, level }) < 0)
		counter->error = -ENOMEM;
	return &history->tracks.items[number];
}

struct actor_names {
	const char *group; /* NULL without the label */
	const char *process;
	const char *lineage;
	struct phrase number;
};

static void name_actor(const struct history *history, const struct profile *profile,
		       const struct profile_sample *sample, struct actor_names *ret)
{
	const char *key = history->options->label;
	const struct stored_label *label = key ? profile_label(profile, sample, key) : NULL;

	ret->group =
		key ? profile_label_text(profile, sample, key) : profile_service(profile, sample);
	if (label && !label->text) {
		ret->number = phrase_format("%" PRId64, label->number);
		ret->group = ret->number.text;
	}
	ret->process = profile_label_text(profile, sample, LABEL_PROCESS) ?: UNKNOWN_SUBJECT;
	ret->lineage = profile_label_text(profile, sample, LABEL_LINEAGE) ?: "";
}

static uint32_t find_text(const struct history *history, const char *text)
{
	return intern_find(&history->texts, text, strlen(text));
}

const struct track *history_actor(const struct history *history, const struct profile *profile,
				  const struct profile_sample *sample)
{
	struct actor_names names;

	name_actor(history, profile, sample, &names);

	struct track_key key = { TRACK_ACTOR, find_text(history, names.group ?: ""),
				 find_text(history, names.process),
				 find_text(history, names.lineage) };
	int number = intern_find(&history->keys, &key, sizeof(key));

	return number < 0 ? NULL : &history->tracks.items[number];
}

/* Returns its group. */
static uint32_t count_actor(struct counter *counter, const struct profile_sample *sample,
			    double seconds)
{
	struct actor_names names;

	name_actor(counter->history, counter->profile, sample, &names);
	counter->history->has_groups |= names.group != NULL;

	uint32_t group = add_string(counter, names.group ?: "");

	credit(counter, (struct track_key){ TRACK_ALL }, seconds);
	credit(counter, (struct track_key){ TRACK_GROUP, group }, seconds);
	credit(counter,
	       (struct track_key){ TRACK_ACTOR, group, add_string(counter, names.process),
				   add_string(counter, names.lineage) },
	       seconds);
	for (const char *end = names.lineage; (end = strstr(end, LINEAGE_SEPARATOR)); end++)
		credit(counter,
		       (struct track_key){ TRACK_FAMILY, .name = add_text(counter, names.lineage,
									  end - names.lineage) },
		       seconds);
	return group;
}

static uint32_t leaf_name(const struct profile *profile, const struct profile_sample *sample)
{
	if (!sample->depth)
		return 0;

	const struct stored_location *leaf = profile_location(profile, sample->locations[0]);

	return profile_function(profile, leaf->lines[0].function)->name;
}

const char *wait_site(const struct profile *profile, const struct profile_sample *sample)
{
	const char *state = profile_label_text(profile, sample, LABEL_STATE) ?: "";
	struct profile of_waits = *profile; /* borrows all of its records */

	if (!sample->depth || text_equal(state, "runnable") || text_equal(state, "throttled"))
		return "";
	of_waits.time_kind = TIME_OFF_CPU;

	struct stack_position at = own_time_position(&of_waits, sample);

	return profile_line_name(
		profile, profile_location(profile, sample->locations[at.location])->lines[at.line]);
}

static void count_wait(struct counter *counter, const struct profile_sample *sample, uint32_t group,
		       double seconds)
{
	const struct profile *profile = counter->profile;
	const char *state = profile_label_text(profile, sample, LABEL_STATE) ?: "";
	struct track_key key = { TRACK_WAIT, group, add_string(counter, wait_site(profile, sample)),
				 add_string(counter, state) };
	struct track *track = credit(counter, key, seconds);
	bool is_rest = profile_label(profile, sample, LABEL_IDLE);

	if (track)
		track->rest += is_rest ? seconds : -seconds;
}

struct label_set {
	double seconds;
	uint32_t group;
	bool is_counted;
};

/* Sums come first, so that texts are looked up once for each set of labels, and for few names. */
static void count_samples(struct counter *counter, const bool *kept)
{
	const struct profile *profile = counter->profile;
	size_t count = profile_sample_count(profile);
	CLEANUP(freep)
	struct label_set *sets = calloc(intern_count(&profile->label_sets) + 1, sizeof(*sets));
	CLEANUP(freep) double *of_name = calloc(intern_count(&profile->strings), sizeof(double));
	int waits = profile_find_type(profile, TYPE_OFF_CPU, UNIT_NANOSECONDS);

	if (!sets || !of_name)
		counter->error = -ENOMEM;
	for (size_t i = 0; !counter->error && i < count; i++) {
		struct profile_sample sample = profile_sample(profile, i);
		double seconds = kept[i] ? (double)sample.value / SECOND : 0;

		sets[sample.stored.labels].seconds += seconds;
		of_name[leaf_name(profile, &sample)] += seconds;
	}
	for (size_t i = 0; !counter->error && i < count; i++) {
		struct profile_sample sample = profile_sample(profile, i);
		struct label_set *set = &sets[sample.stored.labels];
		uint32_t name = leaf_name(profile, &sample);

		if (!kept[i])
			continue;
		if (!set->is_counted)
			set->group = count_actor(counter, &sample, set->seconds);
		set->is_counted = true;
		if (waits >= 0 && sample.values[waits])
			count_wait(counter, &sample, set->group,
				   (double)sample.values[waits] / SECOND);
		if (name && sample.value && of_name[name] >= MIN_FUNCTION_SECONDS)
			credit(counter,
			       (struct track_key){
				       TRACK_FUNCTION, set->group,
				       add_string(counter, profile_string(profile, name)) },
			       (double)sample.value / SECOND);
	}
}

static int count_window(void *context, const struct window *listed, const struct profile *profile)
{
	struct history *history = context;
	struct window window = *listed;
	struct counter counter = { history, &window, profile };
	CLEANUP(freep)
	bool *kept = filter_apply(history->options->filter ?: &(struct filter){ 0 }, profile);

	if (!kept)
		return -ENOMEM;
	window.time =
		(struct range){ profile->wall_start, profile->wall_start + profile->duration };
	window.seconds = (double)profile->duration / SECOND;
	window.period = (double)profile->period / SECOND;
	window.has_waits = profile_has_waits(profile);
	count_samples(&counter, kept);
	return counter.error ?: array_push(&history->windows, window);
}

/* The first of the folder's windows that starts after this time, or their count. */
static size_t index_after(const struct history *history, uint64_t time)
{
	size_t index = history->catalogue.sources.count;

	while (index && history->catalogue.sources.items[index - 1].stored.time > time)
		index--;
	return index;
}

struct span {
	size_t first;
	size_t end;
};

static struct span windows_within(const struct history *history, uint64_t margin)
{
	struct range asked = history->asked;
	size_t first = MIN(index_after(history, asked.from - MIN(asked.from, margin)),
			   MAX(index_after(history, asked.from), MIN_NEIGHBOURS) - MIN_NEIGHBOURS);
	size_t end = MAX(index_after(history, asked.to + margin),
			 index_after(history, asked.to) + MIN_NEIGHBOURS);

	return (struct span){ first - (first > 0), MIN(end, history->catalogue.sources.count) };
}

/* One in each stride, at a place that varies, so as not to keep step with any periodic job. */
static bool is_spaced(size_t index, size_t stride)
{
	return index % stride == (index / stride * 2654435761U >> 8) % stride;
}

static int read_windows(struct history *history, uint64_t near_margin)
{
	struct span near = windows_within(history, near_margin), far = windows_within(history, FAR);
	size_t stride = (far.end - far.first) / SPACED_WINDOWS + 1;
	CLEANUP(freep) struct window *listed = calloc(far.end - far.first + 1, sizeof(*listed));
	struct window_visitor visitor = { &history->options->plugins, false, count_window,
					  history };
	size_t count = 0;

	for (size_t i = far.first; listed && i < far.end; i++) {
		listed[count] =
			(struct window){ &history->catalogue.sources.items[i],
					 i >= near.first && i < near.end, is_spaced(i, stride) };
		count += listed[count].is_near || listed[count].is_spaced;
	}

	int error = listed ? windows_visit(listed, count, &visitor) : -ENOMEM;

	if (error == -EACCES)
		return log_error(error, "the daemon's windows are private; try again with sudo");
	return error ? log_error(error, "cannot read the windows: %m") : 0;
}

/* Those that lie mostly in the asked time, or hold all of it. People give an instant roughly. */
static size_t mark_asked(struct history *history)
{
	struct range asked = history->asked;
	size_t count = 0;

	for (size_t i = 0; i < history->windows.count; i++) {
		struct window *window = &history->windows.items[i];
		uint64_t length = window->time.to - window->time.from;
		uint64_t slack = asked.from == asked.to ? MIN(6 * length, MINUTE) : 0;
		uint64_t from = MAX(window->time.from + slack, asked.from);
		uint64_t to = MIN(window->time.to, asked.to + slack) + slack;

		window->is_asked =
			to > from && 2 * (to - from) >= MIN(length, asked.to - asked.from);
		count += window->is_asked;
	}
	return count;
}

static struct range last_hour(const struct history *history)
{
	const struct source *sources = history->catalogue.sources.items;
	uint64_t newest = stored_latest(&sources[history->catalogue.sources.count - 1].stored);
	uint64_t now = history->options->calendar.now;
	uint64_t end = now - newest < HOUR ? now : newest + 10 * SECOND;

	return (struct range){ end - MIN(end, HOUR), end };
}

static int check_what_was_read(struct history *history)
{
	const struct history_options *options = history->options;
	struct range_text available =
		range_describe(history->catalogue.available, options->calendar.utc);

	if (!mark_asked(history))
		return log_error(-ENODATA, "nothing was recorded then; the windows start from %s",
				 available.text);
	if (history->windows.count < MIN_WINDOWS)
		return log_error(
			-ENODATA,
			"%zu windows are too few to tell what is usual; 'pilotlight report' "
			"shows what is in them",
			history->windows.count);
	if (!history->tracks.count && options->filter)
		return log_error(-ENODATA, "no sample passes the filters; 'pilotlight report --by "
					   "LABEL' lists the names that there are");
	if (history->tracks.count && options->label && !history->has_groups)
		return log_error(-ENOENT, "no sample has the label '%s'", options->label);
	return 0;
}

int history_read(struct history *history, const struct history_options *options)
{
	history->options = options;
	if (intern_add(&history->texts, "", 0) < 0)
		return log_error(-ENOMEM, "cannot read the windows: %m");

	int error = catalogue_fill(&history->catalogue, &options->folder, 1,
				   (struct range){ 0, NEVER });

	if (error)
		return error;
	if (!history->catalogue.has_folder)
		return log_error(-ENOTDIR, "%s is not a daemon's folder", options->folder);
	history->asked = options->asked.to ? options->asked : last_hour(history);
	return read_windows(history, options->asked.to ? NEAR : 0) ?: check_what_was_read(history);
}

void history_release(struct history *history)
{
	for (size_t i = 0; i < history->tracks.count; i++)
		free(history->tracks.items[i].cells.items);
	free(history->tracks.items);
	free(history->windows.items);
	intern_release(&history->keys);
	intern_release(&history->texts);
	catalogue_release(&history->catalogue);
}

/* Any new process has threads that rest. Only in a group that works does such a wait mean harm. */
bool history_heeds_wait(const struct history *history, const struct track *track)
{
	struct track_key key = { TRACK_GROUP, track->key.group };
	const struct track *group =
		&history->tracks.items[intern_find(&history->keys, &key, sizeof(key))];
	size_t working = 0;

	for (size_t i = 0; i < group->cells.count; i++)
		working += group->cells.items[i].level >= MIN_WORKING_CPUS;
	return track->rest < 0 || 2 * working > history->windows.count;
}

void track_add_to(const struct track *track, double *levels)
{
	for (size_t i = 0; i < track->cells.count; i++)
		levels[track->cells.items[i].window] += track->cells.items[i].level;
}
