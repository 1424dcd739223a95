#include "collect/live/child.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/parse.h"
#include "host/helper/spawn.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static int become(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
	    setuid(user->pw_uid) < 0 || setenv("HOME", user->pw_dir, true) < 0 ||
	    setenv("USER", user->pw_name, true) < 0 || setenv("LOGNAME", user->pw_name, true) < 0)
		return last_error();
	return 0;
}

static void leave_terminal(void)
{
	CLEANUP(closep) int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(null, fd);
}

static _Noreturn void run(int gate, char **argv, const struct passwd *user)
{
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);

	int error = user ? become(user) : 0;

	if (user && error < 0) {
		(void)log_error(error,
				"cannot become %s: %m; --run-as needs CAP_SETUID and CAP_SETGID",
				user->pw_name);
		_exit(EXIT_OWN_FAILURE);
	}
	execvp(argv[0], argv);
	error = last_error();
	send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static const struct passwd *find_user(const char *name)
{
	const struct passwd *user = getpwnam(name);
	uint64_t uid;

	return !user && parse_unsigned(name, &uid) == 0 && uid <= UINT32_MAX ? getpwuid(uid) : user;
}

int child_fork(struct child *child, char **argv, const char *user_name)
{
	const struct passwd *user = user_name ? find_user(user_name) : NULL;
	int ends[2];

	if (user_name && !user)
		return log_error(-ENOENT,
				 "no such user: %s; give --run-as a name from 'getent passwd'",
				 user_name);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return log_error(last_error(), "cannot start %s: %m", argv[0]);

	CLEANUP(closep) int ours = ends[0];
	CLEANUP(closep) int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return log_error(last_error(), "cannot start %s: %m", argv[0]);
	if (pid == 0) {
		close(ours);
		if (child->has_no_terminal)
			leave_terminal();
		run(theirs, argv, user);
	}
	signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, the status would be thrown away */
	*child = (struct child){ argv[0], pid, take_fd(&ours), process_exit_fd(pid) };
	return child->exit_fd < 0 ? log_error(child->exit_fd, "cannot watch %s: %m", argv[0]) : 0;
}

bool child_let_go(struct child *child)
{
	CLEANUP(closep) int gate = take_fd(&child->gate);
	int error;

	if (send(gate, "", 1, MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(gate, &error, sizeof(error))) != sizeof(error))
		return true;
	(void)log_error(error, "cannot run %s: %m; check its path and its permissions",
			child->name);
	child_reap(child);
	return false;
}

void child_reap(struct child *child)
{
	int status = 0;

	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
		child->status = EXIT_OWN_FAILURE;
	else
		child->status = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status)
						    : WEXITSTATUS(status);
	child->was_killed = WIFSIGNALED(status);
	child->reaped = true;
}

void child_release(struct child *child)
{
	if (!child->pid)
		return;
	if (child->gate >= 0) {
		closep(&child->gate);
		child_reap(child);
	}
	closep(&child->exit_fd);
}
