#include <math.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/query.h"
#include "query/difference.h"
#include "query/gate.h"

#define EXIT_GREW 3

struct diff {
	struct query query;
	/* By side. */
	const char *ranges[2];
	struct selection labels[2];
	struct filter label_filters[2];
	struct filter filters[2];
	/* Fractions; negative if not given. */
	double fail_above;
	double fail_total_above;

	struct difference difference;
	struct comparison comparison;
};

static void diff_release(struct diff *diff)
{
	comparison_release(&diff->comparison);
	selection_release(&diff->labels[BEFORE]);
	selection_release(&diff->labels[AFTER]);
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

#define AT(member) offsetof(struct diff, member)

static const struct cli_option diff_options[] = {
	{ "before", 0, "FROM..TO", option_range, AT(ranges[BEFORE]), NULL,
	  "the earlier time, in the daemon's folder; each end is a WHEN" },
	{ "after", 0, "FROM..TO", option_range, AT(ranges[AFTER]), NULL, "the later time" },
	{ "before-label", 0, "KEY=GLOB", option_label_glob, AT(labels[BEFORE]), NULL,
	  "the samples to compare with; without it, all the rest" },
	{ "after-label", 0, "KEY=GLOB", option_label_glob, AT(labels[AFTER]), NULL,
	  "the samples to look at, such as a canary's" },
	{ "normalize", 0, "HOW", option_normalization, AT(difference.normalization), NULL,
	  "scale to equal durations (time), to equal totals (total), or not (none); by default, as "
	  "fits the inputs" },
	{ "fail-above", 0, "PERCENT", option_percent, AT(fail_above), NULL,
	  "exit 3 if a row grew by more than this much of itself, beyond noise" },
	{ "fail-total-above", 0, "PERCENT", option_percent, AT(fail_total_above), NULL,
	  "exit 3 if all CPU together grew by more than this, beyond noise" },
	{ 0 },
};

/* Narrows the side's range, which --from and --to have set, to its own. */
static int narrow_range(struct diff *diff, enum side side)
{
	const char *text = diff->ranges[side];
	const char *dots = strstr(text, "..");
	CLEANUP(freep) char *from = strndup(text, dots - text);
	const char *option = side == BEFORE ? "--before" : "--after";
	struct range own, *range = &diff->difference.sides[side].range;

	if (!from)
		return EXIT_FAILURE;

	int status = query_parse_range(&diff->query, &diff_command, option, from, dots + 2, &own);

	if (status >= 0)
		return status;
	*range = (struct range){ MAX(range->from, own.from), MIN(range->to, own.to) };
	if (range->to < range->from)
		return usage_error(&diff_command, "%s lies outside --from and --to", option);
	return -1;
}

static bool has_labels(const struct diff *diff)
{
	return diff->labels[BEFORE].rules.count || diff->labels[AFTER].rules.count;
}

/*
 * Where labels alone part the sides, no sample may be on both: it is after if it can be, and a side
 * without labels is the rest. One pod is no match for nine in amount, so shares are compared.
 */
static void choose_labels(struct diff *diff, bool is_one_set)
{
	for (enum side side = BEFORE; side <= AFTER; side++) {
		diff->label_filters[side] = selection_filter(&diff->labels[side]);
		diff->filters[side] = diff->query.filter;
		diff->filters[side].also = &diff->label_filters[side];
		diff->difference.sides[side].filter = &diff->filters[side];
	}
	if (!is_one_set)
		return;
	if (diff->labels[AFTER].rules.count)
		diff->filters[BEFORE].except = &diff->label_filters[AFTER];
	else
		diff->filters[AFTER].except = &diff->label_filters[BEFORE];
	if (diff->difference.normalization == NORMALIZE_AS_FITS)
		diff->difference.normalization = NORMALIZE_TOTAL;
}

static int check_usage(const struct diff *diff, const struct operands *inputs)
{
	const struct outputs *outputs = &diff->query.outputs;

	if (inputs->count != 2 && !has_labels(diff) &&
	    (inputs->count > 2 || !diff->ranges[BEFORE] || !diff->ranges[AFTER]))
		return usage_error(
			&diff_command,
			"give two profiles, both --before and --after, or --after-label");
	for (size_t i = 0; i < outputs->paths.count; i++) {
		const struct format *format = outputs_format(outputs, outputs->paths.items[i]);

		if (!format->show)
			return usage_error(
				&diff_command,
				"%s cannot hold a difference; choose text, csv, json, html or svg",
				format->name);
	}
	return -1;
}

static int choose_sides(struct diff *diff, const struct operands *inputs)
{
	bool has_ranges = diff->ranges[BEFORE] || diff->ranges[AFTER];
	bool is_pair = inputs->count == 2;
	bool is_one_set = !is_pair && !has_ranges;
	int status = -1;

	for (enum side side = BEFORE; side <= AFTER && status < 0; side++) {
		struct sources *sources = &diff->difference.sides[side];

		*sources = query_sources(&diff->query, inputs->words + (is_pair ? side : 0),
					 is_pair ? 1 : inputs->count);
		if (is_one_set && !inputs->count && !diff->query.from)
			sources->range = query_recent(&diff->query);
		if (diff->ranges[side])
			status = narrow_range(diff, side);
	}
	if (has_labels(diff))
		choose_labels(diff, is_one_set);
	for (size_t i = 0; status < 0 && !is_pair && i < inputs->count; i++)
		if (text_equal(inputs->words[i], "-"))
			return usage_error(
				&diff_command,
				"both sides cannot read standard input; save it in a file");
	return status < 0 && !inputs->count ? query_check_daemon_folder(&diff->query) : status;
}

static int judge(const struct diff *diff)
{
	int rows = diff->fail_above < 0 ? 0 : gate_rows(&diff->comparison, diff->fail_above);
	int whole = diff->fail_total_above < 0
			    ? 0
			    : gate_whole(&diff->comparison, diff->fail_total_above);

	if (rows < 0 || whole < 0)
		return EXIT_FAILURE;
	return rows || whole ? EXIT_GREW : EXIT_SUCCESS;
}

static int run(UNUSED int argc, char **argv)
{
	CLEANUP(diff_release)
	struct diff diff = { .fail_above = -1,
			     .fail_total_above = -1,
			     .difference = { .normalization = NORMALIZE_AS_FITS,
					     .rows = &diff.query.view.rows } };
	struct query *query = &diff.query;
	const struct option_group groups[] = {
		{ "Comparison", diff_options, &diff },
		{ "Which samples", query_range_options, query },
		{ NULL, query_filter_options, query },
		{ NULL, time_options, &query->time },
		{ "Tables", query_table_options, query },
		{ "perf.data", recording_options, &query->recording.choices },
		{ "Names", naming_options, &query->recording.choices.naming },
		{ "Output", output_options, &query->outputs },
		{ 0 },
	};
	struct operands inputs;
	int status =
		recording_parse_options(&query->recording, &diff_command, groups, argv, &inputs);

	if (status < 0)
		status = query_prepare(query, &diff_command, &inputs);
	if (status < 0)
		status = check_usage(&diff, &inputs);
	if (status < 0)
		status = choose_sides(&diff, &inputs);
	if (status >= 0)
		return status;
	if (difference_load(&diff.difference, &diff.comparison, &query->outputs.is_private) < 0)
		return EXIT_FAILURE;
	query->view.comparison = &diff.comparison;
	query->view.profile = diff.comparison.profile;
	return query_write(query) ?: judge(&diff);
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER, or [FOLDER] --before FROM..TO --after FROM..TO",
	.summary = "Show what grew and what shrank, between two profiles, times or labels",
	.run = run,
};
