/*
 * Whose sample it is: the program, the unit, the container, the pod and the service. A sample
 * carries only its cgroup's id. That is looked up when it is first seen, which for a new process is
 * within milliseconds, and remembered, so that labels outlive a short-lived cgroup.
 */
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "host/cgroup/cgroup.h"

#define MAX_FIXED_LABELS 32

struct label_options {
	const char *const *fixed; /* KEY=VALUE, for every sample; a later one wins */
	size_t fixed_count;
	const char *const *service_rules; /* CGROUP-GLOB=NAME; the first that matches wins */
	size_t service_rule_count;
};

/* How finely samples are told apart. Each level adds labels, and so distinct samples. */
enum label_detail {
	DETAIL_PROCESS,
	DETAIL_THREAD, /* the tid and the CPU too */
	DETAIL_TIME,
};

/* Who was running, as a sample tells it. */
struct sighting {
	uint32_t pid;
	uint64_t time;
	uint64_t cgroup;
	const char *name; /* the process's */
	bool is_kernel_thread;
};

/* Each is NULL or empty if there is none. None has been cleaned. */
struct labels {
	const char *host;
	const char *executable;
	const char *script; /* these four are lineage.h's */
	const char *parent;
	const char *lineage;
	const char *start_times;
	const char *unit;
	const char *container;
	const char *container_name;
	const char *pod;
	const char *namespace;
	const char *service;
	const char *const *fixed;
	size_t fixed_count;
	enum label_detail detail;
};

/* A zeroed one knows nothing of this host, which suits a recording. */
struct labeller {
	bool live;
	enum label_detail detail;
	struct label_options options;
	char host[HOST_NAME_MAX + 1];
	char mount[PATH_MAX]; /* empty if there is no v2 hierarchy */
	struct hashmap by_id;
	struct list cgroups; /* least recently sampled first */
};

/* Makes it describe this host. It may be called again, with other options, which are borrowed. */
void labeller_configure(struct labeller *labeller, const struct label_options *options);
void labeller_release(struct labeller *labeller);
/* Forgets the cgroups that have long had no sample, and leaves room for one more. */
void labeller_expire(struct labeller *labeller, uint64_t now);

/* Looks up the cgroup of a sample that is still waiting to be put in order. */
void labeller_foresee(struct labeller *labeller, const struct sighting *sighting);

struct space;

/* `space` has the mappings of the sample's process, if any. The texts last until the next call. */
struct labels labeller_describe(struct labeller *labeller, const struct sighting *sighting,
				const struct space *space);
