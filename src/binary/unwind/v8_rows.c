/*
 * Builtins keep the frame pointer when they have a frame, but many have none, or only on their slow
 * paths. They jump into one another, and some take the return address off the stack to make room
 * for arguments. A stripped file does not say where each begins.
 *
 * So we go backwards. At a return or a tail call, the return address is where the machine wants it,
 * and each instruction before that says where it was earlier. One that restores the frame pointer
 * shows that there was a frame, back to the one that set it.
 */
#include "binary/unwind/v8_rows.h"

#include "binary/elf/dynamic.h"
#include "binary/elf/symbol_table.h"
#include "binary/unwind/cfi.h"
#include "binary/unwind/instruction.h"

/* Together they are by far the longest run of code without CFI. */
#define MIN_BUILTINS (512 * KIB)
#define MAX_BUILTINS (4 * MIB)
#define MAX_PASSES 8
#define SYMBOL_PREFIX "v8dbg_"

/* Of the return address, before an instruction. Where paths disagree, the later kind wins. */
struct whereabouts {
	enum __attribute__((packed)) {
		UNSEEN, /* no path from here has come to an end */
		LOST,
		IN_REGISTER,
		IN_MEMORY, /* at the register plus the distance */
		IN_FRAME,
	} kind;
	uint8_t reg;
	int16_t distance;
};

struct step {
	uint32_t start; /* these two from the first builtin */
	uint32_t target;
	uint32_t clobbers;
	uint8_t flow;
	uint8_t move_count;
	struct whereabouts before;
	struct move moves[3];
};

typedef ARRAY(struct step) step_list;

static bool mentions_v8(const void *strings, size_t size)
{
	return size && memmem(strings, size, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX));
}

static bool holds_v8(const struct binary *binary)
{
	CLEANUP(dynamic_release) struct dynamic dynamic = { 0 };
	CLEANUP(symbol_table_release) struct symbol_table table = { 0 };

	dynamic_read(binary, &dynamic);
	if (mentions_v8(dynamic.strings.data, dynamic.strings.size))
		return true;
	symbol_table_read(binary->elf, &table);
	return mentions_v8(table.strings.data, table.strings.size);
}

uint64_t v8_find_builtins(const struct binary *binary, uint64_t *ret_start)
{
	CLEANUP(cfi_release) struct cfi cfi = { 0 };
	uint64_t longest = 0;

	if (cfi_load(&cfi, binary, CFI_EH_FRAME) < 0)
		return 0;
	for (size_t i = 1; i < cfi.index.count; i++) {
		const struct fde_entry *before = &cfi.index.items[i - 1], *after = before + 1;
		uint64_t start = before->offset + before->size;
		const struct code_segment *text = layout_at_offset(&binary->layout, start);

		if (after->offset - start > longest && text &&
		    text == layout_at_offset(&binary->layout, after->offset)) {
			longest = after->offset - start;
			*ret_start = start;
		}
	}
	return longest >= MIN_BUILTINS && longest <= MAX_BUILTINS ? longest : 0;
}

/*
 * Two instructions of x86-64 of which the decoder says too little, since C has no use for them: a
 * return that pops arguments, and `push N(%rsp)`, which moves the return address for a tail call.
 */
static void decode_more(struct reader bytes, struct step *step)
{
	uint8_t code[4];

	reader_copy(&bytes, code, MIN(sizeof(code), reader_left(&bytes)));
	if (step->flow == FLOW_INVALID && code_is_return(code[0]))
		step->flow = FLOW_RETURN;
	if (bytes.position < sizeof(code) || step->move_count != 2 || code[0] != 0xff ||
	    (code[1] | 0x40) != 0x74 || code[2] != 0x24)
		return;
	/* The word goes by way of a register that nothing else uses. */
	step->moves[2] = step->moves[1];
	step->moves[1] = (struct move){ MOVE_STORE, R_PC, R_SP, -8 };
	step->moves[0] =
		(struct move){ MOVE_LOAD, R_PC, R_SP, code[1] & 0x40 ? (int8_t)code[3] : 0 };
	step->move_count = 3;
}

static struct step decode(struct reader code, size_t start, size_t *ret_length)
{
	struct reader bytes = reader_of(code.data + start, code.size - start);
	struct instruction instruction = instruction_decode(bytes, start);
	struct step step = { start, instruction.target, instruction.clobbers, instruction.flow,
			     instruction.move_count };

	memcpy(step.moves, instruction.moves, sizeof(step.moves));
	if (!HAS_LINK_REGISTER)
		decode_more(bytes, &step);
	if ((step.flow == FLOW_RETURN || step.flow == FLOW_DISPATCH) && HAS_LINK_REGISTER)
		step.before = (struct whereabouts){ IN_REGISTER, instruction.link };
	else if (step.flow == FLOW_RETURN || step.flow == FLOW_DISPATCH)
		step.before = (struct whereabouts){ IN_MEMORY, R_SP };
	*ret_length = instruction.length;
	return step;
}

static int compare_start(const void *start, const void *step)
{
	return COMPARE(*(const uint32_t *)start, ((const struct step *)step)->start);
}

/* Turns each target into the number of its step, or the count if it has none. */
static void link_jumps(step_list *steps)
{
	for (struct step *step = steps->items; step < steps->items + steps->count; step++) {
		if (step->flow != FLOW_JUMP && step->flow != FLOW_BRANCH)
			continue;

		const struct step *to = bsearch(&step->target, steps->items, steps->count,
						sizeof(*to), compare_start);

		step->target = to ? (size_t)(to - steps->items) : steps->count;
	}
}

