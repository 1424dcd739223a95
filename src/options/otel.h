/* The OTEL_* variables, by which every OpenTelemetry exporter is set up. An empty one is unset. */
#pragma once

#include "base/array.h"
#include "base/net_messages.h"

/* What the options have decided, beyond what the target shows. */
struct otel_overrides {
	bool has_timeout;
	bool names_services;
	const char *const *labels; /* KEY=VALUE */
	size_t label_count;
};

/* The texts that the target has been given. A zeroed one is empty. */
struct otel_environment {
	ARRAY(char *) texts;
	const char *url_variable; /* that gave the URL; or NULL */
};

/*
 * If the target's protocol is OTLP, fills in what the options have left open. Logs why it fails,
 * and never a header's value.
 */
int otel_complete(struct upload_target *target, const struct otel_overrides *overrides,
		  struct otel_environment *environment);
void otel_environment_release(struct otel_environment *environment);
