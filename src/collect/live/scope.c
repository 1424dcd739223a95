#include "collect/live/scope.h"

#include <poll.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "collect/live/host.h"
#include "host/helper/spawn.h"

/* A number from /proc/PID/status, or 0. The name comes first there, with its newlines escaped. */
static pid_t status_field(pid_t pid, const char *field)
{
	char path[32], status[512];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);

	const char *line =
		file_read_line(path, status, sizeof(status)) < 0 ? NULL : strstr(status, field);

	return line ? (pid_t)strtol(line + strlen(field), NULL, 10) : 0;
}

static pid_t process_of(pid_t thread)
{
	return status_field(thread, "\nTgid:");
}

int scope_check(const struct scope *scope)
{
	for (size_t i = 0; i < scope->pid_count; i++)
		if (!process_of(scope->pids[i]))
			return log_error(-ESRCH,
					 "no such process: %d; give a pid as 'ps' shows it in this "
					 "pid namespace",
					 scope->pids[i]);
	for (size_t i = 0; i < scope->cgroup_count; i++)
		if (cgroup_check(scope->cgroups[i]) < 0)
			return -ENOENT;
	return 0;
}

static void load_only_if(struct bpf_object *bpf, const char *program, bool needed)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(bpf, program), needed);
}

struct sampler_config scope_configure(const struct scope *scope, struct bpf_object *bpf)
{
	bool excludes = scope_has_rule(scope, true);
	bool selects = excludes || !scope_is_all(scope);

	if (!selects)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(bpf, "pid_sets"), 1);
	if (scope->cgroup_count || scope->rule_count)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(bpf, "cgroups"),
					 MAX_JUDGED_CGROUPS);
	load_only_if(bpf, "on_fork", selects);
	load_only_if(bpf, "on_exec", selects);
	load_only_if(bpf, "on_rename", excludes);
	load_only_if(bpf, "on_move", excludes);
	return (struct sampler_config){
		.pid_namespace = host_pid_namespace(),
		.command_pid = scope->command,
		.in_host_namespace = host_pid_namespace() == INITIAL_PID_NAMESPACE,
		.scope_all = scope_is_all(scope),
		.scope_pids = scope->pid_count || scope->command,
		.scope_cgroups = scope->cgroup_count || scope->rule_count,
		.scope_excludes = excludes,
	};
}

static uint64_t *word_of(const struct live_scope *live, enum pid_set set, uint32_t pid)
{
	return (uint64_t *)live->pid_sets.items + PID_WORD(set, pid % PID_LIMIT);
}

static bool is_in(const struct live_scope *live, enum pid_set set, uint32_t pid)
{
	return __atomic_load_n(word_of(live, set, pid), __ATOMIC_RELAXED) & PID_BIT(pid);
}

static void choose(const struct live_scope *live, uint32_t pid)
{
	__atomic_fetch_or(word_of(live, PIDS_CHOSEN, pid), PID_BIT(pid), __ATOMIC_SEQ_CST);
}

static void bar(void *live, uint32_t pid)
{
	if (!is_in(live, PIDS_BARRED, pid))
		__atomic_fetch_or(word_of(live, PIDS_BARRED, pid), PID_BIT(pid), __ATOMIC_SEQ_CST);
}

/* A child's pid may be lower than its parent's, so one pass is not enough. */
static void choose_descendants(const struct live_scope *live)
{
	CLEANUP(closedirp) DIR *proc = opendir("/proc");

	for (bool grew = true; proc && grew; rewinddir(proc)) {
		grew = false;
		for (struct dirent *entry; (entry = readdir(proc));) {
			pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

			if (pid > 0 && !is_in(live, PIDS_CHOSEN, pid) &&
			    is_in(live, PIDS_CHOSEN, status_field(pid, "\nPPid:"))) {
				choose(live, pid);
				grew = true;
			}
		}
	}
}

int live_scope_init(struct live_scope *live, const struct bpf_object *bpf,
		    const struct scope *scope)
{
	*live = (struct live_scope){
		.all = scope_is_all(scope) && !scope_has_rule(scope, true),
		.command = scope->command,
		.cgroups = { .bar = bar, .context = live },
	};
	if (live->all)
		return 0;

	int r = shared_array_of(&live->pid_sets, bpf_object__find_map_by_name(bpf, "pid_sets"));

	if (r == 0 && (scope->cgroup_count || scope->rule_count))
		r = cgroup_watch_start(&live->cgroups, scope,
				       bpf_object__find_map_fd_by_name(bpf, "cgroups"));
	for (size_t i = 0; r == 0 && i < scope->pid_count; i++) {
		pid_t pid = process_of(scope->pids[i]);

		if (pid)
			choose(live, pid);
	}
	if (r == 0 && scope->pid_count)
		choose_descendants(live);
	return r;
}

void live_scope_release(struct live_scope *live)
{
	cgroup_watch_release(&live->cgroups);
	shared_array_unmap(&live->pid_sets);
}

bool live_scope_bars(const struct live_scope *live, uint32_t pid)
{
	return live->cgroups.excludes && is_in(live, PIDS_BARRED, pid);
}

bool live_scope_admits(const struct live_scope *live, uint32_t pid)
{
	if (live->cgroups.excludes)
		return is_in(live, PIDS_ADMITTED, pid) && !is_in(live, PIDS_BARRED, pid);
	/* The command's records of its exec come before the program that marks it has run. */
	return live->all || pid == (uint32_t)live->command || is_in(live, PIDS_ADMITTED, pid) ||
	       is_in(live, PIDS_CHOSEN, pid);
}

static bool is_running(pid_t pid)
{
	CLEANUP(closep) int fd = process_exit_fd(pid);

	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 0;
}

bool live_scope_has_pids(const struct live_scope *live)
{
	for (uint32_t first = 0; !live->all && first < PID_LIMIT; first += 64)
		for (uint64_t bits = *word_of(live, PIDS_CHOSEN, first); bits; bits &= bits - 1)
			if (is_running((pid_t)first + __builtin_ctzll(bits)))
				return true;
	return false;
}
