/*
 * A configuration file, through the options' own parsers. Nothing is done with the values. What
 * --print-config makes of plain text must give the same settings again.
 */
#include "cli/commands.h"
#include "cli/label_options.h"
#include "cli/sampling.h"
#include "fuzz.h"
#include "options/config.h"

struct settings {
	struct option_group groups[6];
	struct config config;
	struct sampling sampling;
	uint64_t interval;
	string_list lists;
};

#define AT(member) offsetof(struct settings, member)

/* One for each parser that only the daemon's own table has. */
static const struct cli_option own_options[] = {
	{ "interval", 0, "DURATION", option_duration, AT(interval), "10s", "" },
	{ "frequency", 0, "HZ", option_count, AT(sampling.sampler.frequency), "19", "" },
	{ "label", 0, "KEY=VALUE", option_label, AT(lists), NULL, "", OPTION_LIST },
	{ "service-rule", 0, "GLOB=NAME", option_service_rule, AT(lists), NULL, "", OPTION_LIST },
	{ 0 },
};

static void settings_release(struct settings *settings)
{
	sampling_release(&settings->sampling);
	free(settings->lists.items);
	config_release(&settings->config);
}

static int settings_load(struct settings *settings, const void *text, size_t size)
{
	static const struct cli_option config_option = { "config" };
	CLEANUP(closep) int fd = fuzz_file(text, size);
	char path[32];
	struct config arguments = { { &(struct setting){ &config_option, path }, 1 } };

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	*settings = (struct settings){ {
		{ NULL, own_options, settings },
		{ NULL, sampling_options, &settings->sampling },
		{ NULL, scope_options, &settings->sampling },
		{ NULL, naming_options, &settings->sampling.naming },
		{ NULL, symbols_options, &settings->sampling.naming },
	} };
	return config_load(&daemon_command, settings->groups, &arguments, &settings->config);
}

/* Printing cleans other characters, and hides what comes before the @ of a URL. */
static bool is_plain(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((data[i] < ' ' && data[i] != '\n') || data[i] > '~' || data[i] == '@')
			return false;
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(settings_release) struct settings first = { 0 };
	CLEANUP(settings_release) struct settings again = { 0 };
	CLEANUP(freep) char *printed = NULL;
	size_t printed_size = 0;

	if (settings_load(&first, data, size) < 0)
		return 0;

	FILE *out = open_memstream(&printed, &printed_size);

	config_print(&first.config, first.groups, out);
	REQUIRE(fclose(out) == 0);
	if (!is_plain(data, size))
		return 0;
	REQUIRE(settings_load(&again, printed, printed_size) == 0);
	for_each_option(group, option, first.groups)
		REQUIRE(!config_differs(&first.config, &again.config, option));
	return 0;
}
