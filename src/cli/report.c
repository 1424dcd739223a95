#include "base/text.h"
#include "cli/commands.h"
#include "cli/query.h"
#include "collect/perfdata/listing.h"
#include "query/annotation.h"

struct report {
	struct query query;
	uint64_t step;
	struct pattern source;
	const char *source_folder;
	bool samples;
	bool processes;
};

static const char *option_sort(const char *text, void *by_total)
{
	*(bool *)by_total = text_equal(text, "total");
	return *(bool *)by_total || text_equal(text, "self") ? NULL : "self or total";
}

#define AT(member) offsetof(struct report, member)

static const struct cli_option table_options[] = {
	{ "sort", 0, "self|total", option_sort, AT(query.view.rows.by_total), "self",
	  "the order of the rows" },
	{ "step", 0, "DURATION", option_duration, AT(step), NULL,
	  "rows for each such stretch of time; by service, unless --by says" },
	{ "source", 0, "REGEX", option_pattern, AT(source), NULL,
	  "print the source of the functions that match, with each line's time" },
	{ "source-dir", 0, "DIR", option_folder, AT(source_folder), NULL,
	  "where the sources are, if not where they were built" },
	{ 0 },
};

static const struct cli_option listing_options[] = {
	{ "samples", 0, NULL, option_flag, AT(samples), NULL,
	  "list each sample, with its time and its frames" },
	{ "list-processes", 0, NULL, option_flag, AT(processes), NULL,
	  "list each process, with its start and its exit" },
	{ 0 },
};

static int list(const struct query *query, const struct operands *inputs, bool of_samples)
{
	const char *option = of_samples ? "--samples" : "--list-processes";
	int style = outputs_style(&query->outputs);
	struct perf_listing listing = {
		.input = { .from = query->range.from,
			   .to = query->range.to,
			   .recording = &query->recording.choices },
		.filter = &query->filter,
		.limit = query->limit,
		.utc = query->utc,
		.style = style,
	};

	if (!of_samples && !filter_is_of_processes(&query->filter))
		return usage_error(&report_command,
				   "%s takes no filter but --pid, --comm, --from and --to", option);
	if (query->callers.text || query->no_inline)
		return usage_error(&report_command, "%s takes neither --callers nor --no-inline",
				   option);
	if (inputs->count != 1)
		return usage_error(&report_command, "%s needs one input, in perf.data form",
				   option);
	if (style < 0)
		return usage_error(&report_command, "%s writes one output: text, csv or json",
				   option);
	return listing_run(&listing, of_samples ? list_samples : list_processes, inputs->words[0],
			   query->outputs.paths.items[0]) < 0
		       ? EXIT_FAILURE
		       : EXIT_SUCCESS;
}

static bool writes_page(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->paths.count; i++)
		if (text_equal(outputs_format(outputs, outputs->paths.items[i])->name, "html"))
			return true;
	return false;
}

struct annotated {
	struct annotation annotation;
	enum grid_style style;
};

static int write_annotated(const void *content, FILE *out)
{
	const struct annotated *annotated = content;

	return annotation_write(&annotated->annotation, annotated->style, out);
}

static int annotate(const struct report *report, const struct profile *profile)
{
	const struct query *query = &report->query;
	struct annotation_options options = { pattern_regex(&report->source),
					      report->source_folder
						      ?: query->recording.choices.root,
					      query->limit };
	struct annotated annotated = { .style = outputs_style(&query->outputs) };
	/* It holds the text of files that others may not be allowed to read. */
	int r = annotation_build(&annotated.annotation, profile, &options)
			?: output_write(query->outputs.paths.items[0], true, write_annotated,
					&annotated);

	annotation_release(&annotated.annotation);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int add_up(struct report *report, const struct operands *inputs)
{
	struct query *query = &report->query;
	struct sources sources = query_sources(query, inputs->words, inputs->count);
	CLEANUP(profile_freep) struct profile *profile = NULL;
	CLEANUP(profile_freep) struct profile *both_times = NULL;

	if (!inputs->count && !query->from)
		sources.range = query_recent(query);
	query->recording.choices.with_times = outputs_need_times(&query->outputs);
	sources.step = report->step;
	sources.has_timeline = writes_page(&query->outputs);
	sources.both_times = &both_times;
	if (sources_load(&sources, &profile, &query->outputs.is_private) < 0)
		return EXIT_FAILURE;
	if (report->source.text)
		return annotate(report, profile);
	query->view.profile = profile;
	query->view.both_times = both_times;
	query->view.rows.sliced = report->step;
	if (report->step && !query->by)
		query->view.rows.by = BY_SERVICE;
	return query_write(query);
}

static int check_usage(const struct report *report)
{
	bool has_source = report->source.text;

	if (report->samples + report->processes + has_source + (report->step || report->query.by) >
	    1)
		return usage_error(&report_command,
				   "give only one of --samples, --list-processes, --source "
				   "and a table's --by or --step");
	if (has_source && outputs_style(&report->query.outputs) < 0)
		return usage_error(&report_command,
				   "--source writes one output: text, csv or json");
	if (report->source_folder && !has_source)
		return usage_error(&report_command, "--source-dir needs --source");
	return -1;
}

static void report_release(struct report *report)
{
	pattern_release(&report->source);
	query_release(&report->query);
}

static int run(UNUSED int argc, char **argv)
{
	CLEANUP(report_release) struct report report = { 0 };
	struct query *query = &report.query;
	const struct option_group groups[] = {
		{ "Which samples", query_range_options, query },
		{ NULL, query_filter_options, query },
		{ NULL, time_options, &query->time },
		{ "Tables", query_table_options, query },
		{ NULL, table_options, &report },
		{ "perf.data", recording_options, &query->recording.choices },
		{ NULL, listing_options, &report },
		{ "Names", naming_options, &query->recording.choices.naming },
		{ "Output", output_options, &query->outputs },
		{ 0 },
	};
	struct operands inputs;
	int status =
		recording_parse_options(&query->recording, &report_command, groups, argv, &inputs);

	if (status < 0)
		status = query_prepare(query, &report_command, &inputs);
	if (status < 0)
		status = check_usage(&report);
	if (status < 0 && (report.samples || report.processes))
		return list(query, &inputs, report.samples);
	if (status < 0 && !inputs.count)
		status = query_check_daemon_folder(query);
	return status < 0 ? add_up(&report, &inputs) : status;
}

const struct command report_command = {
	.name = "report",
	.operands = "[FILE|FOLDER|-]...",
	.summary = "Show profiles, or the daemon's last 15 minutes, as a table or a flame graph",
	.run = run,
};
