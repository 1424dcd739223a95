/*
 * An ELF file may be mapped straight from within another: an archive that stores it unpacked, or a
 * launcher to which it was appended. To be mapped at all, it must start on a page.
 */
#include <elf.h>

#include "host/file/opener.h"

#define PAGE (4 * KIB)
#define MAX_DISTANCE (64 * MIB) /* from a header to its code */
#define MAX_SEGMENTS 32

/* Whether an ELF file starts at `base`, and loads the page at `offset`. */
static bool loads_page(int fd, uint64_t base, uint64_t offset)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];

	if (pread(fd, &header, sizeof(header), (off_t)base) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS)
		return base == 0;

	ssize_t size = pread(fd, segments, header.e_phnum * sizeof(*segments),
			     (off_t)(base + header.e_phoff));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*segments); i++)
		if (segments[i].p_type == PT_LOAD &&
		    offset - base < segments[i].p_offset + segments[i].p_filesz)
			return true;
	return false;
}

uint64_t opener_seek_elf(int fd, uint64_t offset)
{
	if (!offset || offset % PAGE || loads_page(fd, 0, offset))
		return 0;
	for (uint64_t base = offset; base > 0 && offset - base <= MAX_DISTANCE; base -= PAGE)
		if (loads_page(fd, base, offset))
			return lseek(fd, (off_t)base, SEEK_SET) < 0 ? 0 : base;
	return 0;
}
