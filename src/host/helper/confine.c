#include "host/helper/confine.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/privileges.h"

#define MAX_MEMORY (2 * GIB)

static const int allowed_calls[] = {
	SCMP_SYS(read),		 SCMP_SYS(pread64),
	SCMP_SYS(write),	 SCMP_SYS(writev),
	SCMP_SYS(lseek),	 SCMP_SYS(fstat),
	SCMP_SYS(close),	 SCMP_SYS(dup),
	SCMP_SYS(recvmsg),	 SCMP_SYS(sendmsg),
	SCMP_SYS(brk),		 SCMP_SYS(mmap),
	SCMP_SYS(mremap),	 SCMP_SYS(munmap),
	SCMP_SYS(madvise),	 SCMP_SYS(futex),
	SCMP_SYS(clock_gettime), SCMP_SYS(getrandom),
	SCMP_SYS(getpid),	 SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(rt_sigreturn),	 SCMP_SYS(restart_syscall),
	SCMP_SYS(exit),		 SCMP_SYS(exit_group),
	SCMP_SYS(sysinfo), /* for qsort */
};

static int limit_resources(void)
{
	CLEANUP(closep) int oom_score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	struct rlimit memory;

	/* If memory runs short, this is the process that the host can best do without. */
	if (oom_score >= 0 && write(oom_score, "1000", 4) < 0)
		log_debug(last_error(), "cannot raise the OOM score: %m");
	if (getrlimit(RLIMIT_AS, &memory) < 0)
		return last_error();
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
	memory.rlim_cur = memory.rlim_max = MIN(memory.rlim_cur, MAX_MEMORY);
#endif
	if (setrlimit(RLIMIT_AS, &memory) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) < 0)
		return last_error();
	return 0;
}

static int filter_system_calls(void)
{
	/* Libraries probe for files and features, and cope with a refusal. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(allowed_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	/*
	 * How glibc spells fstat, by which libelf bounds its reads. A filter cannot see that the
	 * path is empty, so this also tells the size, times and owner of any file that nobody can
	 * reach.
	 */
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
				     SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH));
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, F_GETFD));
	if (r == 0)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
				     SCMP_A1(SCMP_CMP_EQ, F_DUPFD_CLOEXEC));
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

int confine_privileges(void)
{
	return limit_resources() ?: privileges_drop();
}

int confine(void)
{
	int r = confine_privileges() ?: filter_system_calls();

	if (r < 0)
		return log_error(r, "cannot confine the process that parses files: %m; "
				    "the kernel needs CONFIG_SECCOMP_FILTER");
	return 0;
}
