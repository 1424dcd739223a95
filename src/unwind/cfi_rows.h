/* Rows from call frame information. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/rows.h"

/* Paints one layer. Where an FDE's program is broken, the rest of its function stays a gap. */
void cfi_paint(struct cfi *cfi, struct rows *rows);
