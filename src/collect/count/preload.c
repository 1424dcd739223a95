#include "collect/count/preload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/installed.h"
#include "base/log.h"
#include "collect/count/counters.h"
#include "collect/count/read.h"

#define LIBRARY "libpilotlight-count.so.0"

static char *joined(const char *first, const char *separator, const char *second)
{
	char *text;

	return asprintf(&text, "%s%s%s", first, separator, second) < 0 ? NULL : text;
}

/* A child may become any user. So anyone may write the file, but only they are told its name. */
static int make_counters(struct preload *preload)
{
	const char *parent = getenv("TMPDIR");
	char whole[PATH_MAX], name[32];
	uint64_t secret;

	if (!parent || !realpath(parent, whole))
		snprintf(whole, sizeof(whole), "%s",
			 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");

	CLEANUP(freep) char *folder = joined(whole, "/", "pilotlight-count-XXXXXX");

	if (!folder || getrandom(&secret, sizeof(secret), 0) < 0 || !mkdtemp(folder))
		return log_error(last_error(), "cannot make a folder in %s: %m; set TMPDIR", whole);
	snprintf(name, sizeof(name), "%016" PRIx64, secret);
	preload->folder = TAKE(folder);
	preload->counters = joined(preload->folder, "/", name);

	CLEANUP(closep)
	int fd = preload->counters
			 ? open(preload->counters, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
			 : -1;

	if (fd < 0 || fchmod(fd, 0666) < 0 || chmod(preload->folder, 0711) < 0)
		return log_error(last_error(), "cannot make a file in %s: %m; set TMPDIR", whole);
	return 0;
}

static int set_environment(struct preload *preload, const char *library)
{
	const char *others = getenv("LD_PRELOAD");

	if (strpbrk(library, " :")) {
		preload->link = joined(preload->folder, "/", LIBRARY);
		if (!preload->link || symlink(library, preload->link) < 0)
			return last_error();
		library = preload->link;
	}

	/* Ours goes last, since a sanitizer's must be first. */
	CLEANUP(freep) char *list = joined(others ? others : "", others ? ":" : "", library);

	if (!list || setenv("LD_PRELOAD", list, true) < 0 ||
	    setenv(COUNTERS_VARIABLE, preload->counters, true) < 0)
		return last_error();
	return 0;
}

int preload_prepare(struct preload *preload)
{
	CLEANUP(freep) char *library = installed_library(LIBRARY);

	if (!library)
		return log_error(-ENOENT, "cannot find " LIBRARY "; install pilotlight again");

	int r = make_counters(preload);

	if (r < 0)
		return r;
	r = set_environment(preload, library);
	return r < 0 ? log_error(r, "cannot preload %s: %m", library) : 0;
}

int preload_collect(const struct preload *preload, struct calls *calls)
{
	CLEANUP(input_close) struct input input = { .fd = -1 };
	int r = input_open(&input, preload->counters);

	return r < 0 || !input.bytes.size ? r : counters_add(calls, &input);
}

void preload_release(struct preload *preload)
{
	char *paths[] = { preload->link, preload->counters, preload->folder };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (paths[i])
			remove(paths[i]);
		free(paths[i]);
	}
	*preload = (struct preload){ 0 };
}
