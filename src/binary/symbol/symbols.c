#include "binary/symbol/symbols.h"

#include "base/text.h"
#include "binary/symbol/file_names.h"
#include "runtime/kernel/kallsyms.h"
#include "runtime/perfmap/jit.h"

enum symbols_kind {
	OF_FILE,
	OF_KERNEL,
	OF_JIT,
};

struct symbols {
	enum symbols_kind kind;
	/* Two of these three stay empty. */
	struct file_names file;
	struct kallsyms kernel;
	struct jit jit;

	enum demangle_style style;
	struct buffer demangled[SYMBOLS_MAX_INLINED];
};

static struct symbols *symbols_new(enum symbols_kind kind)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));

	if (symbols)
		symbols->kind = kind;
	return symbols;
}

int symbols_from_elf(int fd, struct symbols **ret)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_new(OF_FILE);
	int error = symbols ? file_names_read(&symbols->file, fd) : -ENOMEM;

	if (!error)
		*ret = TAKE(symbols);
	return error;
}

int symbols_from_kallsyms(int fd, struct symbols **ret)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_new(OF_KERNEL);
	int error = symbols ? kallsyms_read(fd, &symbols->kernel) : -ENOMEM;

	if (!error)
		*ret = TAKE(symbols);
	return error;
}

int symbols_for_jit(struct symbols **ret)
{
	struct symbols *symbols = symbols_new(OF_JIT);

	if (!symbols)
		return -ENOMEM;
	*ret = symbols;
	return 0;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	file_names_release(&symbols->file);
	symtab_release(&symbols->kernel.symtab);
	jit_names_release(&symbols->jit.names);
	for (size_t i = 0; i < ARRAY_SIZE(symbols->demangled); i++)
		buffer_release(&symbols->demangled[i]);
	free(symbols);
}

const struct debug_link *symbols_wanted(const struct symbols *symbols)
{
	return symbols->file.wanted.kind == DEBUG_LINK_NONE ? NULL : &symbols->file.wanted;
}

int symbols_supply(struct symbols *symbols, int fd)
{
	return file_names_supply(&symbols->file, fd);
}

int symbols_follow_jit(struct symbols *symbols, int fd)
{
	return symbols->kind == OF_JIT ? jit_update(&symbols->jit, fd) : -EINVAL;
}

void symbols_set_demangling(struct symbols *symbols, enum demangle_style style)
{
	symbols->style = style;
}

static void answer_with_name(struct symbol_answer *answer, uint64_t address, const char *name)
{
	answer->address = address;
	answer->lines[0] = (struct symbol_line){ .system_name = name };
	answer->count = name != NULL;
}

/* An inlined C function may have a linker's name too, such as __GI_strlen; its own is better. */
static void line_make_readable(struct symbol_line *line, enum demangle_style style, bool is_go,
			       struct buffer *room)
{
	const char *source = line->name;
	const char *raw = line->system_name ? line->system_name : source;

	line->name = (is_go ? demangle_go_name : demangle)(raw, style, room);
	if (line->name == raw && source && style != DEMANGLE_NONE)
		line->name = demangle_source_name(source, style, room);
	line->system_name = line->name == raw || text_equal(line->name, raw) ? NULL : raw;
}

void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret)
{
	bool is_go = false;

	if (symbols->kind == OF_FILE)
		is_go = file_names_find(&symbols->file, place, ret);
	else if (symbols->kind == OF_JIT)
		answer_with_name(ret, place, jit_names_find(&symbols->jit.names, place));
	else if (symbols_hidden(symbols))
		answer_with_name(ret, 0, "[kernel]");
	else
		answer_with_name(ret, kallsyms_disguise(&symbols->kernel, place),
				 symtab_name_at(&symbols->kernel.symtab, place));

	for (size_t i = 0; i < ret->count; i++)
		line_make_readable(&ret->lines[i], symbols->style, is_go, &symbols->demangled[i]);
}

unsigned symbols_sources(const struct symbols *symbols)
{
	return symbols->file.sources;
}

bool symbols_hidden(const struct symbols *symbols)
{
	return symbols->kind == OF_KERNEL && symbols->kernel.symtab.ranges.count == 0;
}

bool symbols_can_change(const struct symbols *symbols, uint64_t place)
{
	if (symbols->kind != OF_KERNEL)
		return symbols->kind == OF_JIT;
	return !symbols_hidden(symbols) &&
	       (place < symbols->kernel.image_start || place >= symbols->kernel.image_end);
}

size_t symbols_footprint(const struct symbols *symbols)
{
	return sizeof(*symbols) + file_names_footprint(&symbols->file) +
	       symtab_footprint(&symbols->kernel.symtab) + jit_names_footprint(&symbols->jit.names);
}
