/* Rows from call frame information. */
#pragma once

#include "binary/unwind/cfi.h"
#include "binary/unwind/rows.h"

/* Paints one layer. Where an FDE's program is broken, the rest of its function stays a gap. */
void cfi_paint(struct cfi *cfi, struct rows *rows);
