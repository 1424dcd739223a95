/*
 * The table that every Go program carries for its own tracebacks, and that `strip` cannot remove:
 * for each function, its name, and for each instruction, the frame's size and the source line.
 * Reads what Go 1.18 and later write, for 64-bit machines. Addresses are ELF addresses.
 */
#pragma once

#include "base/reader.h"
#include "binary/elf/binary.h"

struct gopclntab;

/* Copies what it needs from the file. Fails with -ENOENT if there is no table that it can read. */
int gopclntab_open(const struct binary *binary, struct gopclntab **ret);
/* Also copies the records of inlined calls, which only gopclntab_lines() needs. */
int gopclntab_open_with_inlines(const struct binary *binary, struct gopclntab **ret);
/* Whether calls were inlined, but that could not find their records. */
bool gopclntab_lacks_inlines(const struct gopclntab *table);
void gopclntab_free(struct gopclntab *table);
DEFINE_CLEANUP(struct gopclntab *, gopclntab_free)

/* The memory held, in bytes. */
size_t gopclntab_footprint(const struct gopclntab *table);

enum go_flag {
	GO_TOP_FRAME = 1, /* Go's own tracebacks end here */
	GO_WRITES_SP = 2, /* in a way that the frame sizes do not describe */
};

/* Strings belong to the table, and are not cleaned. */
struct go_function {
	const char *name;
	uint64_t start;
	uint64_t end; /* the next function's start, so with any padding */
	uint8_t flags;
	size_t record; /* private */
};

/* Functions are numbered in order of address. Both look-ups fail on a broken record. */
size_t gopclntab_count(const struct gopclntab *table);
bool gopclntab_function(const struct gopclntab *table, size_t number, struct go_function *ret);
bool gopclntab_find(const struct gopclntab *table, uint64_t address, struct go_function *ret);

/* Stands for one or more inlined calls whose records cannot be read. */
#define GO_UNKNOWN_INLINED "[inlined]"

struct go_line {
	const char *name;
	const char *file;    /* or NULL */
	uint32_t line;	     /* or 0 */
	uint32_t start_line; /* of the function; 0 before Go 1.20 */
};

/*
 * The calls in progress at an address, innermost first; the last is the function that holds the
 * code. Returns how many were written, at most `capacity`: 0 if this is not Go's code.
 */
size_t gopclntab_lines(const struct gopclntab *table, uint64_t address, struct go_line *lines,
		       size_t capacity);
/* An address above this one, below which gopclntab_lines() gives the same; or UINT64_MAX. */
uint64_t gopclntab_next_edge(const struct gopclntab *table, uint64_t address);

/* A number that changes along a function: it is `value` at the addresses [start, end). */
struct go_run {
	uint64_t start;
	uint64_t end;
	int32_t value;
	uint8_t unit;
	struct reader rest;
};

/* The bytes between sp and the return address. Call go_run_next() for the first run too. */
struct go_run gopclntab_frame_sizes(const struct gopclntab *table,
				    const struct go_function *function);
bool go_run_next(struct go_run *run);
