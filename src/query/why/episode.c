/*
 * A host's load wanders far more than sampling explains, and by an amount of its own. So the usual
 * level is a quantile of the windows, and its spread a quantile of their distances from that:
 * neither is moved by the trouble itself. To be unusual, a level must clear four bars at once: a
 * least size, a share of the usual, the spread, and the noise of sampling. A longer episode is
 * allowed a little closer, but not by the root of its length, since windows are not independent.
 */
#include "query/why/episode.h"

#include <math.h>
#include <string.h>

#define MIN_BASELINE 3	    /* windows */
#define DEVIATIONS 4.0	    /* of a long episode */
#define MORE_DEVIATIONS 3.0 /* for one of a single window */
#define SAMPLING_DEVIATIONS 6.0
#define WINDOW_SECONDS 10.0 /* longer ones dilute a spike, so less stands out in them */
#define MIN_REPEATS 3
#define LIKE_SIZE 0.4
#define LIKE_HEIGHT 0.6 /* will do with a third of that size: bursts may come back to back */

static const struct {
	double least; /* CPUs, or threads */
	double share; /* of the usual level */
	double sign;
} departures[] = {
	[MORE_CPU] = { 0.2, 0.25, 1 },
	[OTHER_CODE] = { 0.2, 1, 1 },
	[MORE_WAITING] = { 0.5, 1, 1 },
	[LESS_CPU] = { 0.2, 0.7, -1 },
};

static const struct {
	double quantile;
	double to_deviations; /* of that quantile of the distances, for a normal distribution */
	double share;	      /* the least, whatever the departure */
} baselines[] = {
	[BASELINE_NEAR] = { 0.5, 1.48, 0 },
	[BASELINE_OUTSIDE] = { 0.5, 1.48, 0 },
	[BASELINE_HOURS] = { 0.2, 2.8, 1.5 },
};

int series_init(struct series *series, const struct history *history)
{
	size_t count = history->windows.count;

	*series = (struct series){ history, .levels = calloc(2 * count, sizeof(double)) };
	if (!series->levels)
		return -ENOMEM;
	series->scratch = series->levels + count;
	return 0;
}

void series_release(struct series *series)
{
	free(series->levels);
}

void series_clear(struct series *series)
{
	memset(series->levels, 0, series->history->windows.count * sizeof(double));
}

static const struct window *window_at(const struct series *series, size_t index)
{
	return &series->history->windows.items[index];
}

static bool is_in_baseline(const struct series *series, size_t index)
{
	const struct window *window = window_at(series, index);

	if (series->departure == MORE_WAITING && !window->has_waits)
		return false;
	if (series->baseline == BASELINE_HOURS)
		return window->is_spaced;
	return window->is_near && (series->baseline == BASELINE_NEAR || !window->is_asked);
}

static int compare_levels(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double quantile_of(double *values, size_t count, double quantile)
{
	qsort(values, count, sizeof(*values), compare_levels);
	return values[lround((double)(count - 1) * quantile)];
}

static double least_in(const struct series *series, double window_seconds)
{
	return departures[series->departure].least * sqrt(fmin(1, WINDOW_SECONDS / window_seconds));
}

bool series_settle(struct series *series, enum departure departure)
{
	double quantile = baselines[series->baseline].quantile;
	bool is_large = false;
	size_t count = 0;

	series->departure = departure;
	series->usual = series->spread = 0;
	for (size_t i = 0; i < series->history->windows.count; i++) {
		is_large |= series->levels[i] >= least_in(series, window_at(series, i)->seconds);
		if (is_in_baseline(series, i))
			series->scratch[count++] = series->levels[i];
	}
	if (count < MIN_BASELINE)
		return false;
	series->usual = quantile_of(series->scratch, count, quantile);
	if (!is_large)
		return false;
	for (size_t i = 0; i < count; i++)
		series->scratch[i] = fabs(series->scratch[i] - series->usual);
	series->spread = quantile_of(series->scratch, count, quantile) *
			 baselines[series->baseline].to_deviations;
	return true;
}

static double distance_of(const struct series *series, double level)
{
	return (level - series->usual) * departures[series->departure].sign;
}

static double bar_for(const struct series *series, double window_seconds, double deviations)
{
	double share = fmax(departures[series->departure].share, baselines[series->baseline].share);
	double by_spread = deviations * series->spread;

	/* Load wanders by factors, and so further up than down. */
	if (departures[series->departure].sign > 0 && series->usual > 0)
		by_spread *= 1 + fmin(by_spread / series->usual, 1) / 2;
	return fmax(fmax(least_in(series, window_seconds), share * series->usual), by_spread);
}

static bool stands_out(const struct series *series, size_t index)
{
	return index < series->history->windows.count &&
	       distance_of(series, series->levels[index]) >=
		       0.6 * bar_for(series, window_at(series, index)->seconds, DEVIATIONS);
}

bool series_is_quiet(const struct series *series, size_t window)
{
	return is_in_baseline(series, window) && !stands_out(series, window);
}

struct episode series_judge(const struct series *series, size_t first, size_t end)
{
	struct episode episode = { first, end, .usual = series->usual };
	double seconds = 0, period = 0, count = (double)(end - first);

	for (size_t i = first; i < end; i++) {
		seconds += window_at(series, i)->seconds;
		period = fmax(period, window_at(series, i)->period);
		episode.level += series->levels[i] * window_at(series, i)->seconds;
	}
	episode.level /= seconds;
	episode.size = distance_of(series, episode.level) * seconds;

	/* The root of a count varies by a half, whatever its size. */
	double by_sampling = 2 * fabs(sqrt(episode.level * seconds / period) -
				      sqrt(episode.usual * seconds / period));
	double bar = bar_for(series, seconds / count, DEVIATIONS + MORE_DEVIATIONS / count);

	episode.is_unusual = episode.size >= bar * seconds && by_sampling >= SAMPLING_DEVIATIONS;
	return episode;
}

bool series_next(const struct series *series, struct episode *episode)
{
	for (size_t first = episode->end; first < series->history->windows.count; first++) {
		size_t end = first + 1;

		if (!stands_out(series, first))
			continue;
		while (stands_out(series, end))
			end++;
		*episode = series_judge(series, first, end);
		if (episode->is_unusual)
			return true;
		first = end;
	}
	return false;
}

static bool is_like(const struct series *series, struct episode other,
		    const struct episode *episode)
{
	bool is_as_high = distance_of(series, other.level) >=
			  LIKE_HEIGHT * distance_of(series, episode->level);

	return other.size >= LIKE_SIZE * episode->size / (is_as_high ? 3 : 1);
}

/* A habit shows all through the time that was read. Trouble that comes and goes does not. */
size_t series_repeats(const struct series *series, const struct episode *episode)
{
	size_t repeats = 0, near = 0, first = episode->first, last = episode->first;

	for (size_t i = 0, end; i < series->history->windows.count; i = MAX(end, i + 1)) {
		for (end = i; stands_out(series, end) && window_at(series, end)->is_near;)
			end++;
		near += MAX(end - i, window_at(series, i)->is_near);
		if (end == i || (end > episode->first && i < episode->end) ||
		    !is_like(series, series_judge(series, i, end), episode))
			continue;
		repeats++;
		first = MIN(first, i);
		last = MAX(last, i);
	}
	return repeats >= MIN_REPEATS && 2 * (last - first) >= near ? repeats : 0;
}
