/*
 * How the memory of our cgroup is divided among the helpers. When one process passes a cgroup's
 * limit, Kubernetes kills them all. So each helper has a limit of its own, at which an allocation
 * merely fails, and the sum of these leaves room for the daemon.
 */
#pragma once

#include "base/macros.h"

#define SIDE_LANES 4 /* the processes that a role may have, besides its main one */

/*
 * The lowest limit on the memory of a cgroup and its ancestors, or UINT64_MAX. `membership` is a
 * file like /proc/self/cgroup, and `mounts` a folder like /sys/fs/cgroup.
 */
uint64_t budget_of_cgroup(const char *membership, const char *mounts);
/* The bytes that one process of a role may allocate, if the cgroup has `total`. */
uint64_t budget_share(uint64_t total, const char *role_name, bool is_aside);
