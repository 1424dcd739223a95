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

/* Fails with -EFBIG if it would take more than `limit` bytes, and -EBADMSG if it is damaged. */
int section_load(Elf *elf, Elf_Scn *handle, size_t limit, struct section *ret);
void section_release(struct section *section);
