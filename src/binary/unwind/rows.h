/*
 * A table under construction. Each source of rules paints one layer, in ascending order, and then
 * lays it under or over what is there. Failure is sticky, and rows_encode() reports it.
 */
#pragma once

#include "base/intern.h"
#include "binary/elf/layout.h"
#include "bpf/table.h"

/* Each is a file offset and the number of the rule that starts there. The last is a gap. */
typedef ARRAY(uint64_t) row_list;

struct rows {
	const struct layout *layout;
	struct intern rules;
	uint32_t recent[512]; /* numbers of rules */
	row_list laid;
	row_list layer;
	uint64_t laid_bytes; /* of code that has a rule */
	uint64_t layer_bytes;
	int error;
};

enum rows_order {
	ROWS_UNDER, /* fills gaps */
	ROWS_OVER,
};

void rows_init(struct rows *rows, const struct layout *layout);
void rows_release(struct rows *rows);

/* Paints the ELF addresses [start, end), as far as they are code and lie beyond the layer's end. */
void rows_paint(struct rows *rows, uint64_t start, uint64_t end, const struct rule *rule);
/* The same in two halves, for a source of many rows and few rules. No rule has the number 0. */
uint32_t rows_number(struct rows *rows, const struct rule *rule);
void rows_paint_offsets(struct rows *rows, uint64_t start, uint64_t end, uint32_t number);
void rows_lay(struct rows *rows, enum rows_order order);
/* Whether a layer that has been laid has a rule for an ELF address. */
bool rows_cover(const struct rows *rows, uint64_t address);
/* Whether they leave so many bytes between two rules. */
bool rows_have_gap(const struct rows *rows, uint64_t size);

/* Appends the table. Returns 0, -EFBIG or -ENOMEM. */
int rows_encode(const struct rows *rows, struct buffer *out);

/* The rule of a frame that has grown by `depth` bytes since its call, and has saved nothing. */
static inline struct rule rule_at_depth(int32_t depth)
{
	return (struct rule){ .kind = RULE_STEP,
			      .cfa_reg = R_SP,
			      .cfa_offset = depth + CALL_PUSHES,
			      .ra_from = CALL_PUSHES ? FROM_MEMORY | R_CFA : R_RETURN,
			      .ra_offset = -CALL_PUSHES,
			      .fp_from = R_FP,
			      .bx_from = R_BX };
}

/* Ends a stack, as incomplete, without asking libunwind. */
static inline struct rule rule_without_caller(void)
{
	struct rule rule = rule_at_depth(0);

	rule.ra_from = FROM_NOWHERE;
	rule.ra_offset = 0;
	return rule;
}
