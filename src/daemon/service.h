/* The daemon as a process: its signals, its socket, its --stats, and what it tells systemd. */
#pragma once

#include "collect/live/sampling.h"
#include "daemon/daemon.h"

struct service_options {
	struct sampling *sampling;
	struct daemon_options daemon;
	const char *socket;

	/* Whether samples can really be taken. Logs why not. */
	bool (*try_out)(const struct sampler_options *sampler);
	/* Reads the configuration and, if it is valid, calls daemon_reconfigure(). Logs why not. */
	bool (*reload)(void *context, struct daemon *daemon);
	void *context;
};

/* Runs until it is stopped, and returns the status to exit with. */
int service_run(const struct service_options *options);
