#include "host/process/labels.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/text.h"
#include "host/process/space.h"

#define MAX_CGROUPS 4096
#define UNSAMPLED_LIFETIME (5 * MINUTE)
#define FIRST_PAUSE (250 * MILLISECOND)

struct known_cgroup {
	uint64_t id;
	struct list link;
	struct cgroup_owner owner;
	char service[NAME_MAX + 1];
	uint64_t sampled_at;
	uint64_t retry_at; /* NEVER once there is no more to learn */
	uint64_t pause;
};

void labeller_configure(struct labeller *labeller, const struct label_options *options)
{
	if (!labeller->live) {
		labeller->live = true;
		labeller->by_id = HASHMAP_OF(struct known_cgroup, id);
		list_init(&labeller->cgroups);
	}
	labeller->options = *options;
	gethostname(labeller->host, sizeof(labeller->host) - 1);
	(void)cgroup_mount(labeller->mount);
	list_for_each(struct known_cgroup, cgroup, &labeller->cgroups, link)
		cgroup->retry_at = 0;
}

static void forget(struct labeller *labeller, struct known_cgroup *cgroup)
{
	hashmap_remove(&labeller->by_id, cgroup);
	list_remove(&cgroup->link);
	free(cgroup);
}

void labeller_release(struct labeller *labeller)
{
	if (!labeller->live)
		return;
	list_for_each(struct known_cgroup, cgroup, &labeller->cgroups, link)
		forget(labeller, cgroup);
	hashmap_clear(&labeller->by_id);
}

/* A rule covers the cgroups below one that it matches. */
static const char *service_by_rule(const struct label_options *options, const char *path)
{
	for (size_t i = 0; i < options->service_rule_count; i++) {
		const char *rule = options->service_rules[i], *equals = strrchr(rule, '=');
		char glob[PATH_MAX];

		if (!equals)
			continue;
		snprintf(glob, sizeof(glob), "%.*s", (int)(equals - rule), rule);
		if (fnmatch(glob, path + (*glob != '/' && *glob != '*'),
			    FNM_NOESCAPE | FNM_LEADING_DIR) == 0)
			return equals + 1;
	}
	return NULL;
}

/* Returns false if asking again could tell more: the kubelet names a container once it runs. */
static bool look_up(const struct labeller *labeller, struct known_cgroup *cgroup, pid_t pid)
{
	char path[PATH_MAX];

	if (cgroup_path(labeller->mount, cgroup->id, pid, path) < 0)
		return false;
	cgroup_owner_of(path, KUBELET_LOGS, &cgroup->owner);

	const char *by_rule = service_by_rule(&labeller->options, path);

	if (by_rule)
		snprintf(cgroup->service, sizeof(cgroup->service), "%s", by_rule);
	else if (!cgroup_service_name(&cgroup->owner, cgroup->service, sizeof(cgroup->service)))
		*cgroup->service = '\0';
	return !*cgroup->owner.pod_uid || *cgroup->owner.container_name;
}

/* Nothing tells us that a cgroup is gone. One that is only quiet will be looked up again. */
void labeller_expire(struct labeller *labeller, uint64_t now)
{
	if (!labeller->live)
		return;
	list_for_each(struct known_cgroup, cgroup, &labeller->cgroups, link) {
		if (labeller->by_id.count < MAX_CGROUPS &&
		    now < cgroup->sampled_at + UNSAMPLED_LIFETIME)
			break;
		forget(labeller, cgroup);
	}
}

static struct known_cgroup *remember(struct labeller *labeller, uint64_t id, uint64_t now)
{
	labeller_expire(labeller, now);

	CLEANUP(freep) struct known_cgroup *cgroup = malloc(sizeof(*cgroup));

	if (!cgroup)
		return NULL;
	*cgroup = (struct known_cgroup){ .id = id };
	return hashmap_put(&labeller->by_id, cgroup) < 0 ? NULL : TAKE(cgroup);
}

static const struct known_cgroup *cgroup_of(struct labeller *labeller,
					    const struct sighting *sighting)
{
	if (!*labeller->mount)
		return NULL;

	struct known_cgroup *cgroup = hashmap_get(&labeller->by_id, &sighting->cgroup);

	if (!cgroup && !(cgroup = remember(labeller, sighting->cgroup, sighting->time)))
		return NULL;
	cgroup->sampled_at = MAX(cgroup->sampled_at, sighting->time);
	list_append(&labeller->cgroups, &cgroup->link);
	if (sighting->time >= cgroup->retry_at) {
		cgroup->pause = CLAMP(2 * cgroup->pause, FIRST_PAUSE, MINUTE);
		cgroup->retry_at = look_up(labeller, cgroup, (pid_t)sighting->pid)
					   ? NEVER
					   : sighting->time + cgroup->pause;
	}
	return cgroup;
}

void labeller_foresee(struct labeller *labeller, const struct sighting *sighting)
{
	cgroup_of(labeller, sighting);
}

static bool is_library(const char *path)
{
	const char *name = path_name(path);

	return text_ends_with(name, ".so") || strstr(name, ".so.");
}

/* The kernel puts a program below its libraries, except with an unlimited stack. */
static const char *executable_in(const struct space *space)
{
	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapped_file *file = space->mappings.items[i].file;

		if (file && file->path[0] == '/' && !is_library(file->path))
			return file->path;
	}
	return NULL;
}

struct labels labeller_describe(struct labeller *labeller, const struct sighting *sighting,
				const struct space *space)
{
	const struct known_cgroup *cgroup = cgroup_of(labeller, sighting);
	struct labels labels = {
		.host = labeller->host,
		.executable = executable_in(space),
		.fixed = labeller->options.fixed,
		.fixed_count = labeller->options.fixed_count,
		.detail = labeller->detail,
	};

	if (cgroup) {
		labels.unit = cgroup->owner.unit;
		labels.container = cgroup->owner.container;
		labels.container_name = cgroup->owner.container_name;
		labels.pod = cgroup->owner.pod;
		labels.namespace = cgroup->owner.namespace;
	}
	if (cgroup && *cgroup->service)
		labels.service = cgroup->service;
	else if (labels.executable)
		labels.service = path_name(labels.executable);
	else /* the names of kernel threads are numbered */
		labels.service = sighting->is_kernel_thread ? "kernel" : sighting->name;
	return labels;
}
