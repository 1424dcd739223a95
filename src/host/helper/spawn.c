#include "host/helper/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/installed.h"
#include "base/text.h"

#define LAST_WAIT_MILLISECONDS 200

static int spawn(const char *executable, const struct role *role, bool is_aside, int socket,
		 pid_t *ret)
{
	char *arguments[] = { "pilotlight", HELPER_ARGUMENT, (char *)role->name, NULL };
	/* The rest of the environment may hold secrets, and a worker is not to be trusted. */
	char *environment[] = { is_aside ? HELPER_ASIDE "=1" : NULL, NULL, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	for (char **variable = environ; variable && *variable; variable++)
		if (text_after(*variable, "LD_LIBRARY_PATH="))
			environment[is_aside] = *variable;

	/* A session of its own keeps the terminal, and so Ctrl-C, away from it. */
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);

	int r = posix_spawn_file_actions_adddup2(&actions, socket, HELPER_SOCKET);

	/* Nor may it write to our output. */
	for (int fd = STDOUT_FILENO; r == 0 && fd <= STDERR_FILENO; fd++)
		r = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
	if (r == 0)
		r = posix_spawn(ret, executable, &actions, &attributes, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int spawn_helper(const char *executable, const struct role *role, bool is_aside,
		 struct spawned *ret)
{
	CLEANUP(freep)
	char *program = role->program ? installed_helper_of(executable, role->program) : NULL;
	int ends[2];

	if (role->program && !program)
		return -ENOENT;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	CLEANUP(closep) int ours = ends[0];
	CLEANUP(closep) int theirs = ends[1];

	if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
		return last_error();

	pid_t pid = 0;
	int r = spawn(program ?: executable, role, is_aside, theirs, &pid);

	if (r < 0)
		return r;
	closep(&theirs); /* which makes room for the next, even at the limit */

	int pidfd = process_exit_fd(pid);

	if (pidfd >= 0) {
		*ret = (struct spawned){ pid, pidfd, take_fd(&ours) };
		return 0;
	}
	if (pidfd != -ESRCH && kill(pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)); /* it has had no work to be stuck in */
	return pidfd;
}

uint64_t spawned_cpu_time(const struct spawned *process)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(process->pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		return process->cpu_time;
	return timespec_nanoseconds(time);
}

bool spawned_made_progress(struct spawned *process)
{
	uint64_t before = process->cpu_time;
	char path[32], status[64];

	/* The state comes first: a process that just fell asleep has then been seen to run. */
	snprintf(path, sizeof(path), "/proc/%d/stat", process->pid);

	bool runnable = file_read_line(path, status, sizeof(status)) >= 0 && strstr(status, ") R ");

	process->cpu_time = spawned_cpu_time(process);
	return runnable || process->cpu_time != before ||
	       poll(&(struct pollfd){ .fd = process->socket, .events = POLLIN }, 1, 0) > 0;
}

int process_exit_fd(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? last_error() : fd;
}

static void reap(int pidfd)
{
	waitid(P_PIDFD, pidfd, &(siginfo_t){ 0 }, WEXITED | WNOHANG);
}

/*
 * Not a child source of sd-event's: one of those fails the whole loop with ECHILD if the program
 * that we are a library in ignores SIGCHLD, or reaps the child first.
 */
static int on_exit_fd(sd_event_source *source, int pidfd, UNUSED uint32_t events,
		      UNUSED void *context)
{
	reap(pidfd);
	sd_event_source_set_floating(sd_event_source_ref(source), false);
	sd_event_source_disable_unref(source);
	return 0;
}

void spawned_end(struct spawned *process, sd_event *loop)
{
	CLEANUP(closep) int pidfd = take_fd(&process->pidfd);
	sd_event_source *source;

	closep(&process->socket);
	syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
	if (loop && sd_event_add_io(loop, &source, pidfd, EPOLLIN, on_exit_fd, NULL) >= 0) {
		take_fd(&pidfd);
		sd_event_source_set_io_fd_own(source, true);
		sd_event_source_set_floating(source, true);
		sd_event_source_unref(source);
		return;
	}
	poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, LAST_WAIT_MILLISECONDS);
	reap(pidfd);
}
