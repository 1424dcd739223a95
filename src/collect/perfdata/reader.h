/*
 * Reads perf.data, from a file or a pipe, as events in order of time. Each sample has the names of
 * its thread and process, and each mapping its build ID if the recording has one. Memory is
 * bounded, whatever the recording's size. Logs what is wrong, under the recording's name.
 */
#pragma once

#include "collect/event/order.h"
#include "collect/perfdata/bpf_functions.h"
#include "collect/perfdata/choice.h"
#include "collect/perfdata/kernel_modules.h"
#include "collect/perfdata/records.h"
#include "collect/perfdata/threads.h"
#include "collect/perfdata/user_chains.h"

/* All of it is borrowed. */
struct perf_source {
	const char *name;
	int fd; /* or -1, if `head` is everything */
	const struct buffer
		*head;	     /* what has been read from it: at least 16 bytes, if it has them */
	const char *counter; /* whose samples are wanted; NULL for the first that has any */
};

struct perf_reader {
	/* These are for callers to read. The first three are complete once a sample has come. */
	struct perf_header header;
	struct counter_choice shown;
	struct kernel_modules kernel_modules;
	struct bpf_functions bpf_functions; /* as of the last event given out */
	uint64_t earliest;		    /* of the times read so far; 0 if there are none */
	uint64_t latest;
	uint64_t modified; /* wall time, if it is read from a file; or 0 */

	struct perf_source source;
	uint64_t written; /* that, or else when it was opened */
	int spool;
	struct perf_records records;
	bool is_unfinished;
	bool lacks_features;
	bool at_end;

	struct event_order order;
	uint64_t time;	     /* of the last event given out */
	uint64_t last_round; /* `latest`, when the last round ended */
	uint64_t settled;    /* no event before this is still to be read */
	bool has_samples;
	struct event *waiting; /* the next event, which may lack its user frames */
	struct user_chains user_chains;
	struct thread_names names;
	uint64_t lost_records;
	uint64_t lost_samples;
};

/* Whether these first bytes are those of perf.data, even of a kind that cannot be read. */
bool perf_recognise(const uint8_t *head, size_t size);

int perf_reader_open(const struct perf_source *source, struct perf_reader **ret);
void perf_reader_free(struct perf_reader *reader);
DEFINE_CLEANUP(struct perf_reader *, perf_reader_free)

/*
 * Returns 1 and an event, which the caller frees, or 0 at the end. A recording that is cut short
 * or damaged ends there, with a warning. After -EAGAIN, wait until the descriptor is readable.
 */
int perf_reader_next(struct perf_reader *reader, struct event **ret);

/*
 * What to add to an event's time to get wall time. Ask once an event with a time has come. Unless
 * header.has_wall_clock, it is an estimate, from when the recording was written.
 */
uint64_t perf_reader_wall_offset(const struct perf_reader *reader);
