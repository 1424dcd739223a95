#include "binary/unwind/derive/state.h"

#define MAX_OFFSET (2 * MAX_DISTANCE) /* so that no sum here can overflow */
#define IN_FRAME (FROM_MEMORY | R_CFA)
#define COLUMNS 3

/* Where a rule finds one of the registers that the caller relies on. */
struct column {
	uint8_t reg;
	__u8 *from;
	__s32 *offset;
};

static struct column column_of(struct rule *rule, int index)
{
	if (index == 0)
		return (struct column){ R_RETURN, &rule->ra_from, &rule->ra_offset };
	if (index == 1)
		return (struct column){ R_FP, &rule->fp_from, &rule->fp_offset };
	return (struct column){ R_BX, &rule->bx_from, &rule->bx_offset };
}

static void column_set(struct column column, uint8_t from, int32_t offset)
{
	*column.from = from;
	*column.offset = offset;
}

static bool column_is(struct column column, uint8_t from, int32_t offset)
{
	return *column.from == from && *column.offset == offset;
}

/* A slot is counted from the CFA where it can be, and so has one name. */
static void column_set_slot(struct column column, const struct rule *rule, uint8_t base,
			    int32_t distance)
{
	if (rule->kind == RULE_STEP && base == rule->cfa_reg)
		column_set(column, IN_FRAME, distance - rule->cfa_offset);
	else
		column_set(column, FROM_MEMORY | base, distance);
}

static bool column_is_slot(struct column column, const struct rule *rule, uint8_t base,
			   int32_t distance)
{
	return column_is(column, FROM_MEMORY | base, distance) ||
	       (rule->kind == RULE_STEP && base == rule->cfa_reg &&
		column_is(column, IN_FRAME, distance - rule->cfa_offset));
}

static void set_cfa(struct rule *rule, enum rule_kind kind, uint8_t reg, int32_t offset,
		    int32_t addend)
{
	rule->kind = kind;
	rule->cfa_reg = reg;
	rule->cfa_offset = offset;
	if (rule->cfa_index != CFA_ABOVE_SP)
		rule->cfa_index = kind == RULE_DEREF ? FROM_NOWHERE : 0;
	rule->cfa_addend = (int16_t)addend;
}

/* The register that leads to the CFA is found in a slot instead. */
static bool set_cfa_in_slot(struct rule *rule, uint8_t base, int32_t distance)
{
	if (rule->kind != RULE_STEP || abs(rule->cfa_offset) > INT16_MAX)
		return false;
	set_cfa(rule, RULE_DEREF, base, distance, rule->cfa_offset);
	return true;
}

/* Writes `base + distance` for every mention of `reg`. */
static void substitute(struct rule *rule, uint8_t reg, uint8_t base, int32_t distance)
{
	if (rule->cfa_reg == reg) {
		rule->cfa_reg = base;
		rule->cfa_offset += distance;
	}
	for (int i = 0; i < COLUMNS; i++) {
		struct column column = column_of(rule, i);

		if (*column.from == reg)
			column_set(column, base, *column.offset + distance);
		else if (*column.from == (FROM_MEMORY | reg))
			column_set_slot(column, rule, base, *column.offset + distance);
	}
}

/* Gives up what depends on some registers. Returns false if the CFA does. */
static bool lose(struct rule *rule, uint64_t registers)
{
	for (int i = 0; i < COLUMNS; i++) {
		struct column column = column_of(rule, i);

		if (registers & R_BIT(*column.from & FROM_REG_MASK))
			column_set(column, FROM_NOWHERE, 0);
	}
	return !(registers & R_BIT(rule->cfa_reg));
}

static bool is_possible(const struct rule *rule)
{
	if (abs(rule->cfa_offset) > MAX_OFFSET || abs(rule->ra_offset) > MAX_OFFSET ||
	    abs(rule->fp_offset) > MAX_OFFSET || abs(rule->bx_offset) > MAX_OFFSET ||
	    (rule_is_by_sp(rule) && rule->cfa_offset < CALL_PUSHES))
		return false;
	return HAS_LINK_REGISTER ? rule->ra_from != FROM_NOWHERE : rule->ra_from == IN_FRAME;
}

/*
 * Before a prologue copies the stack pointer, nothing is saved below it. The stores that came later
 * may have gone unseen, since they name their slots by sp and the epilogue names them by the copy.
 */
static bool undo_prologue(struct rule *rule)
{
	for (int i = 0; rule_is_by_sp(rule) && i < COLUMNS; i++) {
		struct column column = column_of(rule, i);

		if (*column.from == IN_FRAME && *column.offset < -rule->cfa_offset)
			column_set(column, column.reg, 0);
	}
	return rule->kind == RULE_STEP || rule->cfa_offset >= 0;
}

