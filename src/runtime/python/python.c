#include "runtime/python/python.h"

#include "runtime/candidate.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define FIRST_WITH_ANCHORS 11

/*
 * Every build holds the suffix of its extension modules, such as
 * ".cpython-313t-x86_64-linux-gnu.so", which has the version and the flags that change its structs.
 * A program that embeds Python may export nothing, but from 3.10 it has a section of Python's.
 */
static bool recognise(struct candidate *candidate, struct interpreter_facts *facts)
{
	struct code_range evaluator = candidate_export(candidate, EVALUATOR);
	char suffix[16], *flags;

	if ((!evaluator.size && !binary_section(candidate->binary, ".PyRuntime", NULL)) ||
	    !candidate_text_after(candidate, ".cpython-3", suffix, sizeof(suffix)))
		return false;
	if (!evaluator.size)
		evaluator = candidate_symbol(candidate, EVALUATOR);
	suffix[strcspn(suffix, "-.")] = '\0';
	facts->major = 3;
	facts->minor = strtoul(suffix, &flags, 10);
	facts->free_threaded = strchr(flags, 't') != NULL;

	if (!facts_choose_layout(facts))
		return true;
	if (strchr(flags, 'd'))
		facts_refuse(facts, REFUSED_DEBUG);
	else if (!evaluator.size && facts->minor < FIRST_WITH_ANCHORS)
		facts_refuse(facts, REFUSED_HIDDEN);
	else
		facts_place(facts, candidate, evaluator, 0);
	return true;
}

/* 3.9: pairs of how far the next line's code begins, and by how much that line differs. */
static int read_starts(struct line_tables *tables, line_rows *rows, uint32_t *end)
{
	size_t first = rows->count;
	int64_t line = tables->first_line;
	int r = line_rows_add(rows, first, 0, line);

	while (r == 0 && reader_left(&tables->lines) >= 2) {
		*end += reader_u8(&tables->lines);
		line += (int8_t)reader_u8(&tables->lines);
		r = line_rows_add(rows, first, *end, line);
	}
	return r;
}

/* 3.10: pairs of the size of a run of code, and by how much its line differs. */
static int read_runs(struct line_tables *tables, line_rows *rows, uint32_t *end)
{
	size_t first = rows->count;
	int64_t line = tables->first_line;
	int r = 0;

	while (r == 0 && reader_left(&tables->lines) >= 2) {
		uint8_t size = reader_u8(&tables->lines);
		int8_t change = (int8_t)reader_u8(&tables->lines);
		bool has_line = change != INT8_MIN;

		line += has_line ? change : 0;
		if (size)
			r = line_rows_add(rows, first, *end, has_line ? line : 0);
		*end += size;
	}
	return r;
}

/* Six bits to a byte, the lowest first, and the sign in the lowest of all. */
static int64_t read_signed(struct reader *reader)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = reader_u8(reader);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

enum {
	FORM_SAME_LINE = 10, /* as are all below it. The next two go on by one line, and by two */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* From 3.11: an entry's first byte, alone in having its top bit set, has a form and a size. */
static int read_locations(struct line_tables *tables, line_rows *rows, uint32_t *end)
{
	size_t first = rows->count;
	int64_t line = tables->first_line;
	int r = 0;

	while (r == 0 && reader_left(&tables->lines)) {
		uint8_t byte = reader_u8(&tables->lines), form = byte >> 3 & 15;

		if (!(byte & 0x80)) /* columns */
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed(&tables->lines);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		if (tables->lines.failed)
			break;
		r = line_rows_add(rows, first, *end, form == FORM_NO_LINE ? 0 : line);
		*end += 2 * ((byte & 7) + 1);
	}
	return r;
}

static int read_lines(struct line_tables *tables, line_rows *rows)
{
	uint8_t minor = tables->layout->minor;
	size_t first = rows->count;
	uint32_t end = 0;
	int r = (minor == 9    ? read_starts
		 : minor == 10 ? read_runs
			       : read_locations)(tables, rows, &end);

	/* Nothing is known beyond a table that was cut. */
	return r == 0 && tables->lines.size == MAX_TABLE_PIECE ? line_rows_add(rows, first, end, 0)
							       : r;
}

const struct runtime python_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = PYTHON_PATH,
	.interpreter = &(
		const struct interpreter_kind){ LANGUAGE_PYTHON, "Python", "python", "<unnamed>",
						.generated = GENERATED_TRAMPOLINE,
						.recognise = recognise, .read_lines = read_lines },
};
