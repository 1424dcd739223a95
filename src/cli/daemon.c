#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/daemon.h"
#include "cli/label_options.h"
#include "cli/network_options.h"
#include "cli/sampling.h"
#include "daemon/control.h"
#include "daemon/service.h"
#include "library/trial.h"
#include "options/config.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define MAX_GROUPS 12

/* One reading of the configuration. It must not move. */
struct settings {
	struct option_group groups[MAX_GROUPS];
	struct config config;
	bool check_only;
	bool print_only;

	struct sampling sampling;
	struct daemon_options options;
	uint64_t snapshot_window;
	string_list labels;
	string_list service_rules;
	const char *socket;
	struct network_settings network;
};

struct configuration {
	struct config arguments;
	struct settings first;	   /* which is in force, but for the options that reload */
	struct settings *reloaded; /* or NULL */
};

#define AT(member) offsetof(struct settings, member)

static const char *option_percent(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || strcmp(end, *end ? "%" : "") != 0 || !(percent > 0 && percent <= 100))
		return "a percentage above 0 and up to 100, such as 0.5";
	*(double *)field = percent;
	return NULL;
}

static const struct cli_option daemon_options[] = {
	{ "output-dir", 0, "DIR", option_string, AT(options.folder), DEFAULT_DAEMON_FOLDER,
	  "where windows and snapshots go" },
	{ "interval", 0, "DURATION", option_duration, AT(options.interval), "10s",
	  "the length of a window", OPTION_RELOADS },
	{ "snapshot-window", 0, "DURATION", option_duration, AT(snapshot_window), "60s",
	  "how far back a snapshot reaches" },
	{ "retain-size", 0, "SIZE", option_size, AT(options.retention.size), "2G",
	  "merge, then delete, old files to keep to this", OPTION_RELOADS },
	{ "retain-time", 0, "DURATION", option_duration, AT(options.retention.time), "7d",
	  "delete files older than this", OPTION_RELOADS },
	{ "keep-free", 0, "SIZE", option_size, AT(options.retention.keep_free), "1G",
	  "delete all but 64M to leave this much disk", OPTION_RELOADS },
	{ "label", 0, "KEY=VALUE", option_label, AT(labels), NULL, "put this on every sample",
	  OPTION_RELOADS | OPTION_LIST },
	{ "service-rule", 0, "CGROUP-GLOB=NAME", option_service_rule, AT(service_rules), NULL,
	  "name the service that runs in such cgroups", OPTION_RELOADS | OPTION_LIST },
	{ "pause-file", 0, "FILE", option_string, AT(options.pause_file), "/etc/pilotlight/paused",
	  "take no samples while this exists", OPTION_RELOADS },
	{ "socket", 0, "PATH", option_string, AT(socket), DEFAULT_CONTROL_SOCKET,
	  "for 'pilotlight snapshot'" },
	{ "frequency", 'F', "HZ", option_count, AT(sampling.sampler.frequency), "19",
	  "samples a second on each CPU" },
	{ "max-cpu", 0, "PERCENT", option_percent, AT(options.max_cpu), "1",
	  "lower the frequency to use at most this much of the host; with -F, only if given" },
	{ 0 },
};

static const struct cli_option config_options[] = {
	{ "config", 'c', "FILE", option_ignored, 0, NULL, "in place of " DEFAULT_CONFIG_FILE,
	  OPTION_NO_KEY },
	{ "check-config", 0, NULL, option_flag, AT(check_only), NULL,
	  "only say whether the configuration is valid", OPTION_NO_KEY },
	{ "print-config", 0, NULL, option_flag, AT(print_only), NULL,
	  "only print each value, and where it came from", OPTION_NO_KEY },
	{ 0 },
};

static void settings_init(struct settings *settings)
{
	struct sampling *sampling = &settings->sampling;
	const struct option_group groups[MAX_GROUPS] = {
		{ "Options", daemon_options, settings },
		{ NULL, sampling_options, sampling },
		{ "Scope (COMMAND, or else everything)", scope_options, sampling },
		{ "Names", symbols_options, &sampling->naming },
		{ NULL, naming_options, &sampling->naming },
		{ "Uploads", upload_option_table, &settings->network },
		{ "HTTP", listen_option_table, &settings->network },
		{ "Host", host_options, sampling },
		{ "Configuration (every option above is also a key)", config_options, settings },
		{ 0 },
	};

	*settings = (struct settings){ 0 };
	memcpy(settings->groups, groups, sizeof(groups));
}

static void settings_release(struct settings *settings)
{
	sampling_release(&settings->sampling);
	free(settings->labels.items);
	free(settings->service_rules.items);
	network_settings_release(&settings->network);
	config_release(&settings->config);
}

static void settings_free(struct settings *settings)
{
	if (settings)
		settings_release(settings);
	free(settings);
}

DEFINE_CLEANUP(struct settings *, settings_free)