static bool undo_set(struct rule *rule, const struct move *move)
{
	bool copies_sp = move->base == R_SP && move->reg != R_SP && move->reg == rule->cfa_reg;

	substitute(rule, move->reg, move->base, move->distance);
	return !copies_sp || undo_prologue(rule);
}

static bool undo_load(struct rule *rule, const struct move *move)
{
	if (rule->cfa_reg == move->reg && !set_cfa_in_slot(rule, move->base, move->distance))
		return false;
	for (int i = 0; i < COLUMNS; i++) {
		struct column column = column_of(rule, i);

		if (column_is(column, move->reg, 0))
			column_set_slot(column, rule, move->base, move->distance);
		else if ((*column.from & FROM_REG_MASK) == move->reg)
			column_set(column, FROM_NOWHERE, 0);
	}
	return true;
}

static bool undo_store(struct rule *rule, const struct move *move)
{
	for (int i = 0; i < COLUMNS; i++)
		if (column_is_slot(column_of(rule, i), rule, move->base, move->distance))
			column_set(column_of(rule, i), move->reg, 0);
	if (rule->kind == RULE_DEREF && rule->cfa_reg == move->base &&
	    rule->cfa_offset == move->distance)
		set_cfa(rule, RULE_STEP, move->reg, rule->cfa_addend, 0);
	return rule->cfa_reg != FROM_NOWHERE;
}

/*
 * Some code realigns its stack by subtracting a register, and keeps that distance in place of the
 * old sp. `sign` is that of the change to sp, in the direction of travel. Returns false if the
 * rule is not one that this begins or ends.
 */
static bool follow_distance(struct rule *rule, const struct instruction *instruction, int sign)
{
	uint8_t reg = instruction->sp_amount;
	struct rule next = *rule;

	if (!(instruction->clobbers & R_BIT(R_SP)) || reg >= R_COUNT || reg == R_SP)
		return false;
	lose(&next, R_BIT(R_SP));
	if (sign < 0 && rule_is_by_sp(rule)) {
		next.cfa_reg = reg;
		next.cfa_index = CFA_ABOVE_SP;
	} else if (sign > 0 && rule->kind == RULE_STEP && rule->cfa_index == CFA_ABOVE_SP &&
		   rule->cfa_reg == reg) {
		next.cfa_reg = R_SP;
		next.cfa_index = 0;
	} else {
		return false;
	}
	*rule = next;
	return true;
}

/* Such a distance is followed only while sp stays, and the distance is just stored and loaded. */
static bool spoils_distance(const struct rule *rule, const struct instruction *instruction)
{
	if (rule->cfa_index != CFA_ABOVE_SP)
		return false;

	bool spoils = instruction_writes(instruction, R_SP);

	for (int i = 0; i < instruction->move_count; i++) {
		const struct move *move = &instruction->moves[i];

		spoils |= rule->kind == RULE_STEP &&
			  (move->base == rule->cfa_reg ||
			   (move->kind == MOVE_SET && move->reg == rule->cfa_reg));
	}
	return spoils;
}

bool state_before(struct frame_state *state, const struct instruction *instruction)
{
	struct rule *rule = &state->rule;

	state->has_twin = false;
	if (follow_distance(rule, instruction, -instruction->sp_sign))
		return is_possible(rule);

	bool is_known = !spoils_distance(rule, instruction) && lose(rule, instruction->clobbers);

	for (int i = instruction->move_count; is_known && i--;) {
		const struct move *move = &instruction->moves[i];

		is_known = move->kind == MOVE_SET    ? undo_set(rule, move)
			   : move->kind == MOVE_LOAD ? undo_load(rule, move)
						     : undo_store(rule, move);
	}
	return is_known && is_possible(rule);
}

/* Some registers are overwritten. If sp or its twin is among them, the other stands in for it. */
static bool overwrite(struct frame_state *state, uint64_t registers)
{
	if (state->has_twin && (registers & (R_BIT(R_SP) | R_BIT(state->twin)))) {
		if (registers & R_BIT(R_SP))
			substitute(&state->rule, R_SP, state->twin, -state->twin_distance);
		else
			substitute(&state->rule, state->twin, R_SP, state->twin_distance);
		state->has_twin = false;
	}
	return lose(&state->rule, registers);
}

