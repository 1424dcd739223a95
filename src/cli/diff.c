#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/query.h"

#define EXIT_GREW 3

static const char *const side_names[] = { [BEFORE] = "before", [AFTER] = "after" };

struct diff {
	struct query query;
	const char *ranges[2]; /* by side */
	int normalization;     /* enum normalization, or -1 if not given */
	double fail_above;     /* a fraction; negative if not given */
	struct sources sources[2];
	struct profile *profiles[2];
	struct comparison comparison;
};

static void diff_release(struct diff *diff)
{
	comparison_release(&diff->comparison);
	profile_free(diff->profiles[BEFORE]);
	profile_free(diff->profiles[AFTER]);
	query_release(&diff->query);
}

static const char *option_range(const char *text, void *field)
{
	*(const char **)field = text;
	return strstr(text, "..") ? NULL : "FROM..TO, such as 02:00..03:00 or -1h..now";
}

static const char *option_normalization(const char *text, void *field)
{
	*(int *)field = normalization_parse(text);
	return *(int *)field < 0 ? "time, total or none" : NULL;
}

static const char *option_percent(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);

	*(double *)field = percent / 100;
	if (end == text || !isfinite(percent) || percent < 0 || (*end && !text_equal(end, "%")))
		return "a percentage, such as 10";
	return NULL;
}

static const struct cli_option diff_options[] = {
	{ "before", 0, "FROM..TO", option_range, offsetof(struct diff, ranges[BEFORE]), NULL,
	  "the earlier time, in the daemon's folder; each end is a WHEN" },
	{ "after", 0, "FROM..TO", option_range, offsetof(struct diff, ranges[AFTER]), NULL,
	  "the later time" },
	{ "normalize", 0, "HOW", option_normalization, offsetof(struct diff, normalization), NULL,
	  "scale to equal durations (time, the default), to equal totals (total), or not (none)" },
	{ "fail-above", 0, "PERCENT", option_percent, offsetof(struct diff, fail_above), NULL,
	  "exit 3 if a row grew by more than this much of itself, beyond noise" },
	{ 0 },
};

/* Narrows the side's range, which --from and --to have set, to its own. */
static int narrow_range(struct diff *diff, enum side side)
{
	const char *text = diff->ranges[side];
	const char *dots = strstr(text, "..");
	CLEANUP(freep) char *from = strndup(text, dots - text);
	struct range own, *range = &diff->sources[side].range;

	if (!from)
		return EXIT_FAILURE;

	int status =
		query_parse_range(&diff->query, &diff_command,
				  side == BEFORE ? "--before" : "--after", from, dots + 2, &own);

	if (status >= 0)
		return status;
	*range = (struct range){ MAX(range->from, own.from), MIN(range->to, own.to) };
	if (range->to < range->from)
		return usage_error(&diff_command, "--%s lies outside --from and --to",
				   side_names[side]);
	return -1;
}

static int choose_sources(struct diff *diff, const struct operands *inputs)
{
	const struct outputs *outputs = &diff->query.outputs;
	int status = -1;

	if (inputs->count > 2 ||
	    (inputs->count < 2 && !(diff->ranges[BEFORE] && diff->ranges[AFTER])))
		return usage_error(&diff_command,
				   "give two profiles, or both --before and --after");
	for (size_t i = 0; i < outputs->paths.count; i++) {
		const struct format *format = outputs_format(outputs, outputs->paths.items[i]);

		if (!format->show)
			return usage_error(
				&diff_command,
				"%s cannot hold a difference; choose text, csv, json, html or svg",
				format->name);
	}
	for (enum side side = BEFORE; side <= AFTER && status < 0; side++) {
		diff->sources[side] =
			query_sources(&diff->query, inputs->words + (inputs->count == 2 ? side : 0),
				      MIN(inputs->count, 1));
		diff->sources[side].side = side_names[side];
		if (diff->ranges[side])
			status = narrow_range(diff, side);
	}
	return status < 0 && !inputs->count ? query_check_daemon_folder(&diff->query) : status;
}

