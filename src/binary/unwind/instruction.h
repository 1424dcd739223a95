/* An instruction of any machine, as far as it matters to a frame. */
#pragma once

#include "base/reader.h"
#include "bpf/table.h"

#define MAX_INSTRUCTION 32     /* bytes that a decoder may look at */
#define MAX_DISTANCE (1 << 26) /* of a move. An instruction with more only clobbers */

/* Where control goes next. */
enum flow {
	FLOW_INVALID, /* these bytes are no code of a program's */
	FLOW_ON,
	FLOW_CALL,     /* to `target`, if that is not 0 */
	FLOW_BRANCH,   /* to `target`, or on */
	FLOW_JUMP,     /* to `target` */
	FLOW_RETURN,   /* or a jump through a fixed pointer, which is a tail call */
	FLOW_DISPATCH, /* any other indirect jump: a switch, or a tail call */
	FLOW_TRAP,
};

/* A copy of a whole word. `reg` is FROM_NOWHERE if something else is stored. */
struct move {
	enum __attribute__((packed)) {
		MOVE_SET,   /* reg = base + distance */
		MOVE_LOAD,  /* reg = [base + distance] */
		MOVE_STORE, /* [base + distance] = reg */
	} kind;
	uint8_t reg;
	uint8_t base;
	int32_t distance;
};

struct instruction {
	uint64_t target;
	uint32_t clobbers; /* R_BIT of each register that is changed otherwise, after the moves */
	uint8_t flow;
	uint8_t length;
	uint8_t link; /* the register to which a return goes, on a machine that has such */
	bool is_padding;
	uint8_t move_count;
	struct move moves[3];

	/* A frame too large for an instruction's own constant is sized by two instructions. */
	uint16_t constant; /* if not 0, what it puts in the one register that it clobbers */
	int8_t sp_sign;	   /* if not 0, sp += sp_sign * sp_amount */
	uint8_t sp_amount; /* a register */
};

static inline void instruction_add(struct instruction *instruction, int kind, unsigned reg,
				   unsigned base, int64_t distance)
{
	if (distance >= -MAX_DISTANCE && distance <= MAX_DISTANCE)
		instruction->moves[instruction->move_count++] =
			(struct move){ kind, reg, base, (int32_t)distance };
	else if (kind != MOVE_STORE)
		instruction->clobbers |= R_BIT(reg);
}

/* The first move that changes a register, or NULL. */
static inline const struct move *moves_find(const struct move *moves, size_t count, unsigned reg)
{
	for (const struct move *move = moves; move < moves + count; move++)
		if (move->kind != MOVE_STORE && move->reg == reg)
			return move;
	return NULL;
}

static inline const struct move *instruction_move_to(const struct instruction *instruction,
						     unsigned reg)
{
	return moves_find(instruction->moves, instruction->move_count, reg);
}

static inline bool instruction_writes(const struct instruction *instruction, unsigned reg)
{
	return instruction_move_to(instruction, reg) || instruction->clobbers & R_BIT(reg);
}

/* The first instruction of `code`, which lies at `address`. Each machine's folder defines it. */
struct instruction instruction_decode(struct reader code, uint64_t address);