static struct whereabouts in_memory(uint8_t base, int64_t distance)
{
	return distance == (int16_t)distance
		       ? (struct whereabouts){ IN_MEMORY, base, (int16_t)distance }
		       : (struct whereabouts){ LOST };
}

static struct whereabouts before_move(const struct move *move, struct whereabouts after)
{
	if (move->kind == MOVE_STORE) {
		if (after.kind != IN_MEMORY || after.reg != move->base ||
		    after.distance != move->distance)
			return after;
		return (struct whereabouts){ move->reg == FROM_NOWHERE ? LOST : IN_REGISTER,
					     move->reg };
	}
	if (move->reg == R_FP && move->kind == MOVE_SET && move->base == R_SP)
		return in_memory(R_SP, move->distance + 8);
	if (move->reg == R_FP)
		return (struct whereabouts){ IN_FRAME };
	if (after.kind == IN_REGISTER && after.reg == move->reg)
		return move->kind == MOVE_LOAD ? in_memory(move->base, move->distance)
		       : move->distance	       ? (struct whereabouts){ LOST }
					       : (struct whereabouts){ IN_REGISTER, move->base };
	if (after.kind == IN_MEMORY && after.reg == move->reg)
		return move->kind == MOVE_SET
			       ? in_memory(move->base, (int64_t)after.distance + move->distance)
			       : (struct whereabouts){ LOST };
	return after;
}

static struct whereabouts before_step(const struct step *step, struct whereabouts after)
{
	bool is_placed = after.kind == IN_REGISTER || after.kind == IN_MEMORY;

	if (is_placed &&
	    (step->clobbers & R_BIT(after.reg) || (step->flow == FLOW_CALL && after.reg != R_SP)))
		after = (struct whereabouts){ LOST };
	for (size_t i = step->move_count; i--;)
		after = before_move(&step->moves[i], after);
	return after;
}

static bool falls_through(const struct step *step)
{
	return step->flow == FLOW_ON || step->flow == FLOW_CALL || step->flow == FLOW_BRANCH;
}

/* Returns true if it learned anything. */
static bool pass_backwards(step_list *steps)
{
	bool has_learned = false;

	for (size_t i = steps->count; i--;) {
		struct step *step = &steps->items[i];
		bool jumps = step->flow == FLOW_JUMP || step->flow == FLOW_BRANCH;
		struct whereabouts after = { UNSEEN };

		if (falls_through(step) && i + 1 < steps->count)
			after = step[1].before;
		if (jumps && step->target < steps->count &&
		    steps->items[step->target].before.kind > after.kind)
			after = steps->items[step->target].before;
		after = before_step(step, after);
		if (after.kind > step->before.kind) {
			step->before = after;
			has_learned = true;
		}
	}
	return has_learned;
}

/* A jump through a table was taken for a tail call, but the test of its bounds is in a frame. */
static void extend_frames(step_list *steps)
{
	for (struct step *step = steps->items; step + 1 < steps->items + steps->count; step++)
		if (step->before.kind == IN_FRAME && falls_through(step) &&
		    step->flow != FLOW_CALL && !moves_find(step->moves, step->move_count, R_FP))
			step[1].before.kind = IN_FRAME;
}

static struct rule rule_of(struct whereabouts place)
{
	struct rule rule = { RULE_BUILTIN, .cfa_reg = R_SP, .fp_from = R_FP,
			     .bx_from = FROM_NOWHERE };

	if (place.kind == LOST) {
		rule.ra_from = FROM_NOWHERE;
	} else if (place.kind == IN_REGISTER) {
		rule.ra_from = place.reg;
	} else {
		/* What never returns has a frame, to throw from. */
		bool is_framed = place.kind != IN_MEMORY;

		rule.cfa_reg = is_framed ? R_FP : place.reg;
		rule.cfa_offset = is_framed ? 16 : place.distance + 8;
		rule.ra_from = FROM_MEMORY | R_CFA;
		rule.ra_offset = -8;
		rule.fp_from = is_framed ? FROM_MEMORY | R_CFA : R_FP;
		rule.fp_offset = is_framed ? -16 : 0;
	}
	return rule;
}

static int find_steps(struct reader code, step_list *steps)
{
	if (!code.size)
		return 0;
	for (size_t start = 0, length; start < code.size; start += length)
		if (array_push(steps, decode(code, start, &length)))
			return -ENOMEM;
	link_jumps(steps);
	for (int i = 0; i < MAX_PASSES && pass_backwards(steps); i++)
		continue;
	extend_frames(steps);
	return 0;
}

int v8_lay_code(struct reader code, uint64_t offset, struct rows *rows)
{
	step_list steps = { 0 };
	int r = find_steps(code, &steps);

	for (size_t i = 0; r == 0 && i < steps.count; i++) {
		struct rule rule = rule_of(steps.items[i].before);
		uint64_t end = i + 1 < steps.count ? steps.items[i + 1].start : code.size;

		rows_paint_offsets(rows, offset + steps.items[i].start, offset + end,
				   rows_number(rows, &rule));
	}
	rows_lay(rows, ROWS_UNDER);
	free(steps.items);
	return r;
}

int v8_lay(const struct binary *binary, struct rows *rows)
{
	CLEANUP(buffer_release) struct buffer code = { 0 };
	bool is_v8 = rows_have_gap(rows, MIN_BUILTINS) && holds_v8(binary);
	uint64_t start = 0, size = is_v8 ? v8_find_builtins(binary, &start) : 0;

	if (!size || binary_read(binary, start, size, &code) < 0)
		return 0;
	return v8_lay_code(reader_of(code.data, code.size), start, rows);
}
