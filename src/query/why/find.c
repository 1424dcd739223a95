/*
 * Every track is searched for episodes, since trouble in a small service is lost in the whole, and
 * a storm is spread over many. The best of those fixes the time, and causes.c then says whose it
 * is.
 */
#include "query/why/find.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "query/why/causes.h"

#define MAX_TRIES 3 /* of episodes that turn out to have no cause, or to be habits */
#define QUIET_WINDOWS 60
#define MOST 0.6

struct candidate {
	const struct track *track;
	enum departure departure;
	struct episode episode;
	bool is_habit;
	bool holds_instant; /* that was asked about */
	double rank;
};

struct finder {
	struct answer *answer;
	const struct history *history;
	struct series series;
	ARRAY(struct candidate) candidates;
};

static void finder_release(struct finder *finder)
{
	series_release(&finder->series);
	free(finder->candidates.items);
}

static struct range time_of(const struct history *history, size_t first, size_t end)
{
	return (struct range){ history->windows.items[first].time.from,
			       history->windows.items[end - 1].time.to };
}

static bool is_asked(const struct history *history, const struct episode *episode)
{
	for (size_t i = episode->first; i < episode->end; i++)
		if (history->windows.items[i].is_asked)
			return true;
	return false;
}

static bool follow(struct series *series, const struct track *track, enum departure departure)
{
	series_clear(series);
	if (track)
		track_add_to(track, series->levels);
	return series_settle(series, departure);
}

static int add_candidates(struct finder *finder, const struct track *track,
			  enum departure departure)
{
	/* A thread that waits is less than a CPU that is busy. */
	static const double weights[] = {
		[MORE_CPU] = 1, [OTHER_CODE] = 0.9, [MORE_WAITING] = 0.2, [LESS_CPU] = 0.1
	};
	const struct history *history = finder->history;
	bool is_instant = history->asked.from == history->asked.to;
	struct episode episode = { 0 };

	if (!follow(&finder->series, track, departure))
		return 0;
	while (series_next(&finder->series, &episode)) {
		if (!is_asked(history, &episode))
			continue;

		struct range time = time_of(history, episode.first, episode.end);
		struct candidate candidate = {
			track,
			departure,
			episode,
			series_repeats(&finder->series, &episode),
			is_instant && range_overlaps(history->asked, time.from, time.to),
			weights[departure] *
				(is_instant ? fabs(episode.level - episode.usual) : episode.size),
		};

		if (array_push(&finder->candidates, candidate) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->is_habit, b->is_habit) ?: COMPARE(b->holds_instant, a->holds_instant) ?:
	       COMPARE(b->rank, a->rank) ?: COMPARE(a->track, b->track);
}

static int list_candidates(struct finder *finder)
{
	const struct history *history = finder->history;
	int error = 0;

	finder->candidates.count = 0;
	for (size_t i = 0; !error && i < history->tracks.count; i++) {
		const struct track *track = &history->tracks.items[i];
		enum track_kind kind = track->key.kind;

		if (kind == TRACK_WAIT && history_heeds_wait(history, track))
			error = add_candidates(finder, track, MORE_WAITING);
		else if (kind != TRACK_WAIT && kind != TRACK_ACTOR)
			error = add_candidates(finder, track,
					       kind == TRACK_FUNCTION ? OTHER_CODE : MORE_CPU);
		if (!error && kind == TRACK_GROUP && history->options->asked.to)
			error = add_candidates(finder, track, LESS_CPU);
	}
	if (finder->candidates.count)
		qsort(finder->candidates.items, finder->candidates.count, sizeof(struct candidate),
		      compare_candidates);
	return error;
}

/* Whether a better candidate is at the same time. */
static bool is_echo(const struct finder *finder, const struct candidate *candidate)
{
	for (const struct candidate *it = finder->candidates.items; it < candidate; it++)
		if (it->episode.first < candidate->episode.end &&
		    candidate->episode.first < it->episode.end)
			return true;
	return false;
}

/* The run of quiet windows that is nearest before the episode, or else after it. */
static struct range quiet_beside(const struct series *lead, const struct episode *episode)
{
	size_t count = lead->history->windows.count, first, end = episode->first;

	while (end && !series_is_quiet(lead, end - 1))
		end--;
	for (first = end; first && end - first < QUIET_WINDOWS && series_is_quiet(lead, first - 1);)
		first--;
	if (first == end) {
		for (first = episode->end; first < count && !series_is_quiet(lead, first);)
			first++;
		for (end = first;
		     end < count && end - first < QUIET_WINDOWS && series_is_quiet(lead, end);)
			end++;
	}
	return first < end ? time_of(lead->history, first, end) : (struct range){ 0 };
}

/* Sets the answer's time, and says how busy the whole was then. */
static void settle_on(struct finder *finder, size_t first, size_t end)
{
	const struct history *history = finder->history;

	/* Its track is the first to be made. */
	follow(&finder->series, history->tracks.count ? history->tracks.items : NULL, MORE_CPU);
	finder->answer->whole = series_judge(&finder->series, first, end);
	finder->answer->time = time_of(history, first, end);
}

static int try_candidate(struct finder *finder, const struct candidate *candidate)
{
	struct answer *answer = finder->answer;

	follow(&finder->series, candidate->track, candidate->departure);
	answer->quiet = quiet_beside(&finder->series, &candidate->episode);
	scene_free(TAKE(answer->scene));

	int error = scene_read(&finder->series, &candidate->episode, &answer->scene)
			    ?: causes_find(answer, &finder->series, &candidate->episode);

	answer->is_unusual = answer->cause_count && !answer->causes[0].repeats;
	settle_on(finder, candidate->episode.first, candidate->episode.end);
	return error;
}

static struct other_time describe_other(const struct finder *finder, const struct candidate *best)
{
	const struct episode *episode = &best->episode;
	struct other_time other = { time_of(finder->history, episode->first, episode->end),
				    best->departure, episode->level - episode->usual };

