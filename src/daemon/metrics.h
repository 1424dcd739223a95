/* The daemon's counters, for Prometheus and for --stats. docs/monitoring.md lists them. */
#pragma once

#include "collect/live/session.h"
#include "daemon/uploader.h"
#include "store/store.h"

struct metrics_subject {
	struct session *session;
	const struct store *store;
	const struct uploader *uploader; /* or NULL */
	bool paused;
	bool is_slowed; /* by --max-cpu */
};

void metrics_write_text(struct metrics_subject subject, FILE *out);
int metrics_write_json(struct metrics_subject subject, FILE *out);
