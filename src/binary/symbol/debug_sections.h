/* The DWARF sections of a file, in memory, and libdw's view of them. */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"

/* A zeroed one is empty. */
struct debug_sections {
	Elf *elf; /* has let go of its descriptor */
	Dwarf *dwarf;
	/* .debug_info, .debug_addr and .debug_ranges, or NULL */
	const Elf_Data *entries, *addresses, *ranges;
	size_t size;		/* in bytes, decompressed */
	ARRAY(void *) unpacked; /* sections that libelf could not decompress */
};

/*
 * Borrows `fd` for the call alone. Fails with -ENODATA if the file has no DWARF, -EFBIG if that
 * would take more than `budget` bytes, and -EBADMSG if libdw refuses it.
 */
int debug_sections_read(int fd, size_t budget, struct debug_sections *ret);
/* Whether a string from libdw runs off the end of these sections. */
bool debug_sections_overrun(const struct debug_sections *sections, const char *text);
/* Makes libdw forget, and free, all that it has parsed. On failure `dwarf` is NULL. */
void debug_sections_rewind(struct debug_sections *sections);
void debug_sections_release(struct debug_sections *sections);