static bool is_empty(const struct diff *diff, enum side side)
{
	return !diff->profiles[side]->totals[diff->profiles[side]->main_type];
}

static int load_sides(struct diff *diff)
{
	for (enum side side = BEFORE; side <= AFTER; side++) {
		int error = sources_load(&diff->sources[side], &diff->profiles[side],
					 &diff->query.outputs.is_private);

		if (error)
			return error;
	}
	if (!is_empty(diff, BEFORE) || !is_empty(diff, AFTER))
		return 0;
	if (diff->sources[BEFORE].filter)
		return log_error(-ENODATA, "no sample passes the filters; " FILTERS_HINT);
	return log_error(-ENODATA, "there are no samples, so nothing to compare");
}

static int choose_normalization(const struct diff *diff)
{
	bool timed = diff->profiles[BEFORE]->duration && diff->profiles[AFTER]->duration;

	if (diff->normalization == NORMALIZE_TIME && !timed)
		return log_error(-ENODATA,
				 "an input does not say how long it lasted; use --normalize "
				 "total or none");

	int normalization = diff->normalization;

	if (normalization < 0)
		normalization = timed ? NORMALIZE_TIME : NORMALIZE_TOTAL;
	for (enum side side = BEFORE; side <= AFTER; side++)
		if (normalization == NORMALIZE_TOTAL && is_empty(diff, side))
			return log_error(-ENODATA,
					 "there are no samples %s, so no shares to compare; use "
					 "--normalize %s",
					 side_names[side], timed ? "time or none" : "none");
	return normalization;
}

static int compare(struct diff *diff)
{
	int normalization = choose_normalization(diff);

	if (normalization < 0)
		return normalization;

	int error = comparison_build(&diff->comparison, diff->profiles[BEFORE],
				     diff->profiles[AFTER], normalization, &diff->query.view.rows);

	if (error == -EDOM)
		return log_error(error, "cannot compare %s with %s",
				 profile_measure(diff->profiles[BEFORE]),
				 profile_measure(diff->profiles[AFTER]));
	return error ? log_error(error, "cannot compare the profiles: %m") : 0;
}

static bool grew_too_much(const struct change *change, double limit)
{
	return change->verdict == VERDICT_GREW && change_ratio(change) > limit;
}

static int judge(const struct diff *diff)
{
	size_t count = 0;

	for (size_t i = 0; diff->fail_above >= 0 && i < diff->comparison.rows.count; i++) {
		const struct comparison_row *row = &diff->comparison.rows.items[i];

		count += grew_too_much(&row->self, diff->fail_above) ||
			 grew_too_much(&row->total, diff->fail_above);
	}
	if (!count)
		return EXIT_SUCCESS;
	log_info("%zu row%s grew by more than %g%%", count, count == 1 ? "" : "s",
		 100 * diff->fail_above);
	return EXIT_GREW;
}

static int run(int argc, char **argv)
{
	CLEANUP(diff_release) struct diff diff = { .normalization = -1, .fail_above = -1 };
	const struct option_group groups[] = {
		{ "Comparison", diff_options, &diff },
		{ "Which samples", query_filter_options, &diff.query },
		{ "Tables", query_table_options, &diff.query },
		{ "perf.data", recording_options, &diff.query.recording },
		{ "Names", naming_options, &diff.query.recording.naming },
		{ "Output", output_options, &diff.query.outputs },
		{ 0 },
	};
	struct operands inputs;
	int status = options_parse(&diff_command, groups, argc, argv, &inputs);

	if (status < 0)
		status = query_prepare(&diff.query, &diff_command, &inputs);
	if (status < 0)
		status = choose_sources(&diff, &inputs);
	if (status >= 0)
		return status;
	if (load_sides(&diff) < 0 || compare(&diff) < 0)
		return EXIT_FAILURE;
	diff.query.view.comparison = &diff.comparison;
	diff.query.view.profile = diff.comparison.profile;
	return query_write(&diff.query) < 0 ? EXIT_FAILURE : judge(&diff);
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER, or [FOLDER] --before FROM..TO --after FROM..TO",
	.summary = "Show what grew and what shrank, between two profiles or two times",
	.run = run,
};
