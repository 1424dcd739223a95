#include "elf/dynamic.h"

#include <string.h>

#define MAX_ENTRIES 1024
#define RELOCATION_BATCH 1024

uint64_t dynamic_value(const struct binary *binary, int64_t tag)
{
	const GElf_Phdr *segment = binary_segment(binary, PT_DYNAMIC);
	Elf64_Dyn entries[MAX_ENTRIES];

	if (!segment)
		return 0;

	size_t count = MIN(segment->p_filesz / sizeof(*entries), MAX_ENTRIES);
	if (binary_copy_at(binary, segment->p_vaddr, count * sizeof(*entries), entries) < 0)
		return 0;

	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == tag)
			return entries[i].d_un.d_val;
	return 0;
}

bool dynamic_name_starts_with(const struct binary *binary, const char *prefix)
{
	uint64_t name = dynamic_value(binary, DT_SONAME);
	size_t length = strlen(prefix);
	char start[64];

	return name != 0 && length <= sizeof(start) &&
	       binary_copy_at(binary, dynamic_value(binary, DT_STRTAB) + name, length, start) ==
		       0 &&
	       memcmp(start, prefix, length) == 0;
}

/* The packed form, DT_RELR, needs no work: it keeps the value in place. */
int dynamic_read_relocated(const struct binary *binary, uint64_t address, uint64_t size,
			   struct buffer *out)
{
	uint32_t relative =
		binary->header.e_machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
	uint64_t next = dynamic_value(binary, DT_RELA);
	uint64_t left = dynamic_value(binary, DT_RELASZ) / sizeof(Elf64_Rela);

	int r = binary_read_at(binary, address, size, out);
	if (r < 0 || size < sizeof(uint64_t))
		return r;

	uint8_t *data = out->data + out->size - size;
	while (left > 0) {
		Elf64_Rela batch[RELOCATION_BATCH];
		size_t count = MIN(left, RELOCATION_BATCH);

		if (binary_copy_at(binary, next, count * sizeof(*batch), batch) < 0)
			break;
		for (size_t i = 0; i < count; i++)
			if (ELF64_R_TYPE(batch[i].r_info) == relative &&
			    batch[i].r_offset - address <= size - sizeof(uint64_t))
				memcpy(data + (batch[i].r_offset - address), &batch[i].r_addend,
				       sizeof(uint64_t));
		next += count * sizeof(*batch);
		left -= count;
	}
	return 0;
}
