#include "binary/symbol/file_names.h"

#include "binary/symbol/elf_symbols.h"
#include "binary/symbol/mini_debug.h"
#include "binary/symbol/plt.h"
#include "binary/symbol/sources.h"
#include "binary/symbol/twins.h"

#define GO_TEXT_PADDING 64

/* Notes the source if the table has grown past *count. */
static void credit(struct file_names *names, enum symbol_source source, size_t *count)
{
	if (names->functions.ranges.count > *count)
		names->sources |= source;
	*count = names->functions.ranges.count;
}

/* Whether the file calls GNAT's runtime, or holds it. */
static bool has_ada(const struct dynamic *dynamic, const struct symtab *functions)
{
	static const char mark[] = "\0__gnat_";

	return (dynamic->strings.size &&
		memmem(dynamic->strings.data, dynamic->strings.size, mark, sizeof(mark) - 1)) ||
	       (functions->names.size &&
		memmem(functions->names.data, functions->names.size, mark, sizeof(mark) - 1));
}

static int read_tables(struct file_names *names, const struct binary *binary)
{
	CLEANUP(dynamic_release) struct dynamic dynamic = { 0 };
	size_t count = 0;

	dynamic_read(binary, &dynamic);
	if (elf_symbols_add_dynamic(&dynamic, &names->functions))
		return -ENOMEM;
	credit(names, SYMBOLS_DYNSYM, &count);
	if (elf_symbols_add_static(binary->elf, &names->functions))
		return -ENOMEM;
	credit(names, SYMBOLS_SYMTAB, &count);
	if (mini_debug_add_symbols(binary, &names->functions))
		return -ENOMEM;
	credit(names, SYMBOLS_MINI_DEBUG, &count);
	names->has_ada = has_ada(&dynamic, &names->functions);

	if (symtab_finish(&names->functions) ||
	    plt_add_stubs(&dynamic, &names->functions, &names->stubs))
		return -ENOMEM;
	return symtab_finish(&names->stubs);
}

static int read_dwarf(struct file_names *names, const struct binary *binary)
{
	if (binary->base) /* libdw would read the file around this one */
		return -ENODATA;

	int error =
		debug_info_read(binary->fd, &names->layout, SYMBOLS_MAX_DWARF, &names->debug_info);

	if (error == -ENOMEM)
		names->sources |= SYMBOLS_CUT_SHORT;
	if (error)
		return error;
	names->sources |= SYMBOLS_DWARF;
	debug_link_to_shared(binary, &names->wanted);
	if (names->wanted.kind == DEBUG_LINK_NONE)
		debug_info_link_to_split(names->debug_info, &names->wanted);
	return 0;
}

/* Without cgo, Go's own table says all that DWARF would, in a fraction of the memory. */
static bool is_pure_go(const struct gopclntab *go, const struct binary *binary)
{
	struct go_function first, last;
	GElf_Shdr text;

	return go && gopclntab_function(go, 0, &first) &&
	       gopclntab_function(go, gopclntab_count(go) - 1, &last) &&
	       binary_section(binary, ".text", &text) &&
	       text.sh_size <= last.end - first.start + GO_TEXT_PADDING;
}

/* A debug file on its own has no code, and so no offsets. Its places are addresses. */
static void imagine_code(struct layout *layout, const struct binary *binary)
{
	for (size_t i = 0; i < binary->segment_count && !layout->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			layout->segments[layout->segment_count++] =
				(struct code_segment){ segment->p_vaddr, segment->p_vaddr,
						       segment->p_memsz };
	}
}

int file_names_read(struct file_names *names, int fd)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int error = binary_open(fd, &binary);

	if (error)
		return error;
	names->layout = binary->layout;
	imagine_code(&names->layout, binary);
	error = read_tables(names, binary);
	if (error)
		return error;

	if (gopclntab_open_with_inlines(binary, &names->go) == 0)
		names->sources |= SYMBOLS_GO;
	if (is_pure_go(names->go, binary))
		return 0;
	if (unnamed_read(&names->unnamed, binary) < 0)
		names->sources |= SYMBOLS_CUT_SHORT;

	/* DWARF that is too large here would be too large anywhere. */
	error = read_dwarf(names, binary);
	if (error && error != -EFBIG)
		debug_link_to_separate(binary, &names->wanted);
	return 0;
}

static int merge_symbols(struct file_names *names, const struct binary *debug_file)
{
	CLEANUP(symtab_release) struct symtab merged = { 0 };

	if (elf_symbols_add_static(debug_file->elf, &merged))
		return -ENOMEM;
	if (merged.ranges.count == 0)
		return -ENODATA;
	if (symtab_add_all(&merged, &names->functions) || symtab_finish(&merged))
		return -ENOMEM;

	symtab_release(&names->functions);
	names->functions = merged;
	merged = (struct symtab){ 0 };
	names->sources |= SYMBOLS_SYMTAB;
	return 0;
}

