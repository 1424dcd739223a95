#include "symbol/dynamic.h"

#include "base/reader.h"

#define MAX_DYNAMIC_BYTES (64 * KIB)
#define MAX_STRING_BYTES (256 * MIB)
#define MAX_SYMBOLS (4 * MIB)
#define MAX_CHAIN 4096 /* real hash chains hold a handful of symbols */
#define VERSION_HIDDEN 0x8000

struct tags {
	uint64_t value[DT_NUM];
	uint64_t gnu_hash;
	uint64_t versions;
};

static size_t word_size(const struct binary *binary)
{
	return binary->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static size_t symbol_size(const struct binary *binary)
{
	return word_size(binary) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct tags tags_read(const struct binary *binary)
{
	const GElf_Phdr *segment = binary_segment(binary, PT_DYNAMIC);
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	struct tags tags = { 0 };

	if (!segment || binary_read_at(binary, segment->p_vaddr,
				       MIN(segment->p_filesz, MAX_DYNAMIC_BYTES), &bytes))
		return tags;

	for (struct reader reader = reader_of(bytes.data, bytes.size);;) {
		uint64_t tag = word_size(binary) == 8 ? reader_u64(&reader) : reader_u32(&reader);
		uint64_t value = word_size(binary) == 8 ? reader_u64(&reader) : reader_u32(&reader);

		if (tag == DT_NULL)
			return tags;
		if (tag < DT_NUM)
			tags.value[tag] = value;
		else if (tag == DT_GNU_HASH)
			tags.gnu_hash = value;
		else if (tag == DT_VERSYM)
			tags.versions = value;
	}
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
	struct tags tags = tags_read(binary);
	uint64_t count = 0;

	*ret = (struct dynamic){ .binary = binary, .symbols_address = tags.value[DT_SYMTAB] };
	if (!tags.value[DT_SYMTAB] || tags.value[DT_STRSZ] > MAX_STRING_BYTES ||
	    binary_read_at(binary, tags.value[DT_STRTAB], tags.value[DT_STRSZ], &ret->strings))
		return;
	if (ret->strings.size > 0)
		ret->strings.data[ret->strings.size - 1] = '\0';

	if (tags.value[DT_HASH])
		count = word_at(binary, tags.value[DT_HASH] + 4);
	else if (tags.gnu_hash)
		count = gnu_hash_count(binary, tags.gnu_hash);
	if (count > MAX_SYMBOLS || binary_read_at(binary, ret->symbols_address,
						  count * symbol_size(binary), &ret->symbols))
		return;
	ret->count = count;
	if (tags.versions && binary_read_at(binary, tags.versions, 2 * count, &ret->versions))
		buffer_release(&ret->versions);
}

void dynamic_release(struct dynamic *dynamic)
{
	buffer_release(&dynamic->symbols);
	buffer_release(&dynamic->versions);
	buffer_release(&dynamic->strings);
}

static GElf_Sym symbol_decode(const uint8_t *bytes, size_t size)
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
