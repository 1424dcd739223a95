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
#include "base/text.h"

#define LAST_WAIT_MILLISECONDS 200

static int spawn(const char *executable, const struct role *role, int socket, pid_t *ret)
{
	char *arguments[] = { "pilotlight", HELPER_ARGUMENT, (char *)role->name, NULL };
	/* The rest of the environment may hold secrets, and a worker is not to be trusted. */
	char *environment[] = { NULL, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	for (char **variable = environ; variable && *variable; variable++)
		if (text_after(*variable, "LD_LIBRARY_PATH="))
			environment[0] = *variable;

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

int spawn_helper(const char *executable, const struct role *role, pid_t *ret_pid, int *ret_socket)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	CLEANUP(closep) int ours = ends[0];
	CLEANUP(closep) int theirs = ends[1];

	if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
		return last_error();

	int r = spawn(executable, role, theirs, ret_pid);

	if (r == 0)
		*ret_socket = take_fd(&ours);
	return r;
}

bool spawned_made_progress(pid_t pid, int socket, uint64_t *cpu_time)
{
	uint64_t before = *cpu_time;
	char path[32], status[64];
	clockid_t clock;

	/* The state comes first: a process that just fell asleep has then been seen to run. */
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);

	bool runnable = file_read_line(path, status, sizeof(status)) >= 0 && strstr(status, ") R ");

	if (clock_getcpuclockid(pid, &clock) == 0)
		*cpu_time = clock_read(clock);
	return runnable || *cpu_time != before ||
	       poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, 0) > 0;
}

int process_exit_fd(pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? last_error() : fd;
}

static int on_exit_fd(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *pid)
{
	waitpid((pid_t)(intptr_t)pid, NULL, WNOHANG);
	sd_event_source_set_floating(sd_event_source_ref(source), false);
	sd_event_source_disable_unref(source);
	return 0;
}

void spawned_end(sd_event *loop, pid_t pid)
{
	CLEANUP(closep) int fd = process_exit_fd(pid);
	sd_event_source *source;

	kill(pid, SIGKILL);
	if (loop && fd >= 0 &&
	    sd_event_add_io(loop, &source, fd, EPOLLIN, on_exit_fd, (void *)(intptr_t)pid) >= 0) {
		take_fd(&fd);
		sd_event_source_set_io_fd_own(source, true);
		sd_event_source_set_floating(source, true);
		sd_event_source_unref(source);
		return;
	}
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, LAST_WAIT_MILLISECONDS);
	waitpid(pid, NULL, WNOHANG);
}
