/* What to sample, and how. */
#pragma once

#include "base/array.h"

#define MIN_TABLE_MEMORY (64 * KIB)
#define MAX_TABLE_MEMORY (16 * GIB)

/* Cgroups, with those below them, that need not exist yet. */
struct cgroup_rule {
	enum {
		BY_CGROUP_PATH,
		BY_UNIT,      /* a glob */
		BY_CONTAINER, /* the start of its id */
		BY_POD,	      /* NAMESPACE/NAME, as a glob */
	} by;
	const char *text;
	bool excludes; /* which beats any scope */
};

/* Scopes add up. With none at all, the scope is our whole pid namespace. */
struct scope {
	bool all;
	const pid_t *pids; /* with their descendants */
	size_t pid_count;
	const char *const *cgroups; /* with those below them */
	size_t cgroup_count;
	const struct cgroup_rule *rules;
	size_t rule_count;
	pid_t command; /* a child of ours, from its next exec on; or 0 */
};

struct sampler_options {
	uint64_t frequency;
	uint64_t table_memory;
	struct scope scope;
	const char *btf; /* in place of the kernel's own; or NULL */
	bool allow_unsafe_kernel;
	bool off_cpu;
	unsigned skipped_languages; /* a LANGUAGE_BIT for each whose frames are not wanted */
};

static inline bool scope_has_rule(const struct scope *scope, bool excludes)
{
	for (size_t i = 0; i < scope->rule_count; i++)
		if (scope->rules[i].excludes == excludes)
			return true;
	return false;
}

/* Whether it goes on when its pids and its command have ended. */
static inline bool scope_is_lasting(const struct scope *scope)
{
	return scope->all || scope->cgroup_count || scope_has_rule(scope, false);
}

/* Exclusions apart. */
static inline bool scope_is_all(const struct scope *scope)
{
	return scope->all || (!scope_is_lasting(scope) && !scope->pid_count && !scope->command);
}
