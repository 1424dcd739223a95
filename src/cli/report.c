#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/listing.h"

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
		return (listings.samples ? list_samples : list_processes)(&query, &inputs);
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
