#include "runtime/native/native.h"

#include "binary/symbol/symbols.h"

/* Either takes a few milliseconds to compile. */
#define PART_WITH_LINES (4 * KIB)
#define PART_OF_SYMBOLS (64 * KIB)

static int read_file(void **state, const struct name_input *input)
{
	struct symbols *symbols = *state;
	int r = 0;

	if (!symbols || input->is_debug_file) {
		if (input->file < 0)
			return -EBADF;
		r = symbols ? symbols_supply(symbols, input->file)
			    : symbols_from_elf(input->file, &symbols);
	}
	if (r == 0)
		symbols_set_demangling(symbols, input->style);
	*state = symbols;
	return r;
}

static void find(void *state, uint64_t place, struct symbol_answer *ret)
{
	symbols_find_any(state, place, ret);
}

static size_t footprint(const void *state)
{
	return symbols_footprint(state);
}

static void free_state(void *state)
{
	symbols_free(state);
}

static struct name_outline outline(const void *state)
{
	return (struct name_outline){
		symbols_layout(state),
		symbols_wanted(state),
		symbols_have_many_lines(state) ? PART_WITH_LINES : PART_OF_SYMBOLS,
		symbols_sources(state) & SYMBOLS_CUT_SHORT,
	};
}

const struct runtime native_runtime = {
	.kind = FRAME_NATIVE,
	.origin = ORIGIN_IMAGE,
	.module_path = "[vdso]",
	.read = read_file,
	.find = find,
	.footprint = footprint,
	.free = free_state,
	.outline = outline,
};
