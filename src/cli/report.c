#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/query.h"
#include "collect/perfdata/listing.h"

#define DEFAULT_SPAN (15 * MINUTE)

static const struct cli_option step_options[] = {
	{ "step", 0, "DURATION", option_duration, 0, NULL,
	  "rows for each such stretch of time; by service, unless --by says" },
	{ 0 },
};

struct listings {
	bool samples;
	bool processes;
};

static const struct cli_option listing_options[] = {
	{ "samples", 0, NULL, option_flag, offsetof(struct listings, samples), NULL,
	  "list each sample, with its time and its frames" },
	{ "list-processes", 0, NULL, option_flag, offsetof(struct listings, processes), NULL,
	  "list each process, with its start and its exit" },
	{ 0 },
};

static int style_of(const struct outputs *outputs)
{
	static const char *const names[] = {
		[GRID_TEXT] = "text", [GRID_CSV] = "csv", [GRID_JSON] = "json"
	};

	for (size_t i = 0; outputs->paths.count == 1 && i < ARRAY_SIZE(names); i++)
		if (text_equal(outputs_format(outputs, outputs->paths.items[0])->name, names[i]))
			return (int)i;
	return -EINVAL;
}

static int list(const struct query *query, const struct operands *inputs, bool of_samples)
{
	const char *option = of_samples ? "--samples" : "--list-processes";
	int style = style_of(&query->outputs);
	struct perf_listing listing = {
		.input = { .from = query->range.from,
			   .to = query->range.to,
			   .recording = &query->recording },
		.filter = &query->filter,
		.limit = query->limit,
		.utc = query->utc,
		.style = style,
	};

	if (!of_samples && !filter_is_of_processes(&query->filter))
		return usage_error(&report_command,
				   "%s takes no filter but --pid, --comm, --from and --to", option);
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

static int report(struct query *query, const struct operands *inputs, uint64_t step)
{
	struct sources sources = query_sources(query, inputs->words, inputs->count);
	CLEANUP(profile_freep) struct profile *profile = NULL;

	if (!inputs->count && !query->from) {
		uint64_t end = MIN(sources.range.to, query->calendar.now);

		sources.range = (struct range){ end - MIN(end, DEFAULT_SPAN), end };
	}
	sources.step = step;
	sources.has_timeline = writes_page(&query->outputs);
	if (sources_load(&sources, &profile, &query->outputs.is_private) < 0)
		return EXIT_FAILURE;
	query->view.profile = profile;
	query->view.rows.sliced = step;
	if (step && !query->by)
		query->view.rows.by = BY_SERVICE;
	return query_write(query) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	CLEANUP(query_release) struct query query = { 0 };
	struct listings listings = { 0 };
	uint64_t step = 0;
	const struct option_group groups[] = {
		{ "Which samples", query_filter_options, &query },
		{ "Tables", query_table_options, &query },
		{ NULL, step_options, &step },
		{ "perf.data", recording_options, &query.recording },
		{ NULL, listing_options, &listings },
		{ "Names", naming_options, &query.recording.naming },
		{ "Output", output_options, &query.outputs },
		{ 0 },
	};
	struct operands inputs;
	int status = options_parse(&report_command, groups, argc, argv, &inputs);

	if (status < 0)
		status = query_prepare(&query, &report_command, &inputs);
	if (status < 0 && listings.samples + listings.processes + (step || query.by) > 1)
		return usage_error(&report_command, "give only one of --samples, --list-processes "
						    "and a table's --by or --step");
	if (status < 0 && (listings.samples || listings.processes))
		return list(&query, &inputs, listings.samples);
	if (status < 0 && !inputs.count)
		status = query_check_daemon_folder(&query);
	return status < 0 ? report(&query, &inputs, step) : status;
}

const struct command report_command = {
	.name = "report",
	.operands = "[FILE|FOLDER|-]...",
	.summary = "Show profiles, or the daemon's last 15 minutes, as a table or a flame graph",
	.run = run,
};
