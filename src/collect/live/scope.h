/* User space's half of the scope test in bpf/scope.h. */
#pragma once

#include "bpf/sampler.h"
#include "collect/live/cgroup_watch.h"
#include "collect/live/shared_array.h"

struct live_scope {
	bool all; /* and nothing is excluded */
	pid_t command;
	struct shared_array pid_sets;
	struct cgroup_watch cgroups; /* its owner calls cgroup_watch_follow */
};

/* Finds what is wrong with a scope, and logs it, before anything is loaded. */
int scope_check(const struct scope *scope);
/* Fits an object that includes bpf/scope.h to a scope, and gives its `config`, before loading. */
struct sampler_config scope_configure(const struct scope *scope, struct bpf_object *bpf);
/* The fork and exec programs must be attached already, so that no descendant slips through. */
int live_scope_init(struct live_scope *live, const struct bpf_object *bpf,
		    const struct scope *scope);
void live_scope_release(struct live_scope *live);

/* Whether a process was in scope when it last forked or ran exec. */
bool live_scope_admits(const struct live_scope *live, uint32_t pid);
/* Whether it is in an excluded cgroup, so that nothing of it may be read. */
bool live_scope_bars(const struct live_scope *live, uint32_t pid);
/* Whether any process of the pid scope is still running. */
bool live_scope_has_pids(const struct live_scope *live);
