/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Why a thread is off the CPU. A wait is asleep until it is woken, and queued after that. */
#pragma once

/* src/collect/tally/tally.c gives each its word. */
enum wait_state {
	WAIT_BLOCKED,
	WAIT_DISK,
	WAIT_RUNNABLE,
	WAIT_THROTTLED,
	WAIT_STATES,
};
