#include "format/grid.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/text.h"
#include "format/escape.h"

#define MAX_COLUMNS 16
#define MAX_PADDING 44 /* a longer cell pushes its own row out, and no other */

struct grid {
	enum grid_style style;
	FILE *out; /* NULL while widths are measured */
	bool header;
	size_t column;
	size_t owed; /* spaces, held back so that no line ends with them */
	size_t widths[MAX_COLUMNS];
	uint64_t names[MAX_COLUMNS]; /* hashes, of the columns so far */
};

static size_t character_count(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void put_text_cell(struct grid *grid, const char *text, bool right_aligned)
{
	size_t *width = &grid->widths[MIN(grid->column, MAX_COLUMNS - 1)];
	size_t size = character_count(text);
	size_t padding = *width - MIN(size, *width);

	if (!grid->out) {
		*width = MAX(*width, MIN(size, MAX_PADDING));
		return;
	}
	grid->owed += (grid->column ? 2 : 0) + (right_aligned ? padding : 0);
	if (size) {
		fprintf(grid->out, "%*s", (int)grid->owed, "");
		grid->owed = 0;
	}
	for (; *text; text++)
		fputc(grid->header ? toupper((unsigned char)*text) : *text, grid->out);
	grid->owed += right_aligned ? 0 : padding;
}

static void put_cell(struct grid *grid, const char *column, const char *text, bool is_number)
{
	if (grid->header)
		text = column;
	if (grid->style != GRID_TEXT && grid->column)
		fputs(grid->style == GRID_JSON ? ", " : ",", grid->out);
	if (grid->style == GRID_JSON) {
		escape_json(column, grid->out);
		fputs(": ", grid->out);
	}

	if (grid->style == GRID_TEXT)
		put_text_cell(grid, text, is_number);
	else if (is_number && !grid->header)
		fputs(*text || grid->style == GRID_CSV ? text : "null", grid->out);
	else
		(grid->style == GRID_JSON ? escape_json : escape_csv)(text, grid->out);
	grid->names[MIN(grid->column, MAX_COLUMNS - 1)] = hash_bytes(column, strlen(column));
	grid->column++;
}

bool grid_has_column(const struct grid *grid, const char *column)
{
	for (size_t i = 0; i < MIN(grid->column, MAX_COLUMNS); i++)
		if (grid->names[i] == hash_bytes(column, strlen(column)))
			return true;
	return false;
}

void grid_text(struct grid *grid, const char *column, const char *text)
{
	put_cell(grid, column, text, false);
}

void grid_number(struct grid *grid, const char *column, const char *number)
{
	put_cell(grid, column, number, true);
}

static void put_row(struct grid *grid, size_t row, grid_row *cells, const void *context)
{
	grid->header = row == GRID_HEADER;
	grid->column = grid->owed = 0;
	cells(grid, row, context);
	if (grid->out && grid->style != GRID_JSON)
		fputc('\n', grid->out);
}

static void put_lines(struct grid *grid, size_t row_count, grid_row *cells, const void *context)
{
	put_row(grid, GRID_HEADER, cells, context);
	for (size_t row = 0; row < row_count; row++)
		put_row(grid, row, cells, context);
}

void grid_write(enum grid_style style, size_t row_count, grid_row *cells, const void *context,
		FILE *out)
{
	struct grid grid = { .style = style };

	if (style == GRID_TEXT)
		put_lines(&grid, row_count, cells, context);
	grid.out = out;
	if (style != GRID_JSON) {
		put_lines(&grid, row_count, cells, context);
		return;
	}
	fputc('[', out);
	for (size_t row = 0; row < row_count; row++) {
		fputs(row ? ",\n    {" : "\n    {", out);
		put_row(&grid, row, cells, context);
		fputc('}', out);
	}
	fputs(row_count ? "\n  ]" : "]", out);
}
