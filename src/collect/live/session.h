/* Live profiling: the sampler joined to a pipeline, on an event loop. */
#pragma once

#include "collect/live/options.h"
#include "collect/live/wait_stats.h"
#include "collect/perfdata/capture.h"
#include "collect/tally/collect.h"

struct session_options {
	struct sampler_options sampler;
	struct stack_filter filter;
	struct naming naming;
	struct label_options labels;
	enum label_detail detail;
	struct capture_target capture;
	uint64_t history;   /* how far back a snapshot may reach; 0 if none will be taken */
	bool budgets_waits; /* see switches.h */
	bool stopped;	    /* take no sample before session_resume */
};

/* The state of the machinery, beside what became of the samples. */
struct session_stats {
	struct sample_stats samples;
	uint64_t lost_records;
	uint64_t period;

	uint64_t table_bytes; /* in the kernel */
	uint64_t table_bytes_peak;
	uint64_t table_memory_peak; /* of the arrays that hold them */
	uint64_t tables_loaded;
	uint64_t tables_compiled;
	uint64_t evictions;
	uint64_t eviction_rounds;
	uint64_t user_table_bytes;
	uint64_t user_table_bytes_peak;
	uint64_t user_table_budget;

	uint64_t modules;
	uint64_t images;
	uint64_t files_hashed;
	uint64_t files_parsed; /* for their names */
	uint64_t files_held;
	uint64_t processes;
	uint64_t processes_published;
	uint64_t process_evictions;
	uint64_t heap_bytes; /* in use, in the whole process */

	bool has_waits;
	struct wait_stats waits;
};

struct session;

/* Starts sampling. The options' strings are borrowed. Logs why it fails. */
int session_start(sd_event *loop, const struct session_options *options, struct session **ret);
/* Stops sampling. The next window then holds every sample that is left. */
void session_stop(struct session *session);
/* Samples again. What processes did in between is found out afresh. Logs why it fails. */
int session_resume(struct session *session);
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

/* Each sample keeps the weight that it was taken with. Logs why it fails. */
int session_set_period(struct session *session, uint64_t period);
/* The CPU time that sampling has taken, in the kernel and here, but for what the workers compile.
 */
uint64_t session_cost(const struct session *session);

/* Changes the labels of samples from now on. The strings are borrowed. */
void session_set_labels(struct session *session, const struct label_options *labels);

/* Takes a profile that ends now. `done` is called from the loop, and must not free the session. */
int session_collect(struct session *session, const struct collection_request *request);
/* Returns the time, and sees to it that a later snapshot can begin exactly there. */
uint64_t session_mark(struct session *session);
/* Lets snapshots reach back to `time` as well as through the history. NEVER undoes it. */
void session_keep_since(struct session *session, uint64_t time);

/* These do nothing without a capture; see capture.h. Flush it a few times a second. */
int session_flush_capture(struct session *session);
int session_finish_capture(struct session *session);

/* Whether any process of the scope's pids, or descended from them, is still running. */
bool session_has_pids(const struct session *session);
void session_get_stats(const struct session *session, struct session_stats *ret);
/* Visits each module whose table is in the kernel, or has been evicted from it. */
void session_visit_tables(const struct session *session,
			  void (*visit)(void *context, const char *path, bool loaded,
					bool was_evicted),
			  void *context);
