#include "query/difference.h"

#include "base/log.h"

static const char *const side_names[] = { [BEFORE] = "before", [AFTER] = "after" };

static bool is_empty(const struct profile *profile)
{
	return !profile->totals[profile->main_type];
}

static int load_side(const struct difference *difference, enum side side, struct profile **ret,
		     bool *is_private)
{
	struct sources sources = difference->sides[side];

	sources.side = side_names[side];
	return sources_load(&sources, ret, is_private);
}

/* A job that takes twice as long uses as much CPU in each second as it did, so it is not scaled. */
static enum normalization fitting_normalization(const struct profile *before,
						const struct profile *after)
{
	if (before->is_whole_run && after->is_whole_run)
		return NORMALIZE_NONE;
	if (before->is_whole_run || after->is_whole_run)
		log_warning(
			0,
			"only one side is known to be a command recorded to its end; if both are, "
			"give --normalize none");
	return before->duration && after->duration ? NORMALIZE_TIME : NORMALIZE_TOTAL;
}

static int choose_normalization(int wanted, const struct profile *before,
				const struct profile *after)
{
	bool timed = before->duration && after->duration;
	int chosen =
		wanted == NORMALIZE_AS_FITS ? (int)fitting_normalization(before, after) : wanted;

	if (is_empty(before) && is_empty(after))
		return log_error(-ENODATA, "no sample passes the filters; " FILTERS_HINT);
	if (chosen == NORMALIZE_TIME && !timed)
		return log_error(-ENODATA,
				 "an input does not say how long it lasted; use --normalize "
				 "total or none");
	if (chosen == NORMALIZE_TOTAL && (is_empty(before) || is_empty(after)))
		return log_error(-ENODATA,
				 "there are no samples %s, so no shares to compare; use "
				 "--normalize %s",
				 side_names[is_empty(before) ? BEFORE : AFTER],
				 timed ? "time or none" : "none");
	return chosen;
}

int difference_load(const struct difference *difference, struct comparison *comparison,
		    bool *is_private)
{
	CLEANUP(profile_freep) struct profile *before = NULL;
	CLEANUP(profile_freep) struct profile *after = NULL;
	int r = load_side(difference, BEFORE, &before, is_private)
			?: load_side(difference, AFTER, &after, is_private);

	if (r < 0 || !before || !after)
		return r;
	r = choose_normalization(difference->normalization, before, after);
	if (r < 0)
		return r;
	r = comparison_build(comparison, before, after, r, difference->rows);
	if (r == -EDOM)
		return log_error(r, "cannot compare %s with %s", profile_measure(before),
				 profile_measure(after));
	return r < 0 ? log_error(r, "cannot compare the profiles: %m") : 0;
}
