/* Tables of a profile, of a profile over time, and of a comparison. docs/formats.md has the
 * columns. */
#pragma once

#include "format/grid.h"
#include "format/view.h"

int table_write(const struct view *view, enum grid_style style, FILE *out);
/* Only the heading and the rows of a profile's table, as text. */
int table_write_rows(const struct view *view, FILE *out);
