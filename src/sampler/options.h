/* What to sample, and how. */
#pragma once

#include "base/array.h"

#define MIN_TABLE_MEMORY (64 * KIB)
#define MAX_TABLE_MEMORY (16 * GIB)

/* Scopes add up. With none at all, the scope is our whole pid namespace. */
struct scope {
	bool all;
	const pid_t *pids; /* with their descendants */
	size_t pid_count;
	const char *const *cgroups; /* with those below them */
	size_t cgroup_count;
	pid_t command; /* a child of ours, from its next exec on; or 0 */
};

struct sampler_options {
	uint64_t frequency;
	uint64_t table_memory;
	struct scope scope;
	const char *btf; /* in place of the kernel's own; or NULL */
	bool allow_unsafe_kernel;
};

static inline bool scope_is_all(const struct scope *scope)
{
	return scope->all || (!scope->pid_count && !scope->cgroup_count && !scope->command);
}
