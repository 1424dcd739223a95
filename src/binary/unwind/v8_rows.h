/* Rows for V8's builtins, which its own compiler wrote into the file's text, without CFI. */
#pragma once

#include "binary/elf/binary.h"
#include "binary/unwind/rows.h"

/* Returns their size, and gives their offset in a file that is known to hold V8; or returns 0. */
uint64_t v8_find_builtins(const struct binary *binary, uint64_t *ret_start);
/* Lays a RULE_BUILTIN over each of their bytes. Call it after the CFI. Returns 0 or -ENOMEM. */
int v8_lay(const struct binary *binary, struct rows *rows);
/* The same, for code that has been found at this offset. */
int v8_lay_code(struct reader code, uint64_t offset, struct rows *rows);
