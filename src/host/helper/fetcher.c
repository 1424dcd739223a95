/*
 * The helper that downloads debug files from a debuginfod server. It has no privileges, and parses
 * no file that it fetches. libdebuginfod brings libcurl and some thirty other libraries, so it is
 * loaded here and nowhere else.
 */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "host/cache/download_cache.h"
#include "host/helper/confine.h"
#include "host/helper/role.h"

#define MAX_CACHE (1024 * MIB)
#define MAX_DOWNLOAD (384 * MIB)
#define CONNECT_SECONDS "20"

static debuginfod_client *client;
static __typeof__(debuginfod_find_debuginfo) *find_debuginfo;

static int load_library(void)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	__typeof__(debuginfod_begin) *begin = library ? dlsym(library, "debuginfod_begin") : NULL;

	find_debuginfo = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	if (!begin || !find_debuginfo)
		return -ELIBACC;
	client = begin();
	return client ? 0 : -ENOMEM;
}

static int set_up(const char *url, const char *cache)
{
	int r = download_cache_enter(cache) ?: confine_privileges();

	if (r < 0)
		return r;
	/* A server need not say how much it will send, so the kernel keeps the limit. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_DOWNLOAD, MAX_DOWNLOAD }) < 0 ||
	    setenv(DEBUGINFOD_URLS_ENV_VAR, url, true) < 0 ||
	    setenv(DEBUGINFOD_CACHE_PATH_ENV_VAR, ".", true) < 0 ||
	    setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, CONNECT_SECONDS, true) < 0 ||
	    setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", true) < 0)
		return last_error();
	return load_library();
}

static int download(struct reader *body, UNUSED int file, struct message *reply)
{
	static int setup_error;
	const char *url = reader_string(body);
	const char *cache = reader_string(body);
	const char *build_id = reader_string(body);

	if (!client && !setup_error)
		setup_error = set_up(url, cache);
	if (setup_error)
		return setup_error;
	if (!*build_id || build_id[strspn(build_id, "0123456789abcdef")])
		return -EINVAL;
	utimensat(AT_FDCWD, build_id, NULL, 0);
	download_cache_trim(MAX_CACHE - MAX_DOWNLOAD);

	CLEANUP(closep) int fd = find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	if (fd < 0) {
		/* The library would remember the failure, even for another server. */
		download_cache_remove(build_id);
		return fd;
	}
	reply->fd = envelope_seal(fd);
	return MIN(reply->fd, 0);
}

const struct role fetcher_role = {
	.name = "fetcher",
	.privileged = true, /* until it has made its cache */
	.uses_network = true,
	.pipeline = 1,
	.deadline = 10 * MINUTE,
	.linger = 5 * SECOND,
	.handlers = { [REQUEST_DOWNLOAD] = download },
};
