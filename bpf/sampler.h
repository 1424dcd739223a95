/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the sampler's BPF programs share with user space. */
#pragma once

#include "runtime/vm.h"
#include "table.h"
#include "walk_state.h"

#define MAX_KERNEL_FRAMES 127
#define COMM_SIZE 16

/* One run of one program. Neither pid reuse nor exec can give the same key twice. */
struct process_key {
	__u64 start_time; /* of the first thread */
	__u64 exec_id;
	__u64 tgid; /* in the host's pid namespace */
};

/* Of a process's mappings. See doorbell.h. */
struct space_stamp {
	__u32 changes; /* of any kind; 0 if this kernel does not count them */
	__u32 code_pages;
};

struct space_watch {
	struct space_stamp stamp;
	__u32 changed_at; /* in about milliseconds */
	__u32 streak;	  /* of changes, soon after each other, that left as much code as before */
};

/* A process as the kernel side knows it: a run of the `mappings` array, in order of address. */
struct published_process {
	__u64 generation; /* never 0, never reused */
	__u32 first;
	__u32 count;
	__u64 has_vm; /* in the `vms` map, under this generation */
	struct interpreter interpreter;
	struct generated_frame generated;
};

#define MAX_PROCESS_MAPPINGS 4096

struct table_ticket {
	__u32 slot;   /* in the `places` array */
	__u32 serial; /* of the image in that slot, never reused; or 0 */
};

struct published_mapping {
	__u64 start;
	__u64 end;
	__u64 offset; /* of `start`, in the file */
	struct table_ticket table;
};

/* The entry before a process's first mapping is its watch, which the kernel side keeps up. */
union published_entry {
	struct published_mapping mapping;
	struct space_watch watch;
};
_Static_assert(sizeof(union published_entry) == sizeof(struct published_mapping), "copied in runs");

/* Where a module's table is: an arena, and the index of its first pair of words there. */
#define PLACE(arena, pair) ((__u64)(arena) << 32 | (pair))
#define PLACE_ARENA(place) ((__u32)((place) >> 32))
#define PLACE_PAIR(place) ((__u32)(place))

/* Arenas are numbered from 1, which leaves room for these. The first three slots hold them. */
enum {
	PLACE_PENDING, /* not in the kernel: defer the sample */
	PLACE_JIT,
	PLACE_NEVER, /* the file has no table and will get none */
	FIRST_MODULE_SLOT,
};

#define MAX_ARENAS 128

/*
 * The ring carries samples, and the pages of stack that go with deferred ones. A sample's pages
 * come just before it, among the records of its CPU, in order of address.
 */
enum record_type {
	RECORD_SAMPLE,
	RECORD_DESCRIPTION,
	RECORD_WAITS, /* see waits.h */
	RECORD_NEAR_PAGE,
	RECORD_ROOT_PAGE,
	RECORD_DOORBELL,
};

struct record_header {
	__u32 type;
	__u32 cpu;
	__u64 time;
};

#define COPY_PAGE 4096
#define COPY_NEAR_PAGES 33 /* 128 KiB beyond the stack pointer's own page */
#define COPY_ROOT_PAGES 16 /* from the thread's first frames, if those lie elsewhere */

struct page_record {
	struct record_header header;
	__u64 address;
	__u8 bytes[COPY_PAGE];
};

/* See doorbell.h. */
struct doorbell_record {
	struct record_header header;
	__u64 pid; /* of a process whose files should be opened; or 0 */
};

/* It comes before any sample that needs it. */
struct description_record {
	struct record_header header;
	struct description description;
};

/* Followed by its sections, up to the end of the record. */
struct sample_record {
	struct record_header header;
	struct process_key key;
	__u64 generation; /* of the mappings that were used; 0 if there were none */
	__u64 cgroup;
	__u32 pid; /* these two in the profiler's pid namespace */
	__u32 tid;
	__u16 doubt;
	__u8 guessed;
	__u8 stop;
	__u16 is_user_task; /* and not a thread of the kernel's, or an idle CPU */
	__u16 has_news;	    /* a mark that was not seen lately */
	char process[COMM_SIZE];
	char thread[COMM_SIZE];
};
_Static_assert(sizeof(struct sample_record) == 104, "sections must follow it aligned");