static int supply_separate(struct file_names *names, const struct binary *debug_file)
{
	bool gained_symbols =
		!(names->sources & SYMBOLS_SYMTAB) && merge_symbols(names, debug_file) == 0;
	int error = read_dwarf(names, debug_file);

	if (!error && !gained_symbols) /* a .symtab can be partly stripped */
		merge_symbols(names, debug_file);
	return gained_symbols ? 0 : error;
}

static int supply_split(struct file_names *names, int fd)
{
	int error = debug_info_read_split(names->debug_info, fd);

	if (!error)
		debug_info_link_to_split(names->debug_info, &names->wanted);
	return error;
}

int file_names_supply(struct file_names *names, int fd)
{
	CLEANUP(binary_freep) struct binary *candidate = NULL;
	int error = names->wanted.kind == DEBUG_LINK_NONE ? -ENODATA : binary_open(fd, &candidate);

	if (error)
		return error;
	if (names->wanted.kind == DEBUG_LINK_SPLIT)
		return supply_split(names, fd);
	if (!debug_link_matches(&names->wanted, candidate))
		return -ESTALE;
	if (names->wanted.kind == DEBUG_LINK_SEPARATE)
		return supply_separate(names, candidate);

	error = debug_info_read_shared(names->debug_info, fd);
	if (!error)
		names->wanted.kind = DEBUG_LINK_NONE;
	return error;
}

void file_names_release(struct file_names *names)
{
	symtab_release(&names->functions);
	symtab_release(&names->stubs);
	free(TAKE(names->unnamed.functions.items));
	gopclntab_free(TAKE(names->go));
	debug_info_free(TAKE(names->debug_info));
}

/*
 * A symbol names the outermost function even where DWARF does. It is the public alias where DWARF
 * has an internal one, and it keeps a function's name the same with and without a debug file.
 */
static void answer_name_outermost(struct symbol_answer *answer, const char *symbol)
{
	if (answer->count == 0)
		answer->lines[answer->count++] = (struct symbol_line){ 0 };

	struct symbol_line *outermost = &answer->lines[answer->count - 1];

	if (symbol) {
		outermost->name = NULL;
		outermost->system_name = symbol;
	} else if (!outermost->name && !outermost->system_name) {
		answer->count = 0;
	}
}

static bool find_in_go(const struct gopclntab *go, struct symbol_answer *answer)
{
	struct go_line lines[4 * SYMBOLS_MAX_INLINED];
	size_t count = gopclntab_lines(go, answer->address, lines, ARRAY_SIZE(lines));

	for (size_t i = count - MIN(count, SYMBOLS_MAX_INLINED); i < count; i++)
		if (lines[i].name[0])
			answer->lines[answer->count++] =
				(struct symbol_line){ .system_name = lines[i].name,
						      .file = lines[i].file,
						      .line = lines[i].line,
						      .start_line = lines[i].start_line };
	return answer->count > 0;
}

/* From an offset to the next at which a segment starts or ends. */
static uint64_t bytes_to_edge(const struct layout *layout, uint64_t offset)
{
	uint64_t bytes = UINT64_MAX;

	for (size_t i = 0; i < layout->segment_count; i++) {
		const struct code_segment *code = &layout->segments[i];

		if (offset < code->offset + code->size)
			bytes = MIN(bytes, code->offset + (offset < code->offset ? 0 : code->size) -
						   offset);
	}
	return bytes;
}

enum name_dialect file_names_find(struct file_names *names, uint64_t offset,
				  struct symbol_answer *answer)
{
	const struct code_segment *segment = layout_at_offset(&names->layout, offset);

	answer_with_name(answer, segment ? offset - segment->offset + segment->address : offset,
			 NULL);
	answer->extent = bytes_to_edge(&names->layout, offset);
	if (!segment)
		return DIALECT_PLAIN;
	if (names->go)
		answer_ends_at(answer, gopclntab_next_edge(names->go, answer->address));
	if (names->go && find_in_go(names->go, answer))
		return DIALECT_GO;

	const char *stub = symtab_name_at(&names->stubs, answer->address);
	const char *symbol = stub ? stub : symtab_name_at(&names->functions, answer->address);

	if (!stub && names->debug_info && !twins_are_unrelated(symbol))
		debug_info_find(names->debug_info, answer);
	answer_name_outermost(answer, symbol);
	answer_ends_at(answer, symtab_next_edge(&names->stubs, answer->address));
	answer_ends_at(answer, symtab_next_edge(&names->functions, answer->address));
	return names->has_ada ? DIALECT_ADA : DIALECT_PLAIN;
}

size_t file_names_footprint(const struct file_names *names)
{
	return symtab_footprint(&names->functions) + symtab_footprint(&names->stubs) +
	       names->unnamed.functions.count * sizeof(struct fde_entry) +
	       (names->go ? gopclntab_footprint(names->go) : 0) +
	       (names->debug_info ? debug_info_footprint(names->debug_info) : 0);
}
