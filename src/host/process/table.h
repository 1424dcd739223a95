/*
 * The processes in scope, followed through what they do, which must be told in order of time. A
 * process stays for a moment after its last thread has exited, since samples can follow that.
 */
#pragma once

#include "host/process/process.h"

/* A thread, and when it did something. */
struct moment {
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
};

void processes_init(struct processes *table, struct modules *modules);
/* The helpers must have been closed. */
void processes_release(struct processes *table);

void processes_on_mmap(struct processes *table, struct moment at, const struct mmap_event *mmap);
/* The birth of a process, or of a thread if its two ids differ. */
void processes_on_fork(struct processes *table, struct moment at, uint32_t parent_pid);
void processes_on_exec(struct processes *table, struct moment at);
/* Of one thread. */
void processes_on_exit(struct processes *table, struct moment at);
/* Any of the above may go untold, from now until then. */
void processes_on_loss(struct processes *table, uint64_t until);

/* The process that a sample belongs to, borrowed; or NULL. */
struct process *processes_sampled(struct processes *table, struct moment at,
				  const struct process_key *key);
/*
 * The labels of a sample. Without `space`, as in exec and exit, its process's latest will do. A
 * process that is known to have run a program is not taken for a thread of the kernel's.
 */
struct labels processes_label(struct processes *table, struct sighting sighting,
			      const struct space *space);
/* Starts on the file of a mapping that is still waiting to be put in order, if that is wanted. */
void processes_foresee_mmap(struct processes *table, struct moment at,
			    const struct mmap_event *mmap, bool is_wanted);
/* As process_want_files(), if there is such a process. */
void processes_want_files(struct processes *table, uint32_t pid);
/* Retires those that are dead. All that happened before `time` must have been told. */
void processes_sweep(struct processes *table, uint64_t time);