/* A sample has at most one of each, in any order. */
enum section_type {
	SECTION_KERNEL_FRAMES, /* leaf first, as the kernel gives them */
	SECTION_USER_FRAMES,   /* leaf first: see walk_address() */
	SECTION_PLACED_FRAMES, /* in place of those, if there are links: each with its sp */
	SECTION_CHAIN,	       /* see runtime/chain.h */
	SECTION_MARKS,	       /* see runtime/vm.h */
	SECTION_DEFERRAL,
	SECTION_LINEAGE,
	SECTION_WAIT,
	SECTION_TYPES,
};

/* A section is this word, and then so many more. */
#define SECTION(type, words) ((__u64)(type) << 32 | (words))
#define SECTION_TYPE(header) ((__u32)((header) >> 32))
#define SECTION_WORDS(header) ((__u32)(header))

/* What user space needs to go on with a walk, besides the pages of the stack. */
struct deferral {
	struct walk walk;
	__u64 stack_root;
	struct space_stamp stamp; /* or zeroed */
};

#define WAIT_CERTAIN 65536

/* Marks a sample as the stack of a wait, and not a tick. See waits.h. */
struct wait_mark {
	__u64 thread; /* its slot's id */
	__u64 switches;
	__u32 chance; /* that it had of being taken, up to WAIT_CERTAIN; 0 in a tick */
	__u16 site;
	__u16 lacks_copy;     /* a sweep took it, and could not read the stack */
	__u64 thread_pointer; /* for the opener, if so */
};

#define WAIT_MARK_WORDS (sizeof(struct wait_mark) / 8)

#define MAX_LINEAGE 12

struct lineage_member {
	struct process_key key;
	__u32 pid;
	__u32 in_scope;
	char name[COMM_SIZE];
};

struct script_clues {
	__u64 folder_inode; /* of the working directory */
	__u64 size;	    /* 0 in exec and exit */
	char arguments[512];
};

/* Of a process that the kernel side does not know yet. */
struct lineage_record {
	__u64 count;
	struct lineage_member members[MAX_LINEAGE]; /* the process, its parent, and so on */
	struct script_clues clues;
};

#define LINEAGE_WORDS (sizeof(struct lineage_record) / 8)
#define DEFERRAL_WORDS (sizeof(struct deferral) / 8)
#define MAX_SECTION_WORDS                                                            \
	(SECTION_TYPES + MAX_KERNEL_FRAMES + MAX_CHAIN_WORDS + 2 * MAX_USER_FRAMES + \
	 DEFERRAL_WORDS + LINEAGE_WORDS + WAIT_MARK_WORDS)

#define COUNTER_SETS 32

struct sampler_counters {
	__u64 samples; /* ticks that passed the scope test */
	__u64 lost;    /* of those, the ones that the ring had no room for */
	__u64 time;    /* that they took, by estimate */
	__u64 rest_of_line[5];
};

/* Fixed before loading. */
struct sampler_config {
	__u64 ring_size;
	__u64 page_size;
	__u64 doorbell_rest; /* nanoseconds between two rings for changed mappings */
	__u64 address_mask;  /* the bits of a return address that are no signature */
	__u64 secret; /* or a process could choose its offsets so as to have another's tags */
	__u32 pid_namespace; /* its inode number */
	__u32 command_pid;   /* joins the pid scope when it runs exec; or 0 */
	__u8 in_host_namespace;
	__u8 has_task_pt_regs;
	__u8 languages; /* a LANGUAGE_BIT for each whose chains are followed */
	__u8 scope_all;
	__u8 scope_pids;
	__u8 scope_cgroups; /* the `cgroups` map includes or excludes some */
	__u8 scope_excludes;
};

/*
 * Sets of pids, a bit each, in one array. CHOSEN is the pid scope, and is inherited at fork.
 * ADMITTED tells user space which processes were in any scope when they forked or ran exec,
 * and BARRED which were in an excluded cgroup. With exclusions, both follow moves between cgroups.
 */
enum pid_set {
	PIDS_CHOSEN,
	PIDS_ADMITTED,
	PIDS_BARRED,
	PID_SETS
};
#define PID_LIMIT (4U << 20)
#define PID_WORD(set, pid) (((set)*PID_LIMIT + (pid)) / 64)
#define PID_BIT(pid) (1ULL << (pid) % 64)

enum cgroup_verdict {
	CGROUP_INCLUDED = 1,
	CGROUP_EXCLUDED = 2,
	CGROUP_UNJUDGED = 4 /* it is not in the map */
};
