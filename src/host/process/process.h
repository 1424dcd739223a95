/*
 * A `struct process` is one run of one program: exec, or the reuse of its pid, retires it and
 * starts another. table.h keeps the processes up to date.
 */
#pragma once

#include "base/hashmap.h"
#include "bpf/sampler.h"
#include "host/process/labels.h"
#include "host/process/lineage.h"
#include "host/process/space.h"

struct process {
	struct processes *table;
	uint32_t pid;
	unsigned references;
	struct list link;
	bool retired;
	uint64_t born;	  /* or when it was first heard of */
	uint64_t died;	  /* or NEVER */
	unsigned threads; /* 0 if it is older than our knowledge of it */

	struct process_key key; /* zeroed until its first sample binds it */
	uint64_t sampled_at;
	struct lineage *lineage; /* kept, since only its first samples tell it */
	void *publication;	 /* the sampler's */

	struct module *jit;	    /* see process_jit_module() */
	struct module *interpreter; /* a reference, or NULL; see interpreter.h */
	uint64_t interpreter_base;  /* from its offsets to addresses */
	struct live_vm *vm;	    /* a reference, or NULL; see vm.h */
	struct space *space;
	bool certain;	  /* no mapping can be missing, except one that mremap made */
	bool wants_files; /* see process_want_files() */
	uint64_t doubted_at;
	uint64_t lost_until; /* records of it may be lost up to then; or 0 */

	/* See survey.h. */
	bool surveying;
	uint64_t surveyed_at; /* when the last that succeeded began */
	struct list waiters;
	uint64_t next_survey;
	uint64_t survey_pause;
};

/* What a live source knows of processes. A recording sets none of it. */
struct process_observer {
	/* Whether a process is in scope. Without this, all are. */
	bool (*admits)(void *context, uint32_t pid);
	/* Whether nothing more of it may be read, even if it was in scope. Without this, none. */
	bool (*bars)(void *context, uint32_t pid);
	/* What was known of its mappings could now mislead. */
	void (*changed)(void *context, struct process *process);
	void *context;
	/* Its interpreter is known, and the kernel side had to do without that for a sample. */
	void (*recognised)(void *context, const struct process *process,
			   const struct chain_head *head);
};

struct processes {
	struct modules *modules;
	struct process_observer observer;
	struct labeller labeller;
	struct lineages lineages;
	bool live;	    /* the pids are this host's, so /proc can be asked */
	bool is_lazy;	    /* a process's files are left alone until it wants them */
	unsigned languages; /* a LANGUAGE_BIT for each interpreter whose chains the source gives */
	struct descriptions *descriptions; /* of those; the source's */
	struct hashmap by_pid;
	struct list all;
	struct list surveys; /* that have come back, and wait for their time */
	uint64_t generation; /* the next to be published */
	uint64_t sweeps;
	uint64_t swept_at;
	uint64_t lost_until;
	uint64_t (*clock)(void);
};

/*
 * A lost record may have told of other code in any mapping's place. So until a survey has seen
 * them, only the mappings made since this time are known to hold. It is 0 if all are.
 */
static inline uint64_t process_trusted_since(const struct process *process)
{
	return process->lost_until > process->surveyed_at ? process->lost_until : 0;
}

struct process *process_ref(struct process *process);
void process_unref(struct process *process);

/* Describes a mapping, with a reference to its file. Returns 0 or -ENOMEM. */
int process_describe(struct process *process, const struct mmap_event *mmap, uint32_t tid,
		     uint64_t time, bool is_new, struct mapping *ret);
/* Has the opener look at the files that it has mapped, and at each that it maps from now on. */
void process_want_files(struct process *process, uint32_t tid);
/* Adds a mapping, and tells the observer if need be. */
void process_map(struct process *process, struct mapping mapping);
/* Tells the observer that what was known of its mappings could now mislead. */
void process_tell_changed(struct process *process);

/* The module of the code that the process has generated, borrowed. Never NULL. */
struct module *process_jit_module(struct process *process);
bool path_is_jitdump(const char *path);