	for (const struct candidate *it = best;
	     it < finder->candidates.items + finder->candidates.count && !other.group; it++) {
		const char *name = history_text(finder->history, it->track->key.name);

		if (it->rank < MOST * best->rank || it->episode.first >= episode->end ||
		    episode->first >= it->episode.end)
			continue;
		if (it->track->key.group)
			other.group = history_text(finder->history, it->track->key.group);
		else if (strlen(name) > strlen(other.lineage ?: ""))
			other.lineage = name;
	}
	return other;
}

static void list_other_times(struct finder *finder, size_t after)
{
	struct answer *answer = finder->answer;

	for (size_t i = after + 1;
	     i < finder->candidates.count && answer->other_time_count < MAX_OTHER_TIMES; i++) {
		const struct candidate *it = &finder->candidates.items[i];

		if (!it->is_habit && !is_echo(finder, it))
			answer->other_times[answer->other_time_count++] =
				describe_other(finder, it);
	}
}

static int try_baseline(struct finder *finder, enum baseline baseline)
{
	finder->series.baseline = baseline;

	int error = list_candidates(finder);

	for (size_t i = 0, tries = 0; !error && i < finder->candidates.count && tries < MAX_TRIES;
	     i++) {
		const struct candidate *candidate = &finder->candidates.items[i];

		if (candidate->is_habit || (tries && is_echo(finder, candidate)))
			continue;
		tries++;
		error = try_candidate(finder, candidate);
		if (!error && finder->answer->is_unusual) {
			list_other_times(finder, i);
			break;
		}
	}
	return error;
}

/* Whoever asks about an instant has seen something there, and wants to know what, habit or not. */
static int explain_calm(struct finder *finder)
{
	const struct history *history = finder->history;
	size_t first = 0, end = history->windows.count;

	finder->series.baseline = BASELINE_NEAR;
	finder->answer->cause_count = 0;

	int error = history->asked.from == history->asked.to ? list_candidates(finder) : 0;

	for (size_t i = 0; !error && i < finder->candidates.count && !finder->answer->cause_count;
	     i++)
		if (finder->candidates.items[i].holds_instant &&
		    !is_echo(finder, &finder->candidates.items[i]))
			error = try_candidate(finder, &finder->candidates.items[i]);
	if (error || finder->answer->cause_count)
		return error;
	while (!history->windows.items[first].is_asked)
		first++;
	while (!history->windows.items[end - 1].is_asked)
		end--;
	settle_on(finder, first, end);
	return 0;
}

static double unrecorded_of(const struct history *history, struct range time)
{
	double seconds = (double)(time.to - time.from) / SECOND;

	for (size_t i = 0; i < history->windows.count; i++) {
		const struct window *window = &history->windows.items[i];

		if (!range_overlaps(time, window->time.from, window->time.to))
			continue;
		if (!window->is_near) /* its neighbours were not read */
			return 0;
		seconds -= window->seconds;
	}
	return fmax(seconds, 0);
}

/* After the last window, the daemon may just not have written the next. */
static bool is_in_gap(const struct history *history, uint64_t instant)
{
	for (size_t i = 0; i < history->windows.count; i++)
		if (instant < history->windows.items[i].time.to)
			return instant + SECOND < history->windows.items[i].time.from;
	return false;
}

int answer_find(struct answer *answer, const struct history_options *options)
{
	CLEANUP(finder_release) struct finder finder = { answer, &answer->history };
	int error = history_read(&answer->history, options);

	if (error)
		return error;
	error = series_init(&finder.series, &answer->history);
	for (enum baseline baseline = 0; !error && !answer->is_unusual && baseline < BASELINES;
	     baseline++)
		if (baseline != BASELINE_OUTSIDE || options->asked.from != options->asked.to)
			error = try_baseline(&finder, baseline);
	if (!error && !answer->is_unusual)
		error = explain_calm(&finder);
	answer->unrecorded = unrecorded_of(&answer->history, answer->time);
	answer->misses_instant = options->asked.to && options->asked.from == options->asked.to &&
				 is_in_gap(&answer->history, options->asked.from);
	return error ? log_error(error, "cannot look into the windows: %m") : 0;
}

void answer_release(struct answer *answer)
{
	scene_free(answer->scene);
	history_release(&answer->history);
}
