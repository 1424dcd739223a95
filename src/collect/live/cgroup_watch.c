#include "collect/live/cgroup_watch.h"

#include <bpf/bpf.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "bpf/sampler.h"

#define SURVEY_INTERVAL (2 * SECOND)

struct criterion {
	struct cgroup_rule rule;
	char *path;  /* within the hierarchy, for BY_CGROUP_PATH; "" is its root */
	uint64_t id; /* of the cgroup that had that path at the start; or 0 */
	bool met;
};

struct watched {
	struct list link;
	int watch; /* or -1 */
	uint64_t id;
	uint64_t survey; /* the last that found it */
	char path[];	 /* within the hierarchy; "" is its root */
};

/* Returns the cgroup's id, or 0. */
static uint64_t cgroup_at(const char *folder, char ret_resolved[static PATH_MAX])
{
	struct statfs system;
	struct stat status;

	if (statfs(folder, &system) < 0 || system.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(folder, &status) < 0 || !S_ISDIR(status.st_mode) ||
	    !realpath(folder, ret_resolved))
		return 0;
	return status.st_ino;
}

/* Gives the folder that a user's path stands for, even if it returns 0 for want of a cgroup. */
static uint64_t find_cgroup(const char *mount, const char *path, char ret_folder[static PATH_MAX])
{
	const char *inside = text_after(path, mount);
	char folder[PATH_MAX];
	uint64_t id = cgroup_at(path, ret_folder);

	if (id)
		return id;
	if (inside && *inside == '/')
		path = inside;

	int length = snprintf(folder, sizeof(folder), "%s/%s", mount, path + strspn(path, "/"));

	for (length = MIN(length, PATH_MAX - 1); length > 1 && folder[length - 1] == '/';)
		folder[--length] = '\0';
	id = cgroup_at(folder, ret_folder);
	if (!id)
		memcpy(ret_folder, folder, PATH_MAX);
	return id;
}

int cgroup_check(const char *path)
{
	char mount[PATH_MAX], folder[PATH_MAX];

	if (cgroup_mount(mount) == 0 && find_cgroup(mount, path, folder))
		return 0;
	return log_error(-ENOENT,
			 "no such cgroup: %s; give a folder of the cgroup v2 hierarchy, or the "
			 "path after '0::' in /proc/PID/cgroup",
			 path);
}

static int add_criterion(struct cgroup_watch *watch, struct cgroup_rule rule)
{
	char folder[PATH_MAX];

	if (array_push(&watch->criteria, (struct criterion){ rule }) < 0)
		return -ENOMEM;
	watch->excludes |= rule.excludes;
	if (rule.by != BY_CGROUP_PATH)
		return 0;

	struct criterion *criterion = &watch->criteria.items[watch->criteria.count - 1];

	criterion->id = find_cgroup(watch->mount, rule.text, folder);

	const char *path = text_after(folder, watch->mount);

	criterion->path = strdup(path ? path : folder);
	return criterion->path ? 0 : -ENOMEM;
}

static bool meets(const struct watched *cgroup, const struct criterion *criterion)
{
	const char *text = criterion->rule.text, *below;
	struct cgroup_owner owner;
	char pod[sizeof(owner.namespace) + sizeof(owner.pod)];

	switch (criterion->rule.by) {
	case BY_CGROUP_PATH:
		below = text_after(cgroup->path, criterion->path);
		return cgroup->id == criterion->id || (below && (!*below || *below == '/'));
	case BY_UNIT:
		return cgroup_in_unit(cgroup->path, text);
	case BY_CONTAINER:
		cgroup_owner_of(cgroup->path, KUBELET_LOGS, &owner);
		return text_after(owner.container, text);
	case BY_POD:
		cgroup_owner_of(cgroup->path, KUBELET_LOGS, &owner);
		snprintf(pod, sizeof(pod), "%s/%s", owner.namespace, owner.pod);
		return *owner.pod && fnmatch(text, pod, 0) == 0;
	}
	return false;
}

