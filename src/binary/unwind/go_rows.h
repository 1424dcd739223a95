/* Rows from Go's function table. */
#pragma once

#include "binary/elf/binary.h"
#include "binary/unwind/rows.h"

/* Lays one layer, which is empty for a file that is not Go's. Returns 0 or -ENOMEM. */
int go_lay(const struct binary *binary, struct rows *rows);
