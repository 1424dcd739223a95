/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the timing of waits shares with user space. docs/waiting.md has the method.
 *
 * Each thread has a slot, which sums its waits by the site that they began at. The sums only grow,
 * and a report is a copy of the slot, so one that is lost or torn is made good by the next.
 *
 * These times are on the wait clock. That stands still while the hook is detached, and makes up for
 * it by running `weight` times as fast while it is attached.
 */
#pragma once

#include "sampler.h"
#include "wait_state.h"

#define WAIT_HINTS 16384
#define WAIT_UNCOUNTED WAIT_STATES /* the thread has been stopped or frozen */

enum {
	SITE_PREEMPTED, /* that can happen at any pc */
	SITE_OTHER,	/* for which there was no room, or no budget for a first walk */
	FIRST_TAGGED_SITE,
	WAIT_SITES = 12,
};

struct wait_site {
	__u64 times[WAIT_STATES]; /* of the waits that have ended */
	__u64 mean;		  /* of the latest of them; 0 if there were none */
	__u32 count;
	__u32 used_at; /* as a count of the thread's switches */
};

/* The sums come first, so that a copy can miss a wait that is just ending, but not count it twice.
 */
struct wait_slot {
	struct wait_site sites[WAIT_SITES];
	__u32 tags[WAIT_SITES]; /* of a pc and an sp; 0 for a free site */
	__u64 owner;		/* the task's address; 0 if the slot is free */
	__u64 id;		/* never reused */
	__u64 exec_id;
	__u64 began_at;	  /* on the monotonic clock */
	__u64 ran_before; /* the thread's CPU time then */
	__u32 epoch;	  /* of the attachment in which the hook last saw it */
	__u16 walked;	  /* a bit for each site of which the hook has sent a stack */
	__u16 swept;	  /* the same, for the sweep */

	/* The open wait, or else the last. The thread's count of switches tells it from any other.
	 */
	__u64 switches;
	__u64 left_at;
	__u64 ran_at_leaving;
	__u64 queued_before;
	__u64 throttled_before;
	__u64 run_queue; /* its group's, to which `throttled_before` belongs */
	__u64 followed;	 /* equals `switches` if a stack of this wait has been sent */
	__u32 round;	 /* of the sweep, at that time */
	__u16 site;
	__u8 state;
	__u8 is_waiting;
};

enum report_cause {
	REPORT_SWEEP,
	REPORT_WAIT_ENDS,
	REPORT_EVICTION, /* the site `evicted` is about to stand for another place */
	REPORT_LAST,
};

struct wait_report {
	struct sample_record thread; /* who it is */
	__u32 cause;
	__u32 evicted;
	__u64 born;		 /* on the monotonic clock */
	__u64 ran;		 /* CPU time, since the slot began */
	__u64 open[WAIT_STATES]; /* the open wait so far, which is in no sum yet */
	struct wait_slot slot;
};

struct wait_sweep {
	__u64 clock;   /* open waits are cut here */
	__u64 old_age; /* of a wait that should have a stack of its own */
	__u32 round;   /* a new one asks again for each stack of an open wait */
	__u32 reports_all;
	__u32 state_index; /* in `cpu_states`, after those of the CPUs */
	__u32 max_sleepers;
	__u32 sleepers; /* counts those that it has sent */
};

/* User space sets these, but for the counts. */
struct wait_control {
	__u64 period; /* one walk is wanted for so much waiting */
	__u32 own_pid;

	/* These change only while `is_attached` is false. */
	__u32 epoch;
	__u64 attached_at; /* on the monotonic clock */
	__u64 base;	   /* the wait clock then; or, once detached, now */
	__u32 weight;
	__u32 is_attached;

	struct wait_sweep sweep;
	__u64 missed;	      /* counts slots and last reports for which there was no room */
	__u64 unseen_returns; /* and waits that ended without a call of the hook */
};

/* For each CPU. */
struct wait_cpu {
	__u64 switches;
	__u64 first_walks_paid_until;
	__u64 walks_paid_until;
	struct wait_mark mark; /* of the walk that has been chosen */
	__u64 registers[40];   /* room for a task's */
};
