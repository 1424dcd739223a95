/*
 * What a cgroup's path says about those who run in it. Paths are within the v2 hierarchy and start
 * with a slash, as after "0::" in /proc/PID/cgroup. Whoever is delegated a cgroup names those below
 * it, so a path is untrusted, and the outermost unit and container are the ones that count.
 */
#pragma once

#include <limits.h>

#include "base/macros.h"

#define KUBELET_LOGS "/var/log"

/* Each is empty if the path has none. */
struct cgroup_owner {
	char unit[NAME_MAX + 1];
	char container[64 + 1]; /* its id */
	char pod_uid[36 + 1];

	/* These come from the names of the kubelet's log files. */
	char namespace[63 + 1];
	char pod[253 + 1];
	char container_name[63 + 1];
};

/* Where the v2 hierarchy is mounted. Returns -ENOENT, and does not log, if it is not. */
int cgroup_mount(char ret[static PATH_MAX]);
/* The path of a cgroup that still exists. `pid` is a process that was in it a moment ago. */
int cgroup_path(const char *mount, uint64_t id, pid_t pid, char ret[static PATH_MAX]);

/* `logs` is KUBELET_LOGS, except in tests. */
void cgroup_owner_of(const char *path, const char *logs, struct cgroup_owner *ret);
/* Whether the cgroup is, or lies in, a unit or slice that matches. ".service" is implied. */
bool cgroup_in_unit(const char *path, const char *glob);
/* The name that the owner gives a service. Returns false if it has only generated ids. */
bool cgroup_service_name(const struct cgroup_owner *owner, char *name, size_t size);
