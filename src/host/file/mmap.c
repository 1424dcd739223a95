#include "host/file/mmap.h"

#include "base/text.h"

bool mmap_is_anonymous(const struct mmap_event *mmap)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_after(mmap->path, prefixes[i]))
			return true;
	return mmap->path[0] != '/' && !text_equal(mmap->path, "[vdso]");
}

bool mmap_may_be_copy(const struct mmap_event *mmap)
{
	return mmap_is_anonymous(mmap) ||
	       (!mmap->offset &&
		(text_after(mmap->path, "/memfd:") || text_ends_with(mmap->path, " (deleted)")));
}
