/*
 * The helper that downloads debug files from a debuginfod server. It has no privileges, and parses
 * no file that it fetches. libdebuginfod brings libcurl and some thirty other libraries, so this is
 * a program of its own. After an upgrade it may serve an older daemon: keep its request as it is.
 */
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "host/cache/download_cache.h"
#include "host/helper/confine.h"
#include "host/helper/role.h"

#define MAX_CACHE (1024 * MIB)
#define MAX_DOWNLOAD (384 * MIB)

static debuginfod_client *client;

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
	    setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", true) < 0)
		return last_error();
	client = debuginfod_begin();
	return client ? 0 : -ENOMEM;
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

	CLEANUP(closep)
	int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	if (fd < 0) {
		/* The library would remember the failure, even for another server. */
		download_cache_remove(build_id);
		return fd;
	}
	reply->fd = envelope_seal(fd);
	return MIN(reply->fd, 0);
}

int main(void)
{
	struct role role = fetcher_role;

	role.handlers[REQUEST_DOWNLOAD] = download;
	return helper_run(&role);
}
