/* x86-64 instructions, by way of Zydis. */
#include <Zydis/Decoder.h>

#include "binary/unwind/instruction.h"

#define JNE_SHORT 0x75

static const uint8_t by_encoding[] = { R_AX, R_CX, R_DX, R_BX, R_SP, R_FP, R_SI, R_DI,
				       R_8,  R_9,  R_10, R_11, R_12, R_13, R_14, R_15 };

/* These give FROM_NOWHERE for what is no general register. */
static uint8_t whole_register(ZydisRegister reg)
{
	return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15
		       ? by_encoding[reg - ZYDIS_REGISTER_RAX]
		       : FROM_NOWHERE;
}

static uint8_t enclosing_register(ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_BL)
		return by_encoding[reg - ZYDIS_REGISTER_AL];
	if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_R15B)
		return by_encoding[reg - ZYDIS_REGISTER_AH];
	if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15W)
		return by_encoding[reg - ZYDIS_REGISTER_AX];
	if (reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_R15D)
		return by_encoding[reg - ZYDIS_REGISTER_EAX];
	return whole_register(reg);
}

static uint8_t register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand->reg.value)
							    : FROM_NOWHERE;
}

/* The register of an operand in memory that is at a constant distance from one. */
static uint8_t base_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return FROM_NOWHERE;
	return whole_register(operand->mem.base);
}

static bool add_move(struct instruction *ret, int kind, uint8_t reg, uint8_t base, int64_t distance)
{
	if (reg == FROM_NOWHERE || base == FROM_NOWHERE)
		return false;
	instruction_add(ret, kind, reg, base, distance);
	return true;
}

static bool add_pop(struct instruction *ret, uint8_t reg)
{
	add_move(ret, MOVE_LOAD, reg, R_SP, 0);
	return reg == R_SP || add_move(ret, MOVE_SET, R_SP, R_SP, 8);
}

/* Returns false unless moves say all that the instruction does to general registers. */
static bool add_moves(const ZydisDecodedInstruction *x86, const ZydisDecodedOperand *to,
		      const ZydisDecodedOperand *from, struct instruction *ret)
{
	if (x86->operand_width != 64)
		return false;

	switch (x86->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		instruction_add(ret, MOVE_STORE,
				x86->operand_count_visible ? register_of(to) : FROM_NOWHERE, R_SP,
				-8);
		return add_move(ret, MOVE_SET, R_SP, R_SP, -8);
	case ZYDIS_MNEMONIC_POP:
		return add_pop(ret, register_of(to));
	case ZYDIS_MNEMONIC_POPFQ:
		return add_pop(ret, FROM_NOWHERE);
	case ZYDIS_MNEMONIC_LEAVE:
		return add_move(ret, MOVE_SET, R_SP, R_FP, 0) && add_pop(ret, R_FP);
	case ZYDIS_MNEMONIC_MOV:
		return add_move(ret, MOVE_SET, register_of(to), register_of(from), 0) ||
		       add_move(ret, MOVE_LOAD, register_of(to), base_of(from),
				from->mem.disp.value) ||
		       add_move(ret, MOVE_STORE, register_of(from), base_of(to),
				to->mem.disp.value);
	case ZYDIS_MNEMONIC_LEA:
		return add_move(ret, MOVE_SET, register_of(to), base_of(from),
				from->mem.disp.value);
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (register_of(to) == R_SP && register_of(from) != FROM_NOWHERE) {
			ret->sp_sign = x86->mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
			ret->sp_amount = register_of(from);
		}
		return from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       add_move(ret, MOVE_SET, register_of(to), register_of(to),
				x86->mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s
								    : -from->imm.value.s);
	default:
		return false;
	}
}

static uint32_t written_registers(const ZydisDecodedOperand *operands, size_t count)
{
	uint32_t written = 0;

	for (const ZydisDecodedOperand *operand = operands; count--; operand++)
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    enclosing_register(operand->reg.value) != FROM_NOWHERE)
			written |= R_BIT(enclosing_register(operand->reg.value));
	return written;
}

static enum flow flow_of(const ZydisDecodedInstruction *x86, const ZydisDecodedOperand *first)
{
	switch (x86->mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_XABORT:
	case ZYDIS_MNEMONIC_XEND:
		return FLOW_ON;
	default:
		break;
	}
	if (x86->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    (x86->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED))
		return FLOW_INVALID;

	switch (x86->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return FLOW_JUMP;
		return first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				       first->mem.base == ZYDIS_REGISTER_RIP
			       ? FLOW_RETURN
			       : FLOW_DISPATCH;
	case ZYDIS_CATEGORY_RET:
		return x86->opcode == 0xc3 ? FLOW_RETURN : FLOW_INVALID;
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		return FLOW_INVALID;
	default:
		return FLOW_ON;
	}
}

/*
 * A loop that probes a large frame ends in `cmp %reg, %rsp; jne`. We take the two for one branch
 * that sets rsp, as it has in effect when the loop is over.
 */
static void join_end_of_probe(struct reader rest, uint8_t limit, uint64_t end,
			      struct instruction *ret)
{
	if (reader_u8(&rest) != JNE_SHORT || !add_move(ret, MOVE_SET, R_SP, limit, 0))
		return;
	ret->flow = FLOW_BRANCH;
	ret->length += 2;
	ret->target = end + 2 + (int8_t)reader_u8(&rest);
}

struct instruction instruction_decode(struct reader code, uint64_t address)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoder decoder;
	ZydisDecodedInstruction x86;
	struct reader rest = code;
	size_t size = reader_left(&code);
	const uint8_t *bytes = reader_take(&code, size);

	/* Zeros would pass for an addition. */
	if (!size || (size > 1 && !bytes[0] && !bytes[1]) ||
	    ZYAN_FAILED(
		    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &x86, operands)))
		return (struct instruction){ .flow = FLOW_INVALID, .length = 1 };

	struct instruction ret = { .flow = flow_of(&x86, operands),
				   .length = x86.length,
				   .is_padding = x86.mnemonic == ZYDIS_MNEMONIC_NOP ||
						 x86.mnemonic == ZYDIS_MNEMONIC_INT3 };

	reader_take(&rest, x86.length);
	if (x86.raw.imm[0].is_relative)
		ret.target = address + x86.length + x86.raw.imm[0].value.s;
	if (ret.flow == FLOW_CALL)
		ret.clobbers = R_BIT(R_RESULT);
	else if (x86.mnemonic == ZYDIS_MNEMONIC_CMP && register_of(&operands[0]) == R_SP)
		join_end_of_probe(rest, register_of(&operands[1]), address + x86.length, &ret);
	else if (ret.flow == FLOW_ON && !add_moves(&x86, &operands[0], &operands[1], &ret))
		ret.clobbers = written_registers(operands, x86.operand_count);
	return ret;
}
