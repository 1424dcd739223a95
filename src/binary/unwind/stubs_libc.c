/*
 * A C library has a few pieces of assembly whose CFI is missing or wrong, and which have not
 * changed in many years. They have no symbols in a stripped file, so we know them by their bytes.
 */
#include <string.h>

#include "binary/elf/dynamic.h"
#include "binary/unwind/machine.h"
#include "binary/unwind/stubs.h"

#define CHUNK (256 * KIB)

void match_paint(const struct match *match, int start, size_t end, enum rule_kind kind)
{
	struct rule rule = { 0 };

	if (kind == RULE_STEP || kind == RULE_CLONE)
		rule = rule_at_depth(0);
	rule.kind = kind;
	rows_paint(match->rows, match->address + start, match->address + end, &rule);
}

static bool matches(const struct pattern *pattern, const uint8_t *code)
{
	for (size_t i = 0; i < pattern->size; i++)
		if (pattern->bytes[i] != ANY && (uint8_t)pattern->bytes[i] != code[i])
			return false;
	return pattern->size > 0;
}

/* No pattern has a wildcard in its first four bytes. */
static void scan_chunk(struct rows *rows, uint64_t address, const uint8_t *code, size_t size)
{
	uint32_t starts[MAX_PATTERNS] = { 0 };

	for (size_t p = 0; p < MAX_PATTERNS && machine_patterns[p].paint; p++)
		memcpy(&starts[p], machine_patterns[p].bytes, sizeof(*starts));

	for (size_t i = 0; i < size; i++) {
		uint32_t start;

		memcpy(&start, code + i, sizeof(start));
#pragma GCC unroll 8
		for (size_t p = 0; p < MAX_PATTERNS; p++)
			if (start == starts[p] && machine_patterns[p].paint &&
			    matches(&machine_patterns[p], code + i))
				machine_patterns[p].paint(&(struct match){
					rows, address + i, code + i, machine_patterns[p].size });
	}
}

static bool may_hold_libc(const struct binary *binary)
{
	return dynamic_value(binary, DT_NEEDED) == 0 ||
	       dynamic_name_starts_with(binary, "libc.so") ||
	       dynamic_name_starts_with(binary, "libgcc_s.so") ||
	       dynamic_name_starts_with(binary, "libpthread.so");
}

int stubs_lay_libc(const struct binary *binary, struct rows *rows)
{
	if (!may_hold_libc(binary))
		return 0;

	CLEANUP(freep) uint8_t *chunk = malloc(MARGIN + CHUNK + MARGIN);
	if (!chunk)
		return -ENOMEM;

	for (uint32_t i = 0; i < binary->layout.segment_count; i++) {
		const struct code_segment *code = &binary->layout.segments[i];

		for (uint64_t at = 0; at < code->size; at += CHUNK) {
			size_t before = MIN(at, MARGIN);
			size_t size = MIN(code->size - at, CHUNK + MARGIN);

			memset(chunk, 0, MARGIN);
			memset(chunk + MARGIN + size, 0, MIN(MARGIN, CHUNK + MARGIN - size));
			if (binary_copy(binary, code->offset + at - before, before + size,
					chunk + MARGIN - before) < 0)
				break;
			scan_chunk(rows, code->address + at, chunk + MARGIN, MIN(size, CHUNK));
		}
	}
	rows_lay(rows, ROWS_OVER);
	return 0;
}
