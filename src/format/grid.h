/*
 * Rows of named cells, written as aligned text, as CSV or as a JSON array of objects. The caller
 * has one function that gives a row's cells, and it is called as often as the style needs, so a
 * table is never held in memory. Every row must give the same columns.
 */
#pragma once

#include "base/macros.h"

enum grid_style {
	GRID_TEXT,
	GRID_CSV,
	GRID_JSON,
};

struct grid;

/* With GRID_HEADER for `row`, only the columns' names are used, and any values will do. */
typedef void grid_row(struct grid *grid, size_t row, const void *context);
#define GRID_HEADER SIZE_MAX

void grid_write(enum grid_style style, size_t row_count, grid_row *cells, const void *context,
		FILE *out);

/* Whether this row has had a cell in that column. */
bool grid_has_column(const struct grid *grid, const char *column);
/* Text that came from anywhere. */
void grid_text(struct grid *grid, const char *column, const char *text);
/* A number, or "" for none. Only GRID_TEXT may give it a unit or a plus sign. */
void grid_number(struct grid *grid, const char *column, const char *number);
