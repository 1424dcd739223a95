#include "binary/symbol/functions.h"

#include <fnmatch.h>

#include "base/text.h"
#include "binary/elf/dynamic.h"
#include "binary/elf/symbol_table.h"
#include "binary/symbol/demangle.h"

struct listing {
	const struct binary *binary;
	const char *glob;
	struct buffer *out;
	struct buffer room;
};

static bool matches(struct listing *listing, const char *name)
{
	static const enum demangle_style styles[] = { DEMANGLE_NONE, DEMANGLE_SHORT,
						      DEMANGLE_FULL };

	/* Such a part of a function is jumped to, and never called. */
	if (text_ends_with(name, ".cold") || strstr(name, ".cold."))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++)
		if (fnmatch(listing->glob, demangle(name, styles[i], &listing->room), 0) == 0)
			return true;
	return false;
}

static void consider(struct listing *listing, const GElf_Sym *symbol, const char *name)
{
	const struct code_segment *segment =
		layout_at_address(&listing->binary->layout, symbol->st_value);

	if (!segment || !*name || GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    symbol->st_shndx == SHN_UNDEF || !symbol->st_size || !matches(listing, name))
		return;

	struct function_extent extent = { symbol->st_value - segment->address + segment->offset,
					  symbol->st_size };

	buffer_append(listing->out, &extent, sizeof(extent));
}

static void list_static(struct listing *listing)
{
	CLEANUP(symbol_table_release) struct symbol_table table = { 0 };
	GElf_Sym symbol;

	symbol_table_read(listing->binary->elf, &table);
	for (size_t i = 0; i < table.count; i++)
		consider(listing, &symbol, symbol_table_get(&table, i, &symbol));
}

static void list_dynamic(struct listing *listing)
{
	CLEANUP(dynamic_release) struct dynamic dynamic = { 0 };
	struct dynamic_symbol entry;

	dynamic_read(listing->binary, &dynamic);
	for (size_t i = 0; i < dynamic.count; i++)
		if (dynamic_get(&dynamic, i, &entry))
			consider(listing, &entry.symbol, entry.name);
}

void functions_list(const struct binary *binary, const char *glob, struct buffer *out)
{
	struct listing listing = { binary, glob, out };

	list_static(&listing);
	list_dynamic(&listing);
	buffer_release(&listing.room);
}
