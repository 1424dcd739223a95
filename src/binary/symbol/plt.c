/*
 * Linkers agree neither on the layout of a PLT nor on the order of its stubs, so nothing is
 * counted. Each stub is decoded to learn which slot of the global offset table it jumps through,
 * and the relocation that fills that slot gives the name.
 */
#include "binary/symbol/plt.h"

#include "base/reader.h"
#include "base/text.h"

#define MAX_PLT_BYTES (16 * MIB)
#define RELOCATIONS_AT_ONCE 4096

struct stub {
	uint64_t slot;
	uint64_t address;
	uint64_t size; /* at most */
};

struct plt {
	const struct dynamic *dynamic;
	const struct symtab *functions;
	struct symtab *out;
	ARRAY(struct stub) stubs; /* in order of slot */
};

static bool skip_bytes(struct reader *code, const char *bytes)
{
	size_t size = strlen(bytes);

	if (reader_left(code) < size || memcmp(code->data + code->position, bytes, size) != 0)
		return false;
	return reader_take(code, size);
}

/* [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) */
static bool decode_x86_64(struct reader *code, uint64_t section, struct stub *stub)
{
	skip_bytes(code, "\xf3\x0f\x1e\xfa");
	if (skip_bytes(code, "\x41\xbb"))
		reader_u32(code);
	skip_bytes(code, "\xf2");
	if (!skip_bytes(code, "\xff\x25"))
		return false;

	int32_t displacement = (int32_t)reader_u32(code);

	stub->slot = section + code->position + displacement;
	stub->size = 16;
	return !code->failed;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static bool decode_arm64(struct reader *code, uint64_t section, struct stub *stub)
{
	bool has_landing_pad = skip_bytes(code, "\x5f\x24\x03\xd5");
	uint64_t page = (section + code->position) & ~UINT64_C(0xfff);
	uint32_t adrp = reader_u32(code);
	uint32_t load = reader_u32(code);
	int64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	if (pages & 1 << 20)
		pages -= 1 << 21;
	stub->slot = page + pages * 4096 + (uint64_t)(load >> 10 & 0xfff) * 8;
	stub->size = has_landing_pad ? 24 : 20;
	return true;
}

static int plt_decode_section(struct plt *plt, const char *name)
{
	const struct binary *binary = plt->dynamic->binary;
	bool is_arm = binary->header.e_machine == EM_AARCH64;
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	GElf_Shdr header;

	if (!binary_section(binary, name, &header) || header.sh_size > MAX_PLT_BYTES ||
	    binary_read(binary, header.sh_offset, header.sh_size, &bytes))
		return 0;

	/* On both machines, every stub starts at a multiple of 8. */
	for (size_t offset = 0; offset < bytes.size; offset += 8) {
		struct reader code = reader_of(bytes.data, bytes.size);
		struct stub stub = { .address = header.sh_addr + offset };

		reader_seek(&code, offset);
		if (!(is_arm ? decode_arm64 : decode_x86_64)(&code, header.sh_addr, &stub))
			continue;
		stub.size = MIN(stub.size, bytes.size - offset);
		if (array_push(&plt->stubs, stub))
			return -ENOMEM;
	}
	return 0;
}

static int stub_compare(const void *left, const void *right)
{
	const struct stub *a = left, *b = right;

	return COMPARE(a->slot, b->slot);
}

static const char *plt_target(const struct plt *plt, const Elf64_Rela *relocation)
{
	const struct symtab_range *resolver;
	struct dynamic_symbol symbol;
	size_t index = ELF64_R_SYM(relocation->r_info);

	if (index != STN_UNDEF)
		return dynamic_get(plt->dynamic, index, &symbol) ? symbol.name : "";

	/* An IFUNC of this same file: its symbol is the resolver, which the addend points at. */
	resolver = symtab_find(plt->functions, relocation->r_addend);
	if (!resolver || resolver->start != (uint64_t)relocation->r_addend)
		return "";
	return symtab_name(plt->functions, resolver);
}

static int plt_name_stub(struct plt *plt, const Elf64_Rela *relocation)
{
	struct stub key = { .slot = relocation->r_offset };

	/* Most relocations are for data, far from any stub's slot. */
	if (key.slot < plt->stubs.items[0].slot ||
	    key.slot > plt->stubs.items[plt->stubs.count - 1].slot)
		return 0;

	const struct stub *stub =
		bsearch(&key, plt->stubs.items, plt->stubs.count, sizeof(key), stub_compare);
	const char *target = stub ? plt_target(plt, relocation) : "";
	char name[SYMTAB_MAX_NAME];

	if (!stub)
		return 0;

	/* A stub without a name still ends the one before it. */
	snprintf(name, sizeof(name), "%.*s%s", (int)(sizeof(name) - sizeof(PLT_SUFFIX)), target,
		 *target ? PLT_SUFFIX : "");
	return symtab_add(plt->out, (struct symbol){ .start = stub->address,
						     .size = stub->size,
						     .name = name,
						     .name_length = strlen(name),
						     .flags = SYMBOL_UNSIZED });
}

/* In pieces, since a large library has megabytes of relocations. */
static int plt_name_stubs(struct plt *plt, const char *section)
{
	const struct binary *binary = plt->dynamic->binary;
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	GElf_Shdr header;
	int error = 0;

	if (!binary_section(binary, section, &header))
		return 0;
	for (uint64_t done = 0; !error && done < header.sh_size; done += bytes.size) {
		uint64_t size =
			MIN(header.sh_size - done, RELOCATIONS_AT_ONCE * sizeof(Elf64_Rela));

		bytes.size = 0;
		if (binary_read(binary, header.sh_offset + done, size, &bytes))
			break;
		for (struct reader reader = reader_of(bytes.data, bytes.size);
		     !error && reader_left(&reader);) {
			Elf64_Rela relocation;

			reader_copy(&reader, &relocation, sizeof(relocation));
			error = plt_name_stub(plt, &relocation);
		}
	}
	return error == -E2BIG ? 0 : error;
}

int plt_add_stubs(const struct dynamic *dynamic, const struct symtab *functions, struct symtab *out)
{
	static const char *const tables[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	static const char *const relocations[] = { ".rela.plt", ".rela.dyn", ".rela.iplt" };
	const GElf_Ehdr *header = &dynamic->binary->header;
	struct plt plt = { .dynamic = dynamic, .functions = functions, .out = out };
	int error = 0;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
		return 0;
	for (size_t i = 0; !error && i < ARRAY_SIZE(tables); i++)
		error = plt_decode_section(&plt, tables[i]);
	if (plt.stubs.count > 0) {
		qsort(plt.stubs.items, plt.stubs.count, sizeof(struct stub), stub_compare);
		for (size_t i = 0; !error && i < ARRAY_SIZE(relocations); i++)
			error = plt_name_stubs(&plt, relocations[i]);
	}
	free(plt.stubs.items);
	return error;
}
