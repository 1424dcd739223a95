#include "host/cgroup/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <mntent.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/workload.h"

#define ROOT_CGROUP_ID 1
#define FILEID_KERNFS 0xfe
#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

static bool has_id(const char *path, uint64_t id)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_ino == id;
}

int cgroup_mount(char ret[static PATH_MAX])
{
	CLEANUP(fclosep) FILE *mounts = fopen("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;
	int r = -ENOENT;

	/* A container may have its own part of the hierarchy, and the host's whole one too. */
	while (mounts && getmntent_r(mounts, &mount, strings, sizeof(strings)))
		if (text_equal(mount.mnt_type, "cgroup2") &&
		    (r < 0 ||
		     (!has_id(ret, ROOT_CGROUP_ID) && has_id(mount.mnt_dir, ROOT_CGROUP_ID)))) {
			snprintf(ret, PATH_MAX, "%s", mount.mnt_dir);
			r = 0;
		}
	return r;
}

/* A cgroup's id is also its file handle. Using one takes CAP_DAC_READ_SEARCH. */
static const char *path_by_handle(const char *mount, uint64_t id, char text[static PATH_MAX])
{
	union {
		struct file_handle handle;
		uint8_t room[sizeof(struct file_handle) + sizeof(id)];
	} wanted = { .handle = { sizeof(id), FILEID_KERNFS } };
	char link[32];

	memcpy(wanted.room + offsetof(struct file_handle, f_handle), &id, sizeof(id));

	CLEANUP(closep) int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closep)
	int fd = root < 0 ? -1 : open_by_handle_at(root, &wanted.handle, O_PATH | O_CLOEXEC);

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = fd < 0 ? -1 : readlink(link, text, PATH_MAX - 1);

	if (length < 0)
		return NULL;
	text[length] = '\0';
	return text_after(text, mount);
}

/* The v2 hierarchy is on the last line. */
static const char *path_by_process(pid_t pid, char text[static PATH_MAX])
{
	char file[32];

	snprintf(file, sizeof(file), "/proc/%d/cgroup", pid);
	if (file_read_line(file, text, PATH_MAX) < 0)
		return NULL;
	return text_after(strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text, "0::");
}

int cgroup_path(const char *mount, uint64_t id, pid_t pid, char ret[static PATH_MAX])
{
	char text[PATH_MAX], whole[2 * PATH_MAX];
	const char *path = path_by_handle(mount, id, text);

	if (!path)
		path = path_by_process(pid, text);
	if (!path)
		return -ENOENT;
	snprintf(whole, sizeof(whole), "%s%s", mount, path);
	if (!has_id(whole, id))
		return -ENOENT;
	snprintf(ret, PATH_MAX, "%s", *path ? path : "/");
	return 0;
}

/* Copies out the next component of a path, and steps over it. */
static bool next_name(const char **path, char name[static NAME_MAX + 1])
{
	*path += strspn(*path, "/");

	size_t length = strcspn(*path, "/");
	/* Systemd puts this before a name that could clash with one of the kernel's files. */
	bool escaped = **path == '_';

	snprintf(name, NAME_MAX + 1, "%.*s", (int)(length - escaped), *path + escaped);
	*path += length;
	return length > 0;
}

static bool is_unit(const char *name)
{
	static const char *const suffixes[] = { ".service", ".scope", ".socket", ".mount",
						".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(name, suffixes[i]))
			return true;
	return false;
}

/* Whether systemd goes on to name the cgroups below this one. */
static bool holds_units(const char *name)
{
	return !is_unit(name) || text_after(name, "user@");
}

/* Runtimes write the id bare, or as in "docker-ID.scope" and "x.slice:cri-containerd:ID". */
static const char *container_id_in(const char *name)
{
	size_t end = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);

	if (end < CONTAINER_ID_LENGTH || strstr(name, "-conmon-")) /* which only watches one */
		return NULL;

	const char *id = name + end - CONTAINER_ID_LENGTH;
	bool stands_alone = id == name || id[-1] == '-' || id[-1] == ':';

	return stands_alone && strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH ? id : NULL;
}