char *daemon_configured_folder(void)
{
	CLEANUP(settings_release) struct settings settings;

	settings_init(&settings);

	int r = config_load(&daemon_command, settings.groups, &(struct config){ 0 },
			    &settings.config);

	log_to_standard_error(false); /* `verbose` there is meant for the daemon */
	if (r < 0)
		log_warning(0, "without the daemon's configuration, its folder is taken to "
			       "be " DEFAULT_DAEMON_FOLDER);
	return strdup(r < 0 ? DEFAULT_DAEMON_FOLDER : settings.options.folder);
}

/* Finds all that is wrong on any host, for any user. Returns -1, or an exit status. */
static int settings_load(struct settings *settings, const struct config *arguments)
{
	if (config_load(&daemon_command, settings->groups, arguments, &settings->config) < 0)
		return EXIT_USAGE;
	if (settings->options.interval < SHORTEST_INTERVAL)
		return usage_error(&daemon_command, "--interval must be at least 100ms");

	int status =
		network_settings_complete(&settings->network, &daemon_command, &settings->config,
					  &settings->options, &settings->labels);

	return status >= 0 ? status : sampling_check_options(&settings->sampling, &daemon_command);
}

static struct daemon_options options_of(const struct settings *settings)
{
	struct daemon_options options = settings->options;

	options.session = sampling_session_options(&settings->sampling);
	options.upload = settings->network.upload;
	options.listen = settings->network.listen;
	if (config_is_set(&settings->config, "frequency") &&
	    !config_is_set(&settings->config, "max-cpu"))
		options.max_cpu = 0;
	options.session.budgets_waits = true;
	options.session.history = settings->snapshot_window;
	options.session.labels = (struct label_options){
		settings->labels.items,
		settings->labels.count,
		settings->service_rules.items,
		settings->service_rules.count,
	};
	return options;
}

static bool load_again(struct configuration *configuration, struct daemon *daemon)
{
	CLEANUP(settings_freep) struct settings *settings = malloc(sizeof(*settings));

	if (!settings)
		return false;
	settings_init(settings);
	if (settings_load(settings, &configuration->arguments) >= 0 ||
	    network_settings_check_files(&settings->network) < 0)
		return false;
	for_each_option(group, option, settings->groups)
		if (!(option->traits & OPTION_RELOADS) &&
		    config_differs(&configuration->first.config, &settings->config, option))
			log_line(LEVEL_WARNING, NULL, 0, "%s has changed, and needs a restart",
				 option->name);

	struct daemon_options options = options_of(settings);

	daemon_reconfigure(daemon, &options);
	settings_free(configuration->reloaded);
	configuration->reloaded = TAKE(settings);
	return true;
}

static bool reload(void *context, struct daemon *daemon)
{
	struct configuration *configuration = context;
	bool done = load_again(configuration, daemon);
	const struct settings *latest = configuration->reloaded ?: &configuration->first;

	log_to_standard_error(config_value(&latest->config, "verbose"));
	return done;
}

static bool try_out(const struct sampler_options *sampler)
{
	struct trial trial;
	const char *problem = trial_run(sampler, &trial);

	if (problem)
		(void)log_error(0, "%s", problem);
	else if (!trial.complete)
		log_warning(0, "no trial sample had a whole stack; see 'pilotlight check'");
	return !problem;
}

static int serve(struct configuration *configuration)
{
	struct settings *settings = &configuration->first;
	struct service_options options = {
		&settings->sampling, options_of(settings), settings->socket, try_out, reload,
		configuration
	};

	if (network_settings_check_files(&settings->network) < 0)
		return sampling_status(&settings->sampling, true);
	return service_run(&options);
}

/* Returns -1 if the daemon is to run, or else an exit status. */
static int prepare(struct configuration *configuration, char **argv)
{
	struct settings *settings = &configuration->first;
	struct operands operands;
	int status = config_from_arguments(&daemon_command, settings->groups, argv,
					   &configuration->arguments, &operands);

	if (status < 0)
		status = settings_load(settings, &configuration->arguments);
	if (status < 0)
		status = sampling_check_operands(&settings->sampling, &daemon_command, &operands);
	if (status >= 0)
		return status;
	if (settings->print_only)
		config_print(&settings->config, settings->groups, stdout);
	else if (settings->check_only)
		puts("the configuration is valid");
	else
		return sampling_prepare(&settings->sampling, &daemon_command, &operands);
	return EXIT_SUCCESS;
}

static int run(UNUSED int argc, char **argv)
{
	struct configuration configuration = { 0 };

	settings_init(&configuration.first);

	int status = prepare(&configuration, argv);

	if (status < 0)
		status = serve(&configuration);
	settings_free(configuration.reloaded);
	settings_release(&configuration.first);
	config_release(&configuration.arguments);
	return status;
}

const struct command daemon_command = {
	"daemon",
	"[-- COMMAND...]",
	"Profile continuously, into a folder of windows",
	run,
};
