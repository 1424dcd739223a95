/*
 * Debian's libcurl knows only Debian's place for certificate authorities. Here every handle, also
 * libdebuginfod's, starts with those of the host, wherever it keeps them. The archive's own are
 * for a root that has none: they must not bring back one that an administrator has removed.
 */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "packaging/archive/bundle.h"

static const char *const hosts_files[] = {
	"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Ubuntu, Arch, Alpine */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL, Amazon Linux */
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem", /* SUSE */
	"/etc/ssl/cert.pem",
};

static char path[BUNDLED_PATH_SIZE];
static struct curl_blob contents; /* of the archive's file, if that is the one */

/* Now, since pl-upload's sandbox will hide the archive. */
__attribute__((constructor)) static void find_authorities(void)
{
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(hosts_files); i++) {
		snprintf(path, sizeof(path), "%s", hosts_files[i]);
		if (access(path, F_OK) == 0)
			return;
	}
	snprintf(path, sizeof(path), "%sca-certificates.crt", bundle_folder);

	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) < 0)
		return;

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		contents = (struct curl_blob){ data, status.st_size, CURL_BLOB_NOCOPY };
}

/* The two programs have different builds of libcurl, and the fetcher does not link its own. */
__attribute__((visibility("default"))) CURL *curl_easy_init(void)
{
	typeof(curl_easy_init) *create = dlsym(RTLD_NEXT, "curl_easy_init");
	typeof(curl_easy_setopt) *set = dlsym(RTLD_NEXT, "curl_easy_setopt");
	CURL *handle = create();

	if (!handle)
		return NULL;
	set(handle, CURLOPT_CAINFO, path);
	set(handle, CURLOPT_PROXY_CAINFO, path);
	/* These overrule the path. The fetcher's libcurl refuses them, but has no sandbox. */
	if (contents.data) {
		set(handle, CURLOPT_CAINFO_BLOB, &contents);
		set(handle, CURLOPT_PROXY_CAINFO_BLOB, &contents);
	}
	return handle;
}