static void bar_processes(const struct cgroup_watch *watch, const struct watched *cgroup)
{
	char path[2 * PATH_MAX], line[32];

	snprintf(path, sizeof(path), "%s%s/cgroup.procs", watch->mount, cgroup->path);

	CLEANUP(fclosep) FILE *pids = fopen(path, "re");

	while (pids && fgets(line, sizeof(line), pids))
		watch->bar(watch->context, strtoul(line, NULL, 10));
}

static void judge(struct cgroup_watch *watch, const struct watched *cgroup)
{
	uint8_t verdict = 0;

	for (size_t i = 0; i < watch->criteria.count; i++) {
		struct criterion *criterion = &watch->criteria.items[i];

		if (meets(cgroup, criterion)) {
			criterion->met = true;
			verdict |= criterion->rule.excludes ? CGROUP_EXCLUDED : CGROUP_INCLUDED;
		}
	}
	if ((verdict || watch->excludes) &&
	    bpf_map_update_elem(watch->map, &cgroup->id, &verdict, BPF_ANY) < 0) {
		log_warning(last_error(), "cannot profile the cgroup %s: %m", cgroup->path);
		watch->survey_at = MIN(watch->survey_at, watch->now + SURVEY_INTERVAL);
	}
	if (verdict & CGROUP_EXCLUDED)
		bar_processes(watch, cgroup);
}

/* With `for_good`, its verdict and its watch go too. */
static void forget(struct cgroup_watch *watch, struct watched *cgroup, bool for_good)
{
	if (for_good) {
		bpf_map_delete_elem(watch->map, &cgroup->id);
		inotify_rm_watch(watch->fd, cgroup->watch);
	}
	hashmap_remove(&watch->by_watch, cgroup);
	list_remove(&cgroup->link);
	free(cgroup);
}

/* Adds a cgroup to `found`, unless it has gone. */
static void find(const struct cgroup_watch *watch, const char *parent, const char *name,
		 struct list *found)
{
	size_t start = strlen(watch->mount);
	char folder[PATH_MAX];
	struct stat status;
	size_t length = snprintf(folder, sizeof(folder), "%s%s%s%s", watch->mount, parent,
				 *name ? "/" : "", name);

	if (length >= sizeof(folder) || stat(folder, &status) < 0)
		return;

	struct watched *cgroup = malloc(sizeof(*cgroup) + length - start + 1);

	if (!cgroup)
		return;
	*cgroup = (struct watched){ .id = status.st_ino, .survey = watch->survey };
	memcpy(cgroup->path, folder + start, length - start + 1);
	list_append(found, &cgroup->link);
}

/* The watch is set before the listing, so that no child can be missed by both. */
static void follow_children(struct cgroup_watch *watch, struct watched *cgroup, struct list *found)
{
	char folder[2 * PATH_MAX];

	snprintf(folder, sizeof(folder), "%s%s", watch->mount, cgroup->path);
	cgroup->watch = inotify_add_watch(watch->fd, folder, IN_CREATE | IN_DELETE | IN_ONLYDIR);
	if (cgroup->watch >= 0) {
		struct watched *earlier = hashmap_get(&watch->by_watch, &cgroup->watch);

		if (earlier)
			forget(watch, earlier, false);
	}
	if (cgroup->watch < 0 ? errno != ENOENT : hashmap_put(&watch->by_watch, cgroup) < 0) {
		log_warning(last_error(),
			    "cannot watch cgroups: %m; new ones are found late unless "
			    "fs.inotify.max_user_watches is raised");
		watch->survey_at = MIN(watch->survey_at, watch->now + SURVEY_INTERVAL);
	}

	CLEANUP(closedirp) DIR *entries = opendir(folder);

	for (struct dirent *entry; entries && (entry = readdir(entries));)
		if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") &&
		    !text_equal(entry->d_name, ".."))
			find(watch, cgroup->path, entry->d_name, found);
}

/* Judges and watches a cgroup, and all below it. */
static void walk(struct cgroup_watch *watch, const char *parent, const char *name)
{
	struct watched *cgroup;
	struct list found;

	list_init(&found);
	find(watch, parent, name, &found);
	while ((cgroup = list_first(&found, struct watched, link))) {
		list_append(&watch->cgroups, &cgroup->link);
		judge(watch, cgroup);
		follow_children(watch, cgroup, &found);
	}
}

