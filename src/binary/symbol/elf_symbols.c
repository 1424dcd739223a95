/*
 * Assembly often leaves out a symbol's size. .symtab lists every function, so there such a symbol
 * runs to the next one, within its section. .dynsym omits the static functions, so there it is
 * trusted only as far as the next place where one could start.
 */
#include "binary/symbol/elf_symbols.h"

#include "base/text.h"
#include "binary/elf/symbol_table.h"
#include "binary/symbol/twins.h"

#define MAX_UNSIZED (64 * KIB)
#define FUNCTION_ALIGNMENT 16

static bool is_function(const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
	       GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

/* Arm's mapping symbols, local labels, and the notes of the annobin plug-in. */
static bool is_marker(const GElf_Sym *symbol, const char *name)
{
	return !is_function(symbol) && (name[0] == '$' || name[0] == '.');
}

/* A handler returns to their first byte, and a return address is looked up a byte earlier. */
static bool is_signal_trampoline(const char *name)
{
	return text_equal(name, "__restore_rt") || text_equal(name, "__kernel_rt_sigreturn");
}

/* `reach` stands in for a missing size. */
static int add_symbol(struct symtab *out, struct twins *twins, const GElf_Sym *raw,
		      const char *name, uint64_t reach, unsigned flags)
{
	size_t length = strnlen(name, SYMTAB_MAX_NAME);
	const char *version = memchr(name, '@', length);
	struct symbol symbol = {
		.start = raw->st_value,
		.size = raw->st_size ? raw->st_size : reach,
		.name = name,
		.name_length = version ? (size_t)(version - name) : length,
		.flags = flags,
	};

	if (symbol.name_length == 0)
		return 0;
	if (version && version[1] != '@')
		symbol.flags |= SYMBOL_OBSOLETE;
	if (raw->st_size == 0)
		symbol.flags |= SYMBOL_UNSIZED;
	if (GELF_ST_BIND(raw->st_info) == STB_WEAK)
		symbol.flags |= SYMBOL_WEAK;
	if (GELF_ST_BIND(raw->st_info) == STB_LOCAL)
		symbol.flags |= SYMBOL_LOCAL;
	if (is_signal_trampoline(name) && symbol.start > 0) {
		symbol.start--;
		symbol.size++;
	}
	if (GELF_ST_TYPE(raw->st_info) == STT_FUNC && raw->st_size && twins_consider(twins, symbol))
		return -ENOMEM;
	return symtab_add(out, symbol);
}

/* The bytes from a symbol to the end of its section; 0 if it does not lie in code. */
static uint64_t code_after(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	if (symbol->st_shndx == SHN_XINDEX) /* a file of more than 65,279 sections */
		return is_function(symbol) ? symbol->st_size : 0;
	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_size - (symbol->st_value - section.sh_addr);
}

/* A full table is no failure. */
static int finish(struct symtab *out, struct twins *twins, int error)
{
	if (!error)
		error = twins_add_to(twins, out);
	return error == -E2BIG ? 0 : error;
}

int elf_symbols_add_static(Elf *elf, struct symtab *out)
{
	CLEANUP(symbol_table_release) struct symbol_table table = { 0 };
	CLEANUP(twins_release) struct twins twins = twins_of(elf);
	int error = 0;

	symbol_table_read(elf, &table);
	for (size_t i = 0; !error && i < table.count; i++) {
		GElf_Sym symbol;
		const char *name = symbol_table_get(&table, i, &symbol);

		if (!is_function(&symbol) && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
			continue;

		uint64_t reach = code_after(elf, &symbol);

		if (reach && !is_marker(&symbol, name))
			error = add_symbol(out, &twins, &symbol, name, MIN(reach, MAX_UNSIZED), 0);
	}
	return finish(out, &twins, error);
}

int elf_symbols_add_dynamic(const struct dynamic *dynamic, struct symtab *out)
{
	CLEANUP(twins_release) struct twins twins = twins_of(dynamic->binary->elf);
	int error = 0;

	for (size_t i = 0; !error && i < dynamic->count; i++) {
		struct dynamic_symbol entry;
		const GElf_Sym *symbol = &entry.symbol;

		if (!dynamic_get(dynamic, i, &entry) || symbol->st_shndx == SHN_UNDEF ||
		    !layout_at_address(&dynamic->binary->layout, symbol->st_value))
			continue;
		/* Without a type or a size it is a linker's landmark, such as etext. */
		if (is_function(symbol) ||
		    (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE && symbol->st_size > 0))
			error = add_symbol(out, &twins, symbol, entry.name,
					   FUNCTION_ALIGNMENT -
						   symbol->st_value % FUNCTION_ALIGNMENT,
					   entry.obsolete ? SYMBOL_OBSOLETE : 0);
	}
	return finish(out, &twins, error);
}
