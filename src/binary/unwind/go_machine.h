/*
 * What go_rows.c needs from each machine. These paint a function from its start, as far as they
 * understand it; the caller paints the rest.
 */
#pragma once

#include "binary/unwind/gopclntab.h"
#include "binary/unwind/rows.h"

#define MAX_FRAME_BYTES (INT32_MAX - 16)
#define MAX_SEARCHED_BYTES 512 /* the runtime's stubs are shorter */

struct painter {
	const struct binary *binary;
	const struct gopclntab *table;
	struct rows *rows;
	struct go_function function;
};

/* Zeros stand for what cannot be read. */
void go_read_code(const struct painter *painter, uint64_t address, uint8_t *code, size_t size);

/* An ordinary function, up to `end`. */
void go_paint_frames(const struct painter *painter, uint64_t end);
/* One that borrows another stack, and whose code ends at `end`. */
void go_paint_switching(const struct painter *painter, uint64_t end);
/* One that leaves its stack for good. Returns whether the place where it does was found. */
bool go_paint_until_switch(const struct painter *painter);
void go_paint_called_from_c(const struct painter *painter);
void go_paint_clone(const struct painter *painter);
