#include "daemon/service.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/live/host.h"
#include "daemon/control.h"
#include "daemon/stats_file.h"

struct service {
	const struct service_options *options;
	struct sampling *sampling;
	struct daemon *daemon;
	struct control *control;
	struct stats_file stats;
};

static void on_window_ended(void *context, bool was_last)
{
	struct service *service = context;
	struct sampling *sampling = service->sampling;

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

static int on_reload_signal(UNUSED sd_event_source *source,
			    UNUSED const struct signalfd_siginfo *signal, void *context)
{
	struct service *service = context;

	if (!service->daemon || service->sampling->stopping)
		return 0;
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / MICROSECOND);

	bool done = service->options->reload(service->options->context, service->daemon);

	log_line(done ? LEVEL_INFO : LEVEL_ERROR, NULL, 0,
		 done ? "reloaded the configuration" : "the earlier configuration stays in force");
	sd_notify(false, "READY=1");
	return 0;
}

/* Profiles matter more than a socket that nobody asked for. */
static bool open_control(struct service *service)
{
	const char *path = service->options->socket;
	int r = control_open(service->sampling->loop, path, service->daemon, &service->control);
	bool fatal = r < 0 && !text_equal(path, DEFAULT_CONTROL_SOCKET);

	if (r < 0)
		log_line(
			fatal ? LEVEL_ERROR : LEVEL_WARNING, NULL, r,
			"cannot listen at %s: %m; for 'pilotlight snapshot', give another --socket",
			path);
	return !fatal;
}

/* A service manager must not be told that all is well by a daemon that collects nothing. */
static bool report_ready(const struct service *service)
{
	if (!getenv("NOTIFY_SOCKET"))
		return true;
	if (!service->options->try_out(&service->sampling->sampler))
		return false;
	sd_event_set_watchdog(service->sampling->loop, true);
	sd_notify(false, "READY=1");
	return true;
}

static bool serve(struct service *service)
{
	struct sampling *sampling = service->sampling;
	struct daemon_options daemon = service->options->daemon;

	daemon.window_ended = on_window_ended;
	daemon.context = sampling->context = service;
	sampling->stop = stop;
	if (sampling_on_signal(sampling, SIGHUP, on_reload_signal, service) < 0 ||
	    sampling_on_signal(sampling, SIGUSR1, on_snapshot_signal, service) < 0 ||
	    daemon_start(sampling->loop, &daemon, &service->daemon) < 0 || !open_control(service))
		return false;
	host_warn(&daemon.session.sampler);
	if (!report_ready(service))
		return false;
	log_info("profiling at %" PRIu64 " Hz, into %s", sampling->sampler.frequency,
		 daemon.folder);
	return sampling_run(sampling);
}

int service_run(const struct service_options *options)
{
	struct service service = { options, options->sampling };
	bool failed = !serve(&service);

	control_free(service.control);
	daemon_free(TAKE(service.daemon));
	stats_file_release(&service.stats);
	return sampling_status(service.sampling, failed); /* signals are handled meanwhile */
}
