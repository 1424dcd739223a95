#include "daemon/daemon.h"

#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/label_options.h"
#include "cli/sampling.h"
#include "sampler/host.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)

struct service {
	struct sampling sampling;
	struct daemon_options options;
	uint64_t snapshot_window;
	string_list labels;
	string_list service_rules;
	struct daemon *daemon;
};

#define AT(member) offsetof(struct service, member)

static const struct cli_option daemon_options[] = {
	{ "output-dir", 0, "DIR", option_string, AT(options.folder), "/var/lib/pilotlight",
	  "where windows and snapshots go" },
	{ "interval", 0, "DURATION", option_duration, AT(options.interval), "10s",
	  "the length of a window" },
	{ "snapshot-window", 0, "DURATION", option_duration, AT(snapshot_window), "60s",
	  "how far back a snapshot, on SIGUSR1, reaches" },
	{ "retain-size", 0, "SIZE", option_size, AT(options.retention.size), "2G",
	  "delete the oldest files above this total" },
	{ "retain-time", 0, "DURATION", option_duration, AT(options.retention.time), "7d",
	  "delete files older than this" },
	{ "keep-free", 0, "SIZE", option_size, AT(options.retention.keep_free), "1G",
	  "delete the oldest files to leave this much disk" },
	{ "label", 0, "KEY=VALUE", option_label, AT(labels), NULL, "put this on every sample" },
	{ "service-rule", 0, "CGROUP-GLOB=NAME", option_service_rule, AT(service_rules), NULL,
	  "name the service that runs in such cgroups" },
	{ "frequency", 'F', "HZ", option_count, AT(sampling.sampler.frequency), "19",
	  "samples a second on each CPU" },
	{ 0 },
};

static void on_window_ended(void *context, const struct session *session, bool was_last)
{
	struct service *service = context;

	(void)sampling_write_stats(&service->sampling, session);
	service->sampling.finished = was_last;
}

static void stop(void *context)
{
	daemon_stop(((struct service *)context)->daemon);
}

static int on_snapshot_signal(UNUSED sd_event_source *source,
			      UNUSED const struct signalfd_siginfo *signal, void *context)
{
	struct service *service = context;

	if (!service->sampling.stopping)
		daemon_snapshot(service->daemon);
	return 0;
}

static bool serve(struct service *service)
{
	struct sampling *sampling = &service->sampling;
	struct daemon_options *options = &service->options;

	options->session = sampling_session_options(sampling);
	options->session.history = service->snapshot_window;
	options->session.labels =
		(struct label_options){ service->labels.items, service->labels.count,
					service->service_rules.items,
					service->service_rules.count };
	options->window_ended = on_window_ended;
	options->context = sampling->context = service;
	sampling->stop = stop;
	signal(SIGHUP, SIG_IGN);
	if (sampling_on_signal(sampling, SIGUSR1, on_snapshot_signal, service) < 0 ||
	    daemon_start(sampling->loop, options, &service->daemon) < 0)
		return false;
	host_warn(&options->session.sampler);
	log_info("profiling at %" PRIu64 " Hz, into %s", sampling->sampler.frequency,
		 options->folder);
	return sampling_run(sampling);
}

static int run(int argc, char **argv)
{
	struct service service = { 0 };
	const struct option_group groups[] = {
		{ "Options", daemon_options, &service },
		{ NULL, sampling_options, &service.sampling },
		{ "Scope (COMMAND, or else everything)", scope_options, &service.sampling },
		{ "Host", host_options, &service.sampling },
		{ 0 },
	};
	struct operands operands;
	int status = options_parse(&daemon_command, groups, argc, argv, &operands);

	if (status < 0 && service.options.interval < SHORTEST_INTERVAL)
		status = usage_error(&daemon_command, "--interval must be at least 100ms");
	if (status < 0)
		status = sampling_prepare(&service.sampling, &daemon_command, &operands);
	if (status < 0) {
		bool failed = !serve(&service);

		daemon_free(service.daemon);
		status = sampling_status(&service.sampling, failed);
	}
	sampling_release(&service.sampling);
	free(service.labels.items);
	free(service.service_rules.items);
	return status;
}

const struct command daemon_command = {
	"daemon",
	"[-- COMMAND...]",
	"Profile continuously, into a folder of windows",
	run,
};
