/*
 * In the shared library, helpers are started from the installed program. Structs cross to them as
 * they lie in memory, so it must be the very one that was built with us. It is kept open, so that
 * an upgrade does not disturb a process that has once started a session.
 */
#include "collect/live/executable.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "base/installed.h"
#include "base/log.h"

/* Written by build.mk, from the program. */
extern const uint8_t program_build_id[20];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *program;	   /* NULL if there is none */
static char kept_open[32]; /* its path in /proc, once it has been checked */

/* Now, since the loader's path to us may be relative to a folder that the process will leave. */
__attribute__((constructor)) static void find_program(void)
{
	Dl_info library;

	if (dladdr(&lock, &library))
		program = installed_program(library.dli_fname);
}

/* Linkers put the build ID in the first page. */
static bool is_our_build(int fd)
{
	uint8_t head[4 * KIB];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	return size > 0 && memmem(head, size, program_build_id, sizeof(program_build_id));
}

static int open_program(void)
{
	if (!program)
		return log_error(-ENOENT, "libpilotlight needs the pilotlight program, in the bin "
					  "folder of its own prefix; install them together");

	CLEANUP(closep) int first = open(program, O_RDONLY | O_CLOEXEC);
	/* A helper's standard descriptors are replaced before it runs exec. */
	CLEANUP(closep) int fd = first < 0 ? -1 : fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0 || access(program, X_OK) < 0)
		return log_error(last_error(), "cannot run %s: %m", program);
	if (!is_our_build(fd))
		return log_error(-ENOEXEC,
				 "%s and libpilotlight " VERSION
				 " are of different builds; install "
				 "them together, and restart this process after an upgrade",
				 program);
	snprintf(kept_open, sizeof(kept_open), "/proc/self/fd/%d", take_fd(&fd));
	return 0;
}

int session_executable(const char **ret)
{
	pthread_mutex_lock(&lock);

	int r = *kept_open ? 0 : open_program();

	pthread_mutex_unlock(&lock);
	if (r == 0)
		*ret = kept_open;
	return r;
}
