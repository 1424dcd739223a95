/* libelf knows zstd only from 0.189 on, and only if it was built with it. */
#include "binary/elf/section.h"

#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, header) &&
	    header->sh_type != SHT_NOBITS)
		name = elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

static int unpack_zstd(const Elf_Data *packed, size_t header_size, size_t size, struct section *ret)
{
	CLEANUP(freep) uint8_t *bytes = malloc(MAX(size, 1));

	if (!bytes)
		return -ENOMEM;
	if (ZSTD_decompress(bytes, size, (const char *)packed->d_buf + header_size,
			    packed->d_size - header_size) != size)
		return -EBADMSG;
	*ret = (struct section){ .data = bytes, .size = size };
	ret->unpacked = TAKE(bytes);
	return 0;
}

int section_load(Elf *elf, Elf_Scn *handle, size_t limit, struct section *ret)
{
	GElf_Shdr header;
	GElf_Chdr compression;

	if (!gelf_getshdr(handle, &header))
		return -EBADMSG;
	if (header.sh_size > limit)
		return -EFBIG;

	if (header.sh_flags & SHF_COMPRESSED) {
		if (!gelf_getchdr(handle, &compression))
			return -EBADMSG;
		if (compression.ch_size > limit)
			return -EFBIG;
		if (compression.ch_type == ELFCOMPRESS_ZSTD)
			return unpack_zstd(elf_getdata(handle, NULL),
					   gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT),
					   compression.ch_size, ret);
		if (elf_compress(handle, 0, 0) < 0)
			return -EBADMSG;
	}

	const Elf_Data *data = elf_getdata(handle, NULL);
	if (!data)
		return -EBADMSG;
	*ret = (struct section){ .data = data->d_buf, .size = data->d_buf ? data->d_size : 0 };
	return 0;
}

void section_release(struct section *section)
{
	free(section->unpacked);
	*section = (struct section){ 0 };
}
