/*
 * glibc loads its converter for UTF-16 as a module, and the host's would be of another glibc. Only
 * a variable can tell it of ours, and a command that we start must not inherit that.
 */
#include <iconv.h>
#include <stdio.h>
#include <unistd.h>

#include "packaging/archive/bundle.h"

iconv_t open_converter(const char *to, const char *from) __asm__("__real_iconv_open");
iconv_t open_bundled_converter(const char *to, const char *from) __asm__("__wrap_iconv_open");

iconv_t open_bundled_converter(const char *to, const char *from)
{
	/* Static, and not setenv(), because another thread may be reading the environment. */
	static char variable[BUNDLED_PATH_SIZE];
	static char *only_ours[] = { variable, NULL };
	char **usual = environ;

	snprintf(variable, sizeof(variable), "GCONV_PATH=%sgconv", bundle_folder);
	environ = only_ours;

	iconv_t converter = open_converter(to, from);

	environ = usual;
	return converter;
}
