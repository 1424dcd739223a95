/*
 * Reading a process's mappings from /proc: for one that is older than the profiler, after lost
 * records, and for an address that no record explains. The answer describes a later moment than
 * the events being applied, so it waits for them. If they show an exec in between, it is dropped.
 */
#pragma once

#include "host/process/process.h"

/*
 * Returns true if a survey is under way, whose end will wake the process's `waiters`. Reading the
 * list takes a lock that the process needs, so each survey doubles the pause before the next.
 */
bool survey_start(struct process *process, uint32_t tid);
/* A child may be gone before it can be surveyed. Its parent's mappings serve all its children. */
void survey_through_parent(struct process *child, struct process *parent);
/* Applies the surveys that ended before `time`. */
void surveys_apply(struct processes *table, uint64_t time);
