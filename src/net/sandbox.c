#include "net/sandbox.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "base/privileges.h"

/* clang-format off */
static const int common_calls[] = {
	SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek),
	SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(eventfd2), SCMP_SYS(pipe2),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(select), SCMP_SYS(pselect6),
	SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(sendto), SCMP_SYS(sendmsg),
	SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(getsockname), SCMP_SYS(getpeername),
	SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(madvise),
	SCMP_SYS(futex), SCMP_SYS(getrandom), SCMP_SYS(getpid), SCMP_SYS(sysinfo),
	SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(clock_nanosleep),
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
	SCMP_SYS(restart_syscall), SCMP_SYS(exit), SCMP_SYS(exit_group),
};

static const int server_calls[] = { SCMP_SYS(accept4), SCMP_SYS(shutdown), SCMP_SYS(sendfile) };

/* Most are the resolver's, which runs on a thread and loads the modules of nsswitch.conf. */
static const int client_calls[] = {
	SCMP_SYS(connect), SCMP_SYS(shutdown), SCMP_SYS(socketpair), SCMP_SYS(sendmmsg),
	SCMP_SYS(newfstatat), SCMP_SYS(stat), SCMP_SYS(statx), SCMP_SYS(access), SCMP_SYS(faccessat),
	SCMP_SYS(getdents64), SCMP_SYS(mprotect), SCMP_SYS(set_robust_list), SCMP_SYS(rseq),
	SCMP_SYS(uname), SCMP_SYS(gettid), SCMP_SYS(sched_yield),
	SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(getgid), SCMP_SYS(getegid),
};
/* clang-format on */

/* A call that is allowed if one of its arguments, under a mask, has a value. */
struct condition {
	int call;
	unsigned argument;
	uint32_t mask;
	uint32_t value;
};

static const struct condition common_conditions[] = {
	{ SCMP_SYS(fcntl), 1, ~0U, F_GETFD },
	{ SCMP_SYS(fcntl), 1, ~0U, F_SETFD },
	{ SCMP_SYS(fcntl), 1, ~0U, F_GETFL },
	{ SCMP_SYS(fcntl), 1, ~0U, F_SETFL },
};

static const struct condition client_conditions[] = {
	{ SCMP_SYS(openat), 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
	{ SCMP_SYS(socket), 0, ~0U, AF_INET },
	{ SCMP_SYS(socket), 0, ~0U, AF_INET6 },
	{ SCMP_SYS(ioctl), 1, ~0U, FIONREAD },
	{ SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD },
};

/* For nscd and systemd-resolved. */
static const struct condition local_socket = { SCMP_SYS(socket), 0, ~0U, AF_UNIX };

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

static int allow(scmp_filter_ctx filter, const int *calls, size_t count)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return r;
}

static int allow_if(scmp_filter_ctx filter, const struct condition *conditions, size_t count)
{
	int r = 0;

	for (const struct condition *each = conditions; r == 0 && each < conditions + count; each++)
		r = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, each->call, 1,
			SCMP_CMP(each->argument, SCMP_CMP_MASKED_EQ, each->mask, each->value));
	return r;
}

static int allow_client(scmp_filter_ctx filter)
{
	int r = allow(filter, client_calls, ARRAY_SIZE(client_calls));

	r = r ?: allow_if(filter, client_conditions, ARRAY_SIZE(client_conditions));
	/* Where root's ids could not be given up, local services would take us for root. */
	if (r == 0 && geteuid() != 0)
		r = allow_if(filter, &local_socket, 1);
	/* A filter cannot see the flags of clone3(). Told that there is none, glibc uses clone().
	 */
	return r ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
}

static int filter_system_calls(enum sandbox sandbox)
{
	/* Libraries probe for files and features, and cope with a refusal. */
	CLEANUP(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? allow(filter, common_calls, ARRAY_SIZE(common_calls)) : -ENOMEM;

	r = r ?: allow_if(filter, common_conditions, ARRAY_SIZE(common_conditions));
	if (r == 0)
		r = sandbox == SANDBOX_CLIENT
			    ? allow_client(filter)
			    : allow(filter, server_calls, ARRAY_SIZE(server_calls));
	return r ?: seccomp_load(filter);
}

/* One that is not there needs no rule. */
static void allow_reading(int ruleset, const char *folder)
{
	CLEANUP(closep) int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct landlock_path_beneath_attr rule = {
		LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR, fd
	};

	if (fd >= 0)
		syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* Hides even the files that anyone may read, but for the system's own. It needs Landlock. */
static int hide_files(void)
{
	static const char *const folders[] = { "/etc", "/usr", "/lib", "/lib64" };
	/* These may be links that lead elsewhere, to a file that is replaced from time to time. */
	static const char *const links[] = { "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf",
					     "/etc/ssl/certs",
					     "/etc/ssl/certs/ca-certificates.crt" };
	struct landlock_ruleset_attr handled = { (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1 };
	CLEANUP(closep)
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0)
		return errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM ? 0 : last_error();
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		allow_reading(ruleset, folders[i]);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		CLEANUP(freep) char *target = realpath(links[i], NULL);

		if (target)
			allow_reading(ruleset, dirname(target));
	}
	return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? last_error() : 0;
}

int sandbox_enter(enum sandbox sandbox)
{
	int r = privileges_drop();

	/* A change of user undoes this, so it comes second. */
	if (r == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return last_error();
	if (r == 0 && sandbox == SANDBOX_CLIENT)
		r = hide_files();
	return r ?: filter_system_calls(sandbox);
}
