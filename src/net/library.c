#include "net/library.h"

#include <dlfcn.h>
#include <string.h>

const char *library_load(const char *soname, const struct library_symbol *symbols)
{
	void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return dlerror();
	for (; symbols->name; symbols++) {
		void *function = dlsym(library, symbols->name);

		if (!function)
			return dlerror();
		memcpy(symbols->pointer, &function, sizeof(function));
	}
	return NULL;
}
