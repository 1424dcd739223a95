#include "binary/elf/dynamic.h"

#include <string.h>

#include "base/reader.h"
#include "binary/elf/symbol_table.h"

#define MAX_DYNAMIC_BYTES (16 * KIB)
#define RELOCATION_BATCH 1024
#define MAX_STRING_BYTES (256 * MIB)
#define MAX_SYMBOLS (4 * MIB)
#define MAX_CHAIN 4096 /* real hash chains hold a handful of symbols */
#define VERSION_HIDDEN 0x8000

static size_t word_size(const struct binary *binary)
{
	return binary->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static size_t symbol_size(const struct binary *binary)
{
	return word_size(binary) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static uint64_t read_word(const struct binary *binary, struct reader *reader)
{
	return word_size(binary) == 8 ? reader_u64(reader) : reader_u32(reader);
}

uint64_t dynamic_value(const struct binary *binary, int64_t tag)
{
	const GElf_Phdr *segment = binary_segment(binary, PT_DYNAMIC);
	uint8_t bytes[MAX_DYNAMIC_BYTES];
	size_t size = segment ? MIN(segment->p_filesz, sizeof(bytes)) : 0;

	if (!size || binary_copy_at(binary, segment->p_vaddr, size, bytes) < 0)
		return 0;

	/* Past its end, a reader gives DT_NULL. */
	for (struct reader reader = reader_of(bytes, size);;) {
		uint64_t found = read_word(binary, &reader);
		uint64_t value = read_word(binary, &reader);

		if (found == DT_NULL)
			return 0;
		if (found == (uint64_t)tag)
			return value;
	}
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

/* The greatest of `count` 32-bit words at an address; 0 if they cannot be read. */
static uint32_t greatest_word(const struct binary *binary, uint64_t address, uint32_t count)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	uint32_t greatest = 0;

	if (count > MAX_SYMBOLS || binary_read_at(binary, address, 4 * (uint64_t)count, &bytes))
		return 0;
	for (struct reader reader = reader_of(bytes.data, bytes.size); reader_left(&reader);) {
		uint32_t word = reader_u32(&reader);

		greatest = MAX(greatest, word);
	}
	return greatest;
}

static uint32_t word_at(const struct binary *binary, uint64_t address)
{
	return greatest_word(binary, address, 1);
}

/* A GNU hash table states no count: the last symbol ends the chain that starts last. */
static uint64_t gnu_hash_count(const struct binary *binary, uint64_t table)
{
	uint32_t bucket_count = word_at(binary, table);
	uint32_t first_hashed = word_at(binary, table + 4);
	uint64_t buckets = table + 16 + word_at(binary, table + 8) * word_size(binary);
	uint64_t chains = buckets + 4 * (uint64_t)bucket_count;
	uint64_t last_chain = greatest_word(binary, buckets, bucket_count);

	if (last_chain < first_hashed)
		return 0;
	for (uint64_t index = last_chain; index < last_chain + MAX_CHAIN; index++)
		if (word_at(binary, chains + 4 * (index - first_hashed)) & 1)
			return index + 1;
	return 0;
}

void dynamic_read(const struct binary *binary, struct dynamic *ret)
{
	uint64_t strings_size = dynamic_value(binary, DT_STRSZ);
	uint64_t hash = dynamic_value(binary, DT_HASH);
	uint64_t gnu_hash = dynamic_value(binary, DT_GNU_HASH);
	uint64_t versions = dynamic_value(binary, DT_VERSYM);
	uint64_t count = 0;

	*ret = (struct dynamic){ .binary = binary,
				 .symbols_address = dynamic_value(binary, DT_SYMTAB) };
	if (!ret->symbols_address || strings_size > MAX_STRING_BYTES ||
	    binary_read_at(binary, dynamic_value(binary, DT_STRTAB), strings_size, &ret->strings))
		return;
	if (ret->strings.size > 0)
		ret->strings.data[ret->strings.size - 1] = '\0';

	if (hash)
		count = word_at(binary, hash + 4);
	else if (gnu_hash)
		count = gnu_hash_count(binary, gnu_hash);
	if (count > MAX_SYMBOLS || binary_read_at(binary, ret->symbols_address,
						  count * symbol_size(binary), &ret->symbols))
		return;
	ret->count = count;
	if (versions && binary_read_at(binary, versions, 2 * count, &ret->versions))
		buffer_release(&ret->versions);
}

void dynamic_release(struct dynamic *dynamic)
{
	buffer_release(&dynamic->symbols);
	buffer_release(&dynamic->versions);
	buffer_release(&dynamic->strings);
}

bool dynamic_get(const struct dynamic *dynamic, size_t index, struct dynamic_symbol *ret)
{
	struct reader versions = reader_of(dynamic->versions.data, dynamic->versions.size);
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	size_t size = symbol_size(dynamic->binary);
	uint64_t offset = index * size;
	GElf_Sym symbol;

	if (index < dynamic->count)
		symbol = symbol_decode(dynamic->symbols.data + offset, size);
	else if (!binary_read_at(dynamic->binary, dynamic->symbols_address + offset, size, &bytes))
		symbol = symbol_decode(bytes.data, size);
	else
		return false;
	if (symbol.st_name >= dynamic->strings.size)
		return false;

	reader_seek(&versions, 2 * index);
	*ret = (struct dynamic_symbol){
		.symbol = symbol,
		.name = (const char *)dynamic->strings.data + symbol.st_name,
		.obsolete = reader_u16(&versions) & VERSION_HIDDEN,
	};
	return true;
}
