/* The bytes of one section, however it is compressed. */
#pragma once

#include <gelf.h>

#include "base/macros.h"

/* A zeroed one is empty. It lasts no longer than its Elf. */
struct section {
	uint8_t *data;
	size_t size;
	void *unpacked; /* `data`, if that is ours and not libelf's */
};

/* "" if it has no name, or no bytes in the file. Fills in the header too. */
const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

/* Fails with -EFBIG if it would take more than `limit` bytes, and -EBADMSG if it is damaged. */
int section_load(Elf *elf, Elf_Scn *handle, size_t limit, struct section *ret);
void section_release(struct section *section);
