#include "binary/symbol/symbols.h"

#include "binary/symbol/file_names.h"
#include "binary/symbol/speller.h"

struct symbols {
	struct file_names file;
	struct speller speller;
};

int symbols_from_elf(int fd, struct symbols **ret)
{
	CLEANUP(symbols_freep) struct symbols *symbols = calloc(1, sizeof(*symbols));
	int error = symbols ? file_names_read(&symbols->file, fd) : -ENOMEM;

	if (!error)
		*ret = TAKE(symbols);
	return error;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	file_names_release(&symbols->file);
	speller_release(&symbols->speller);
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

void symbols_set_demangling(struct symbols *symbols, enum demangle_style style)
{
	symbols->speller.style = style;
}

void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret)
{
	enum name_dialect dialect = file_names_find(&symbols->file, place, ret);

	speller_apply(&symbols->speller, ret, dialect);
}

void symbols_find_any(struct symbols *symbols, uint64_t place, struct symbol_answer *ret)
{
	symbols_find(symbols, place, ret);
	if (!ret->count)
		unnamed_find(&symbols->file.unnamed, place, ret);
}

unsigned symbols_sources(const struct symbols *symbols)
{
	return symbols->file.sources;
}

bool symbols_have_many_lines(const struct symbols *symbols)
{
	const struct file_names *file = &symbols->file;
	uint64_t code = 0;

	for (size_t i = 0; i < file->layout.segment_count; i++)
		code += file->layout.segments[i].size;
	return file->go || (file->debug_info && debug_info_coverage(file->debug_info) > code / 16);
}

const struct layout *symbols_layout(const struct symbols *symbols)
{
	return &symbols->file.layout;
}

size_t symbols_footprint(const struct symbols *symbols)
{
	return sizeof(*symbols) + file_names_footprint(&symbols->file);
}
