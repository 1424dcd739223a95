/*
 * Keeps the kernel's map of cgroup verdicts true while cgroups come and go, which is how a scope
 * follows a unit across restarts. Every cgroup is judged by its path, when inotify tells of it.
 * That takes a moment, so while anything is excluded the kernel leaves alone a cgroup that has no
 * verdict yet.
 */
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "collect/live/options.h"
#include "host/cgroup/cgroup.h"

#define MAX_JUDGED_CGROUPS 16384

/* A zeroed one watches nothing. */
struct cgroup_watch {
	bool active;
	int fd; /* readable when there is something to follow */
	int map;
	char mount[PATH_MAX];
	ARRAY(struct criterion) criteria;
	bool excludes;

	struct list cgroups;
	struct hashmap by_watch;
	uint64_t survey;    /* counts the walks of the whole hierarchy */
	uint64_t survey_at; /* NEVER, unless something may have been missed */
	uint64_t now;	    /* as last told */

	/* Is told of each process that an excluded cgroup held when it was judged. */
	void (*bar)(void *context, uint32_t pid);
	void *context;
};

/* `path` is as the file system has it, or as /proc/PID/cgroup does. Logs if there is none. */
int cgroup_check(const char *path);

/* Judges every cgroup. `bar` must be set, and the watch must not move. Logs why it fails. */
int cgroup_watch_start(struct cgroup_watch *watch, const struct scope *scope, int map);
void cgroup_watch_follow(struct cgroup_watch *watch, uint64_t now);
void cgroup_watch_release(struct cgroup_watch *watch);