/* "podUID", or "kubepods-burstable-podUID.slice" with underscores. A static pod's has no dashes. */
static void find_pod_uid(const char *name, struct cgroup_owner *owner)
{
	const char *inner = strstr(name, "-pod");
	const char *uid = inner ? inner + strlen("-pod") : text_after(name, "pod");
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;

	if (length != 32 && length != 36)
		return;
	for (size_t i = 0; i < length; i++)
		owner->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
}

/* Finds the entry of a log folder that ends so, and copies out the rest of its name. */
static bool find_log(const char *logs, const char *folder, const char *ending,
		     char ret[static NAME_MAX + 1])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", logs, folder);

	CLEANUP(closedirp) DIR *entries = opendir(path);

	for (struct dirent *entry; entries && (entry = readdir(entries));)
		if (text_ends_with(entry->d_name, ending)) {
			snprintf(ret, NAME_MAX + 1, "%.*s",
				 (int)(strlen(entry->d_name) - strlen(ending)), entry->d_name);
			return true;
		}
	return false;
}

/* The kubelet makes pods/NAMESPACE_POD_UID, and containers/POD_NAMESPACE_CONTAINER-ID.log. */
static void ask_kubelet(const char *logs, struct cgroup_owner *owner)
{
	char ending[80], name[NAME_MAX + 1];

	snprintf(ending, sizeof(ending), "_%s", owner->pod_uid);
	if (find_log(logs, "pods", ending, name))
		(void)sscanf(name, "%63[^_]_%253[^_]", owner->namespace, owner->pod);
	snprintf(ending, sizeof(ending), "-%s.log", owner->container);
	if (*owner->container && find_log(logs, "containers", ending, name))
		(void)sscanf(name, "%253[^_]_%63[^_]_%63[^_]", owner->pod, owner->namespace,
			     owner->container_name);
}

void cgroup_owner_of(const char *path, const char *logs, struct cgroup_owner *ret)
{
	char name[NAME_MAX + 1];

	*ret = (struct cgroup_owner){ 0 };
	while (!*ret->container && next_name(&path, name)) {
		const char *id = container_id_in(name);

		if (is_unit(name) && holds_units(ret->unit))
			memcpy(ret->unit, name, sizeof(name));
		if (!*ret->pod_uid)
			find_pod_uid(name, ret);
		if (id)
			memcpy(ret->container, id, CONTAINER_ID_LENGTH);
	}
	if (*ret->pod_uid)
		ask_kubelet(logs, ret);
}

bool cgroup_in_unit(const char *path, const char *glob)
{
	char pattern[2 * NAME_MAX], name[NAME_MAX + 1];

	snprintf(pattern, sizeof(pattern), "%s%s", glob,
		 is_unit(glob) || text_ends_with(glob, ".slice") ? "" : ".service");
	while (next_name(&path, name)) {
		/* Backslashes are common in the names of units. */
		if (fnmatch(pattern, name, FNM_NOESCAPE) == 0)
			return true;
		if (!holds_units(name) || container_id_in(name))
			break;
	}
	return false;
}

/* As systemd-run makes them up: run-u12, run-r0f3a..., run-p123-i456. Timers for podman too. */
static bool is_generated(const char *unit)
{
	const char *rest = text_after(unit, "run-");

	if (rest && text_equal(rest + strspn(rest, HEX_DIGITS "urpi-"), ".service"))
		return true;
	for (; *unit && *unit != '@'; unit++)
		if (strspn(unit, HEX_DIGITS) >= 32)
			return true;
	return false;
}

bool cgroup_service_name(const struct cgroup_owner *owner, char *name, size_t size)
{
	const char *unit = owner->unit;

	if (*owner->pod && strchr(owner->pod_uid, '-')) {
		snprintf(name, size, "%s/%.*s", owner->namespace,
			 (int)workload_name_length(owner->pod), owner->pod);
		return true;
	}
	if (*owner->container_name) { /* a static pod's name ends with that of its node */
		snprintf(name, size, "%s/%s", owner->namespace, owner->container_name);
		return true;
	}
	/* A scope's name is always made up, and a container is not the service that runs it. */
	if (*owner->container || !text_ends_with(unit, ".service") || is_generated(unit))
		return false;

	size_t length = MIN(strcspn(unit, "@"), strlen(unit) - strlen(".service"));

	snprintf(name, size, "%.*s", (int)length, unit);
	return length > 0;
}
