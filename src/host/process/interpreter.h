/* The interpreter that a process runs. Of several, it is the one that is mapped lowest. */
#pragma once

#include "host/process/process.h"

/*
 * Looks for it among some of the process's mappings, and asks about the files that are new. Returns
 * the list in which to wait for the first of those, or NULL if nothing is outstanding.
 */
struct list *process_find_interpreter(struct process *process, const struct space *space,
				      uint32_t tid);
/* The one that was found last, as the kernel side needs it; or a zeroed one. */
struct interpreter process_interpreter(const struct process *process);
/* The same, after a look at its present mappings; LAYOUT_UNSURE if one of those may yet have it. */
struct interpreter process_published_interpreter(struct process *process);
/* Zeroed if there is none, or if it takes a table that is not here yet. */
struct generated_frame process_generated_frame(const struct process *process);
