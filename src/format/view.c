#include "format/view.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "format/phrase.h"

const char *view_measure(const struct profile *profile)
{
	if (profile->time_kind != TIME_CPU)
		return profile->time_kind == TIME_WALL ? "wall time" : "waiting";
	return text_equal(profile_measure(profile), "cpu") ? "CPU" : profile_measure(profile);
}

/* "2.50s of CPU (248 samples) in 10.0s" */
static void describe_amount(const struct profile *profile, struct amount amount, uint64_t duration,
			    FILE *out)
{
	fprintf(out, "%s %s%s", phrase_amount((double)amount.value, profile_unit(profile)).text,
		text_equal(profile_unit(profile), "count") ? "" : "of ", view_measure(profile));
	if (profile_count_type(profile) != profile->main_type && profile->time_kind == TIME_CPU)
		fprintf(out, " (%" PRId64 " samples)", amount.samples);
	if (duration)
		fprintf(out, " in %s", phrase_duration(duration).text);
}

static void describe_profile(const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	struct amount total = { profile->totals[profile->main_type],
				profile->totals[profile_count_type(profile)] };
	int64_t incomplete = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		incomplete += profile_is_incomplete(profile, &sample) ? sample.value : 0;
	}
	describe_amount(profile, total, profile->duration, out);
	if (profile->wall_start)
		fprintf(out, ", from %s", phrase_time(profile->wall_start, view->utc, true).text);
	if (profile->is_whole_run)
		fputs("; a command, recorded to its end", out);
	if (incomplete)
		fprintf(out, "; %.3g%% in incomplete stacks",
			100.0 * (double)incomplete / (double)total.value);
}

static void describe_comparison(const struct comparison *comparison, FILE *out)
{
	for (enum side side = BEFORE; side <= AFTER; side++) {
		fputs(side == BEFORE ? "Before: " : "After: ", out);
		describe_amount(comparison->profile, comparison->totals[side],
				comparison->profile->slices.items[side].duration, out);
		fputs(". ", out);
	}

	struct change whole = { { comparison->totals[BEFORE], comparison->totals[AFTER] } };

	comparison_judge(comparison, &whole);
	if (whole.verdict && !whole.amounts[BEFORE].value)
		fputs("All of it is new. ", out);
	else if (whole.verdict)
		fprintf(out, "In all it %s by %.1f%%. ", verdict_name(whole.verdict),
			100 * fabs(change_ratio(&whole)));
	if (comparison->normalization == NORMALIZE_NONE)
		fputs(comparison->profile->is_whole_run
			      ? "Both are commands recorded to their end, so neither is scaled."
			      : "Neither is scaled.",
		      out);
	else
		fprintf(out, "Before is scaled by %.3g, to the same %s.", comparison->scale,
			comparison->normalization == NORMALIZE_TIME ? "duration" : "total");
}

char *view_summary(const struct view *view)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (view->comparison)
		describe_comparison(view->comparison, out);
	else
		describe_profile(view, out);
	if (view->profile->idle_hidden)
		fprintf(out, "%s%s of threads at rest is hidden; --idle shows it",
			view->comparison ? " " : "; ",
			phrase_amount((double)view->profile->idle_hidden, UNIT_NANOSECONDS).text);
	fclose(out);
	return text;
}