static bool still_exists(const struct cgroup_watch *watch, const struct watched *cgroup)
{
	char folder[2 * PATH_MAX];
	struct stat status;

	snprintf(folder, sizeof(folder), "%s%s", watch->mount, cgroup->path);
	return stat(folder, &status) == 0 && status.st_ino == cgroup->id;
}

static void survey(struct cgroup_watch *watch)
{
	watch->survey++;
	watch->survey_at = NEVER;
	walk(watch, "", "");
	list_for_each(struct watched, cgroup, &watch->cgroups, link)
		if (cgroup->survey != watch->survey)
			forget(watch, cgroup, !still_exists(watch, cgroup));
}

/* By now the path may have been given to another, which has been judged too. */
static void on_removed(struct cgroup_watch *watch, const char *parent, const char *name)
{
	char path[PATH_MAX + NAME_MAX + 1];

	snprintf(path, sizeof(path), "%s/%s", parent, name);
	list_for_each(struct watched, cgroup, &watch->cgroups, link)
		if (text_equal(cgroup->path, path) && !still_exists(watch, cgroup))
			forget(watch, cgroup, true);
}

static void on_change(struct cgroup_watch *watch, const struct inotify_event *change)
{
	const struct watched *parent = hashmap_get(&watch->by_watch, &change->wd);

	if (change->mask & IN_Q_OVERFLOW)
		watch->survey_at = 0;
	else if (parent && (change->mask & IN_CREATE))
		walk(watch, parent->path, change->name);
	else if (parent && (change->mask & IN_DELETE))
		on_removed(watch, parent->path, change->name);
}

void cgroup_watch_follow(struct cgroup_watch *watch, uint64_t now)
{
	watch->now = now;
	if (!watch->active)
		return;

	/* One read a call, so that a storm of cgroups cannot hold up the samples. */
	_Alignas(struct inotify_event) char changes[16 * KIB];
	ssize_t size = read(watch->fd, changes, sizeof(changes));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *change = (const void *)(changes + at);

		on_change(watch, change);
		at += (ssize_t)(sizeof(*change) + change->len);
	}
	if (now >= watch->survey_at)
		survey(watch);
}

int cgroup_watch_start(struct cgroup_watch *watch, const struct scope *scope, int map)
{
	static const char *const kinds[] = { "cgroup", "unit", "container", "pod" };
	int r = cgroup_mount(watch->mount);

	if (r < 0)
		return log_error(r, "this scope needs the cgroup v2 hierarchy; mount it");
	watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (watch->fd < 0)
		return log_error(last_error(),
				 "cannot watch cgroups: %m; raise fs.inotify.max_user_instances");
	watch->active = true;
	watch->map = map;
	watch->by_watch = HASHMAP_OF(struct watched, watch);
	list_init(&watch->cgroups);
	for (size_t i = 0; r == 0 && i < scope->cgroup_count; i++)
		r = add_criterion(watch, (struct cgroup_rule){ BY_CGROUP_PATH, scope->cgroups[i] });
	for (size_t i = 0; r == 0 && i < scope->rule_count; i++)
		r = add_criterion(watch, scope->rules[i]);
	if (r < 0)
		return log_error(r, "cannot watch cgroups: %m");
	survey(watch);
	for (size_t i = 0; i < watch->criteria.count; i++)
		if (!watch->criteria.items[i].met)
			log_warning(0, "no %s matches '%s' yet",
				    kinds[watch->criteria.items[i].rule.by],
				    watch->criteria.items[i].rule.text);
	return 0;
}

void cgroup_watch_release(struct cgroup_watch *watch)
{
	if (!watch->active)
		return;
	list_for_each(struct watched, cgroup, &watch->cgroups, link)
		forget(watch, cgroup, false);
	for (size_t i = 0; i < watch->criteria.count; i++)
		free(watch->criteria.items[i].path);
	free(watch->criteria.items);
	hashmap_clear(&watch->by_watch);
	close(watch->fd);
	*watch = (struct cgroup_watch){ 0 };
}
