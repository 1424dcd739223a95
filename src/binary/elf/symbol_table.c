#include "binary/elf/symbol_table.h"

#include <string.h>

#define MAX_BYTES GIB

void symbol_table_read(Elf *elf, struct symbol_table *ret)
{
	Elf_Scn *handle = NULL;
	GElf_Shdr header;

	*ret = (struct symbol_table){ 0 };
	do
		handle = elf_nextscn(elf, handle);
	while (handle && !(gelf_getshdr(handle, &header) && header.sh_type == SHT_SYMTAB));

	if (!handle || section_load(elf, handle, MAX_BYTES, &ret->symbols) < 0 ||
	    section_load(elf, elf_getscn(elf, header.sh_link), MAX_BYTES, &ret->strings) < 0)
		return;

	/* So that every name has an end. */
	while (ret->strings.size > 0 && ret->strings.data[ret->strings.size - 1])
		ret->strings.size--;
	ret->symbol_size = gelf_getclass(elf) == ELFCLASS64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	ret->count = ret->symbols.size / ret->symbol_size;
}

void symbol_table_release(struct symbol_table *table)
{
	section_release(&table->symbols);
	section_release(&table->strings);
}

GElf_Sym symbol_decode(const uint8_t *bytes, size_t size)
{
	GElf_Sym wide;
	Elf32_Sym narrow;

	if (size == sizeof(wide)) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (GElf_Sym){ .st_name = narrow.st_name,
			   .st_info = narrow.st_info,
			   .st_shndx = narrow.st_shndx,
			   .st_value = narrow.st_value,
			   .st_size = narrow.st_size };
}

const char *symbol_table_get(const struct symbol_table *table, size_t index, GElf_Sym *ret)
{
	*ret = symbol_decode(table->symbols.data + index * table->symbol_size, table->symbol_size);
	return ret->st_name < table->strings.size ? (const char *)table->strings.data + ret->st_name
						  : "";
}
