/* The one type that every source produces, and everything after it consumes. */
#pragma once

#include "binary/unwind/stack_copy.h"
#include "bpf/waits.h"
#include "host/file/mmap.h"

#define UNKNOWN_CPU UINT32_MAX

enum event_type {
	EVENT_SAMPLE,
	EVENT_MMAP, /* of executable memory; nothing reports an unmapping */
	EVENT_FORK, /* of a process, or of a thread if pid != tid */
	EVENT_EXEC,
	EVENT_RENAME,	/* of one thread */
	EVENT_EXIT,	/* of one thread */
	EVENT_LOST,	/* events other than samples may be missing from here on */
	EVENT_WAITS,	/* a report or a settlement, for the ledger alone */
	EVENT_DOORBELL, /* the mappings so far cannot wait, nor the files of `pid` */
	EVENT_BPF_CODE, /* `mmap` has a function's range and name, or no name if it has gone */
};

struct sample_event {
	struct process_key key; /* zeroed if the source has none */
	uint64_t generation;	/* of the mappings that the kernel walked with, or 0 */
	uint64_t cgroup;
	uint64_t period;   /* what it stands for; 0 if that is the same for all of its source */
	uint32_t cpu;	   /* or UNKNOWN_CPU */
	bool is_user_task; /* if not, the source may just be unable to tell */
	char process[COMM_SIZE];
	char thread[COMM_SIZE];
	struct wait_mark wait;		      /* zeroed in a tick */
	const struct lineage_record *lineage; /* or NULL */

	/* Leaf first. Each address is in its instruction: see walk_address(). */
	uint64_t *kernel_frames;
	uint64_t *user_frames; /* walk.depth of them */
	uint32_t kernel_depth;
	enum stop stop;
	bool is_judged; /* recorded without its stack: `stop` stands, unless it is at a root */

	const struct chain_head *chain; /* or NULL */
	const struct chain_link *links;
	size_t link_count;
	uint64_t *user_sps; /* of each user frame, if there are links; or NULL */

	const struct vm_mark *marks; /* in order of depth */
	size_t mark_count;
	bool has_news; /* some of them may need to be read, and soon */

	bool deferred; /* walk.registers and `stack` are valid, and the walk can go on */
	struct walk walk;
	struct stack_copy stack;  /* its bytes are freed with the event */
	uint64_t stack_root;	  /* where the thread's own stack began, or 0 */
	struct space_stamp stamp; /* of its process's mappings; or zeroed */
};

/* Closes the books on the waits of a span of time. */
struct settlement {
	uint64_t from;
	uint64_t to;
	double scale; /* from the wait clock to real time */
};

struct event {
	enum event_type type;
	uint32_t pid; /* these two in the profiler's pid namespace */
	uint32_t tid;
	uint64_t time;
	size_t size; /* of the allocation */
	union {
		struct sample_event sample;
		struct mmap_event mmap;
		struct { /* of the others */
			uint32_t parent_pid;
			uint32_t parent_tid;
			char name[COMM_SIZE]; /* the thread's; live, only for exec and rename */
		};
		struct {
			const struct wait_report *report; /* NULL in a settlement */
			struct settlement settlement;
		};
		struct {
			uint64_t lost_count;
			uint64_t lost_until; /* if that is later than `time` */
		};
	};
	uint64_t tail[]; /* what the pointers above point at */
};

/* Whether it is about waits: such an event, or the sample of a wait. */
static inline bool event_is_of_waits(const struct event *event)
{
	return event->type == EVENT_WAITS ||
	       (event->type == EVENT_SAMPLE && event->sample.wait.chance);
}

/* A zeroed event with `tail_size` bytes of tail, or NULL. */
struct event *event_new(enum event_type type, uint64_t time, size_t tail_size);
/* A copy, with a path of its own, of any event but a sample or one of waits; or NULL. */
struct event *event_copy(const struct event *original);
void event_free(struct event *event);
/* The memory that an event holds, in bytes. */
size_t event_footprint(const struct event *event);

/* Takes over an event. */
typedef void event_sink(void *context, struct event *event);
