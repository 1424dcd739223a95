#include "query/gate.h"

#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "query/newcomers.h"

#define ROWS_NAMED 5
#define WHOLE_THRESHOLD 2.58 /* standard deviations: one false alarm in a hundred, for one test */

/* The totals of the two sides. Scaling for shares would make them equal, so that is not done. */
struct whole {
	double growth; /* as a fraction */
	double chance_of_after;
};

static struct whole whole_of(const struct comparison *comparison)
{
	const struct slice *sides = comparison->profile->slices.items;
	const struct amount *totals = comparison->totals;
	double scale = comparison->scale;

	if (comparison->normalization == NORMALIZE_TOTAL)
		scale = sides[BEFORE].duration && sides[AFTER].duration &&
					!comparison->profile->is_whole_run
				? (double)sides[AFTER].duration / (double)sides[BEFORE].duration
				: 1;

	double growth =
		change_ratio(&(struct change){ .before = scale * (double)totals[BEFORE].value,
					       .after = (double)totals[AFTER].value });

	if (!totals[BEFORE].samples || !totals[AFTER].samples)
		return (struct whole){ growth, comparison->chance_of_after };

	double odds = (double)totals[AFTER].samples / (double)totals[BEFORE].samples / (1 + growth);

	return (struct whole){ growth, odds / (1 + odds) };
}

/*
 * No row has more samples than the whole, so what cannot be seen there cannot be seen at all. The
 * root of a count varies by a half, whatever its size.
 */
static void warn_if_blind(const struct comparison *comparison, double chance_of_after,
			  double threshold, double limit)
{
	int64_t samples = comparison->totals[BEFORE].samples;
	double root = 1 + threshold / 2 / sqrt((double)samples * chance_of_after);
	double least = root * root - 1;

	if (samples && least > limit)
		log_warning(0,
			    "too few samples to see growth of %g%%: with %" PRId64
			    " before, less than about "
			    "%.0f%% cannot be told from noise; record for longer, or raise -F",
			    100 * limit, samples, ceil(100 * least));
}

static void name_row(const struct comparison_row *row, double limit)
{
	const struct change *change = change_exceeds(&row->self, limit) ? &row->self : &row->total;

	if (!*row->subject->name)
		return;
	if (isinf(change_ratio(change)))
		log_line(LEVEL_INFO, NULL, 0, "  %s is new, and adds to what there was",
			 row->subject->name);
	else
		log_line(LEVEL_INFO, NULL, 0, "  %s grew by %.1f%%", row->subject->name,
			 100 * change_ratio(change));
}

int gate_rows(const struct comparison *comparison, double limit)
{
	CLEANUP(freep) bool *excused = newcomers_excuse(comparison, limit);
	const struct comparison_row *named[ROWS_NAMED];
	size_t count = 0;

	if (!excused)
		return log_error(-ENOMEM, "cannot judge the comparison: %m");
	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct comparison_row *row = &comparison->rows.items[i];

		if (!excused[i] &&
		    (change_exceeds(&row->self, limit) || change_exceeds(&row->total, limit)) &&
		    count++ < ROWS_NAMED)
			named[count - 1] = row;
	}
	if (!count) {
		warn_if_blind(comparison, comparison->chance_of_after, comparison->threshold,
			      limit);
		return 0;
	}
	log_info("%zu row%s grew by more than %g%%", count, count == 1 ? "" : "s", 100 * limit);
	for (size_t i = 0; i < MIN(count, ROWS_NAMED); i++)
		name_row(named[i], limit);
	return 1;
}

int gate_whole(const struct comparison *comparison, double limit)
{
	struct whole whole = whole_of(comparison);

	if (whole.growth <= limit ||
	    split_deviations(comparison->totals, whole.chance_of_after) < WHOLE_THRESHOLD) {
		warn_if_blind(comparison, whole.chance_of_after, WHOLE_THRESHOLD, limit);
		return 0;
	}
	if (isinf(whole.growth))
		log_info("all of it is new");
	else
		log_info("in all it grew by %.1f%%, which is more than %g%%", 100 * whole.growth,
			 100 * limit);
	return 1;
}
