#include "symbol/symbols.h"

#include "base/text.h"
#include "symbol/elf_symbols.h"
#include "symbol/kallsyms.h"
#include "symbol/plt.h"

struct symbols {
	bool is_kernel;
	struct kallsyms kernel;

	struct layout layout;
	struct symtab functions;
	struct symtab stubs;

	enum demangle_style style;
	struct buffer demangled[SYMBOLS_MAX_INLINED];
};

static int symbols_read_tables(struct symbols *symbols, const struct binary *binary)
{
	CLEANUP(dynamic_release) struct dynamic dynamic = { 0 };
	int error;

	dynamic_read(binary, &dynamic);
	error = elf_symbols_add_dynamic(&dynamic, &symbols->functions);
	if (!error)
		error = elf_symbols_add_static(binary->elf, &symbols->functions);
	if (!error)
		error = symtab_finish(&symbols->functions);
	if (!error)
		error = plt_add_stubs(&dynamic, &symbols->functions, &symbols->stubs);
	return error ? error : symtab_finish(&symbols->stubs);
}

int symbols_from_elf(int fd, struct symbols **ret)
{
	CLEANUP(symbols_freep) struct symbols *symbols = calloc(1, sizeof(*symbols));
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int error = symbols ? binary_open(fd, &binary) : -ENOMEM;

	if (error)
		return error;
	symbols->layout = binary->layout;
	error = symbols_read_tables(symbols, binary);
	if (error)
		return error;
	*ret = TAKE(symbols);
	return 0;
}

int symbols_from_kallsyms(int fd, struct symbols **ret)
{
	CLEANUP(symbols_freep) struct symbols *symbols = calloc(1, sizeof(*symbols));
	int error = symbols ? kallsyms_read(fd, &symbols->kernel) : -ENOMEM;

	if (error)
		return error;
	symbols->is_kernel = true;
	*ret = TAKE(symbols);
	return 0;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	symtab_release(&symbols->kernel.symtab);
	symtab_release(&symbols->functions);
	symtab_release(&symbols->stubs);
	for (size_t i = 0; i < ARRAY_SIZE(symbols->demangled); i++)
		buffer_release(&symbols->demangled[i]);
	free(symbols);
}

void symbols_set_demangling(struct symbols *symbols, enum demangle_style style)
{
	symbols->style = style;
}

bool symbols_hidden(const struct symbols *symbols)
{
	return symbols->is_kernel && symbols->kernel.symtab.ranges.count == 0;
}

static const char *name_in(const struct symtab *symtab, uint64_t address)
{
	const struct symtab_range *range = symtab_find(symtab, address);

	return range ? symtab_name(symtab, range) : NULL;
}

static void answer_with_name(struct symbol_answer *answer, const char *name)
{
	answer->lines[0] = (struct symbol_line){ .name = name };
	answer->count = name != NULL;
}

static void find_in_kernel(struct symbols *symbols, uint64_t address, struct symbol_answer *answer)
{
	const char *name = name_in(&symbols->kernel.symtab, address);

	answer->address = kallsyms_disguise(&symbols->kernel, address);
	answer_with_name(answer, symbols_hidden(symbols) ? "[kernel]" : name);
}

static void find_in_file(struct symbols *symbols, uint64_t offset, struct symbol_answer *answer)
{
	const struct code_segment *segment = layout_at_offset(&symbols->layout, offset);
	const char *name;

	answer->address = offset;
	answer->count = 0;
	if (!segment)
		return;
	answer->address = offset - segment->offset + segment->address;
	name = name_in(&symbols->stubs, answer->address);
	answer_with_name(answer, name ? name : name_in(&symbols->functions, answer->address));
}

void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret)
{
	(symbols->is_kernel ? find_in_kernel : find_in_file)(symbols, place, ret);
	for (size_t i = 0; i < ret->count; i++) {
		struct symbol_line *line = &ret->lines[i];
		const char *raw = line->name;

		line->name = demangle(raw, symbols->style, &symbols->demangled[i]);
		line->system_name = line->name == raw ? NULL : raw;
	}
}

size_t symbols_footprint(const struct symbols *symbols)
{
	return sizeof(*symbols) + symtab_footprint(&symbols->kernel.symtab) +
	       symtab_footprint(&symbols->functions) + symtab_footprint(&symbols->stubs);
}