static void adopt_twin(struct frame_state *state, uint8_t reg, int32_t distance)
{
	struct rule *rule = &state->rule;

	if (state->has_twin && state->twin == R_FP)
		return;
	state->has_twin = true;
	state->twin = reg;
	state->twin_distance = distance;
	/* A frame pointer is the better guide, since it outlasts whatever is done to sp. */
	if (reg == R_FP && rule->cfa_reg == R_SP && !HAS_LINK_REGISTER &&
	    column_is_slot(column_of(rule, 1), rule, R_SP, distance))
		substitute(rule, R_SP, R_FP, -distance);
}

static bool do_set(struct frame_state *state, const struct move *move)
{
	if (move->reg == move->base) {
		substitute(&state->rule, move->reg, move->reg, -move->distance);
		if (move->reg == R_SP)
			state->twin_distance -= move->distance;
		else if (move->reg == state->twin)
			state->twin_distance += move->distance;
		return true;
	}
	if (!overwrite(state, R_BIT(move->reg)))
		return false;
	if (move->base == R_SP) {
		adopt_twin(state, move->reg, move->distance);
	} else if (move->reg == R_SP) {
		substitute(&state->rule, move->base, R_SP, -move->distance);
		adopt_twin(state, move->base, -move->distance);
	}
	return true;
}

/* The same move, with its slot counted from the register that leads to the CFA, if it can be. */
static struct move rebased(const struct frame_state *state, struct move move)
{
	if (state->has_twin && move.base == R_SP && state->rule.cfa_reg == state->twin)
		return (struct move){ move.kind, move.reg, state->twin,
				      move.distance - state->twin_distance };
	if (state->has_twin && move.base == state->twin && state->rule.cfa_reg == R_SP)
		return (struct move){ move.kind, move.reg, R_SP,
				      move.distance + state->twin_distance };
	return move;
}

static bool do_load(struct frame_state *state, struct move move)
{
	struct rule *rule = &state->rule;
	int restored = 0;

	while (restored < COLUMNS &&
	       (column_of(rule, restored).reg != move.reg ||
		!column_is_slot(column_of(rule, restored), rule, move.base, move.distance)))
		restored++;
	if (!overwrite(state, R_BIT(move.reg)))
		return false;
	if (restored < COLUMNS)
		column_set(column_of(rule, restored), move.reg, 0);
	return true;
}

static bool do_store(struct frame_state *state, struct move move)
{
	struct rule *rule = &state->rule;

	if (move.base != R_SP && move.base != rule->cfa_reg)
		return true;
	/* Code that adds arguments for a tail call moves its return address, and reuses the slot.
	 */
	if (column_is_slot(column_of(rule, 0), rule, move.base, move.distance) &&
	    !HAS_LINK_REGISTER)
		column_set(column_of(rule, 0), FROM_NOWHERE, 0);
	for (int i = 0; move.reg != FROM_NOWHERE && i < COLUMNS; i++)
		if (column_is(column_of(rule, i), move.reg, 0))
			column_set_slot(column_of(rule, i), rule, move.base, move.distance);
	if (move.reg == rule->cfa_reg && move.base == R_SP && move.reg != R_SP && move.reg != R_FP)
		set_cfa_in_slot(rule, R_SP, move.distance);
	return true;
}

/* No function makes two frame records, so the second is another function's. */
static bool makes_second_record(const struct rule *rule, const struct instruction *instruction)
{
	const struct move *moves = instruction->moves;

	return (rule->ra_from & FROM_MEMORY) && instruction->move_count >= 2 &&
	       moves[0].kind == MOVE_STORE && moves[0].reg == R_FP && moves[1].reg == R_RETURN;
}

bool state_after(struct frame_state *state, const struct instruction *instruction)
{
	if (!state->has_twin && follow_distance(&state->rule, instruction, instruction->sp_sign))
		return is_possible(&state->rule);

	bool is_known = !spoils_distance(&state->rule, instruction);

	if (makes_second_record(&state->rule, instruction))
		column_set(column_of(&state->rule, 0), FROM_NOWHERE, 0);
	for (int i = 0; is_known && i < instruction->move_count; i++) {
		const struct move *move = &instruction->moves[i];

		is_known = move->kind == MOVE_SET    ? do_set(state, move)
			   : move->kind == MOVE_LOAD ? do_load(state, rebased(state, *move))
						     : do_store(state, rebased(state, *move));
	}

	uint64_t lost = instruction->clobbers;

	if (instruction->flow == FLOW_CALL)
		lost |= R_ALL & ~(CALLEE_SAVED | R_BIT(R_SP));
	if (!state->has_twin || abs(state->twin_distance) > MAX_OFFSET) {
		state->has_twin = false;
		state->twin_distance = 0;
	}
	return is_known && overwrite(state, lost) && is_possible(&state->rule);
}
