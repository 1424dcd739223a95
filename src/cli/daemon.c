#include "daemon/daemon.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/daemon.h"
#include "cli/label_options.h"
#include "cli/network_options.h"
#include "cli/sampling.h"
#include "collect/live/host.h"
#include "daemon/control.h"
#include "daemon/stats_file.h"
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

struct service {
	struct config arguments;
	struct settings first;	   /* which is in force, but for the options that reload */
	struct settings *reloaded; /* or NULL */
	struct daemon *daemon;
	struct control *control;
	struct stats_file stats;
};

#define AT(member) offsetof(struct settings, member)

static const struct cli_option daemon_options[] = {
	{ "output-dir", 0, "DIR", option_string, AT(options.folder), DEFAULT_DAEMON_FOLDER,
	  "where windows and snapshots go" },
	{ "interval", 0, "DURATION", option_duration, AT(options.interval), "10s",
	  "the length of a window", OPTION_RELOADS },
	{ "snapshot-window", 0, "DURATION", option_duration, AT(snapshot_window), "60s",
	  "how far back a snapshot reaches" },
	{ "retain-size", 0, "SIZE", option_size, AT(options.retention.size), "2G",
	  "delete the oldest files above this total", OPTION_RELOADS },
	{ "retain-time", 0, "DURATION", option_duration, AT(options.retention.time), "7d",
	  "delete files older than this", OPTION_RELOADS },
	{ "keep-free", 0, "SIZE", option_size, AT(options.retention.keep_free), "1G",
	  "delete the oldest files to leave this much disk", OPTION_RELOADS },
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

	int status = network_settings_complete(&settings->network, &daemon_command,
					       &settings->options, &settings->labels);

	return status >= 0 ? status : sampling_check_options(&settings->sampling, &daemon_command);
}

static struct daemon_options options_of(const struct settings *settings)
{
	struct daemon_options options = settings->options;

	options.session = sampling_session_options(&settings->sampling);
	options.upload = settings->network.upload;
	options.listen = settings->network.listen;
	options.session.history = settings->snapshot_window;
	options.session.labels = (struct label_options){
		settings->labels.items,
		settings->labels.count,
		settings->service_rules.items,
		settings->service_rules.count,
	};
	return options;
}

static void on_window_ended(void *context, bool was_last)
{
	struct service *service = context;
	struct sampling *sampling = &service->first.sampling;

	stats_file_update(&service->stats, sampling->loop, sampling->stats, service->daemon);
	sampling->finished = was_last;
}

static void stop(void *context)
{
	sd_notify(false, "STOPPING=1");
	daemon_stop(((struct service *)context)->daemon);
}

static int on_snapshot_signal(UNUSED sd_event_source *source,
			      UNUSED const struct signalfd_siginfo *signal, void *context)
{
	struct service *service = context;

	if (service->daemon)
		daemon_snapshot(service->daemon, NULL);
	return 0;
}

static bool reload(struct service *service)
{
	CLEANUP(settings_freep) struct settings *settings = malloc(sizeof(*settings));

	if (!settings)
		return false;
	settings_init(settings);
	if (settings_load(settings, &service->arguments) >= 0 ||
	    network_settings_check_files(&settings->network) < 0)
		return false;
	for_each_option(group, option, settings->groups)
		if (!(option->traits & OPTION_RELOADS) &&
		    config_differs(&service->first.config, &settings->config, option))
			log_line(LEVEL_WARNING, NULL, 0, "%s has changed, and needs a restart",
				 option->name);

	struct daemon_options options = options_of(settings);

	daemon_reconfigure(service->daemon, &options);
	settings_free(service->reloaded);
	service->reloaded = TAKE(settings);
	return true;
}

static int on_reload_signal(UNUSED sd_event_source *source,
			    UNUSED const struct signalfd_siginfo *signal, void *context)
{
	struct service *service = context;

	if (!service->daemon || service->first.sampling.stopping)
		return 0;
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / MICROSECOND);

	bool done = reload(service);
	const struct settings *latest = service->reloaded ? service->reloaded : &service->first;

	log_to_standard_error(config_value(&latest->config, "verbose"));
	log_line(done ? LEVEL_INFO : LEVEL_ERROR, NULL, 0,
		 done ? "reloaded the configuration" : "the earlier configuration stays in force");
	sd_notify(false, "READY=1");
	return 0;
}

/* Profiles matter more than a socket that nobody asked for. */
static bool open_control(struct service *service)
{
	const char *path = service->first.socket;
	int r = control_open(service->first.sampling.loop, path, service->daemon,
			     &service->control);
	bool fatal = r < 0 && strcmp(path, DEFAULT_CONTROL_SOCKET) != 0;

	if (r < 0)
		log_line(
			fatal ? LEVEL_ERROR : LEVEL_WARNING, NULL, r,
			"cannot listen at %s: %m; for 'pilotlight snapshot', give another --socket",
			path);
	return !fatal;
}

/* A service manager must not be told that all is well by a daemon that collects nothing. */
static bool report_ready(const struct sampling *sampling)
{
	struct trial trial;

	if (!getenv("NOTIFY_SOCKET"))
		return true;

	const char *problem = trial_run(&sampling->sampler, &trial);

	if (problem) {
		(void)log_error(0, "%s", problem);
		return false;
	}
	if (!trial.complete)
		log_warning(0, "no trial sample had a whole stack; see 'pilotlight check'");
	sd_event_set_watchdog(sampling->loop, true);
	sd_notify(false, "READY=1");
	return true;
}

static bool serve(struct service *service)
{
	struct sampling *sampling = &service->first.sampling;
	struct daemon_options options = options_of(&service->first);

	options.window_ended = on_window_ended;
	options.context = sampling->context = service;
	sampling->stop = stop;
	if (network_settings_check_files(&service->first.network) < 0 ||
	    sampling_on_signal(sampling, SIGHUP, on_reload_signal, service) < 0 ||
	    sampling_on_signal(sampling, SIGUSR1, on_snapshot_signal, service) < 0 ||
	    daemon_start(sampling->loop, &options, &service->daemon) < 0 || !open_control(service))
		return false;
	host_warn(&options.session.sampler);
	if (!report_ready(sampling))
		return false;
	log_info("profiling at %" PRIu64 " Hz, into %s", sampling->sampler.frequency,
		 options.folder);
	return sampling_run(sampling);
}

/* Returns -1 if the daemon is to run, or else an exit status. */
static int prepare(struct service *service, char **argv)
{
	struct settings *settings = &service->first;
	struct operands operands;
	int status = config_from_arguments(&daemon_command, settings->groups, argv,
					   &service->arguments, &operands);

	if (status < 0)
		status = settings_load(settings, &service->arguments);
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
	struct service service = { 0 };

	settings_init(&service.first);

	int status = prepare(&service, argv);

	if (status < 0) {
		bool failed = !serve(&service);

		control_free(service.control);
		daemon_free(TAKE(service.daemon));
		stats_file_release(&service.stats);
		status = sampling_status(&service.first.sampling, failed);
	}
	settings_free(service.reloaded);
	settings_release(&service.first);
	config_release(&service.arguments);
	return status;
}

const struct command daemon_command = {
	"daemon",
	"[-- COMMAND...]",
	"Profile continuously, into a folder of windows",
	run,
};
