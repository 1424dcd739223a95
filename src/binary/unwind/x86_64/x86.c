#include "binary/unwind/x86_64/x86.h"

#define REX_W 8
#define REX_R 4
#define REX_B 1

/* In the ALU group, which operation an opcode or a ModRM byte selects. */
#define ALU_ADD 0
#define ALU_SUB 5
#define ALU_CMP 7

struct decoder {
	struct reader *code;
	uint8_t rex;
	bool is_16_bit;
};

struct modrm {
	uint8_t digit; /* the reg field, where it extends the opcode */
	uint8_t reg;
	uint8_t rm; /* FROM_NOWHERE for memory */
};

static uint8_t register_of(uint8_t field, bool is_extended)
{
	static const uint8_t low[] = { R_AX, R_CX, R_DX, R_BX, R_SP, R_FP, R_SI, R_DI };

	return is_extended ? R_8 + (field & 7) : low[field & 7];
}

static struct modrm read_modrm(struct decoder *decoder)
{
	uint8_t byte = reader_u8(decoder->code);
	uint8_t mode = byte >> 6;
	uint8_t base = byte & 7;
	struct modrm modrm = { .digit = byte >> 3 & 7,
			       .reg = register_of(byte >> 3, decoder->rex & REX_R),
			       .rm = FROM_NOWHERE };

	if (mode == 3) {
		modrm.rm = register_of(base, decoder->rex & REX_B);
		return modrm;
	}
	if (base == 4)
		base = reader_u8(decoder->code) & 7;
	reader_take(decoder->code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
	return modrm;
}

static int32_t read_immediate(struct decoder *decoder, bool is_byte)
{
	return is_byte ? (int8_t)reader_u8(decoder->code) : (int32_t)reader_u32(decoder->code);
}

static struct x86_instruction does(enum x86_action action, int32_t operand)
{
	return (struct x86_instruction){ .action = action,
					 .reg = FROM_NOWHERE,
					 .operand = operand };
}

static struct x86_instruction writes(uint8_t reg)
{
	return (struct x86_instruction){ .action = reg == R_SP ? X86_SET_SP : X86_PLAIN,
					 .reg = reg };
}

static struct x86_instruction decode_alu_immediate(struct decoder *decoder, uint8_t opcode)
{
	struct modrm modrm = read_modrm(decoder);
	int32_t value = read_immediate(decoder, opcode != 0x81);

	if (modrm.digit == ALU_CMP || modrm.rm == FROM_NOWHERE)
		return does(X86_PLAIN, 0);
	if (opcode == 0x80)
		return does(X86_UNKNOWN, 0); /* byte registers are numbered otherwise */
	if (modrm.rm == R_SP && (decoder->rex & REX_W) && value != INT32_MIN &&
	    (modrm.digit == ALU_ADD || modrm.digit == ALU_SUB))
		return does(X86_ADD_TO_SP, modrm.digit == ALU_ADD ? value : -value);
	return writes(modrm.rm);
}

/* Opcodes below 0x40. */
static struct x86_instruction decode_alu(struct decoder *decoder, uint8_t opcode)
{
	uint8_t written;

	switch (opcode & 7) {
	case 1:
		written = read_modrm(decoder).rm;
		break;
	case 3:
		written = read_modrm(decoder).reg;
		break;
	case 5:
		written = R_AX;
		read_immediate(decoder, false);
		break;
	default:
		return does(X86_UNKNOWN, 0);
	}
	return writes(opcode >> 3 == ALU_CMP ? FROM_NOWHERE : written);
}

static struct x86_instruction decode_store_immediate(struct decoder *decoder, bool is_byte)
{
	struct modrm modrm = read_modrm(decoder);

	read_immediate(decoder, is_byte);
	if (modrm.digit != 0 || (is_byte && modrm.rm != FROM_NOWHERE))
		return does(X86_UNKNOWN, 0);
	return writes(modrm.rm);
}

static struct x86_instruction decode_indirect(struct decoder *decoder)
{
	static const enum x86_action by_digit[8] = {
		[2] = X86_CALL,
		[4] = X86_LEAVE,
		[6] = X86_PUSH_MEMORY,
	};

	return does(by_digit[read_modrm(decoder).digit], 0);
}

static struct x86_instruction decode_two_bytes(struct decoder *decoder)
{
	switch (reader_u8(decoder->code)) {
	case 0x1e: /* endbr64 */
		return does(reader_u8(decoder->code) == 0xfa ? X86_PLAIN : X86_UNKNOWN, 0);
	case 0x1f: /* a long nop */
		read_modrm(decoder);
		return does(X86_PLAIN, 0);
	case 0x80 ... 0x8f:
		return does(X86_BRANCH, read_immediate(decoder, false));
	default:
		return does(X86_UNKNOWN, 0);
	}
}

static struct x86_instruction decode_opcode(struct decoder *decoder, uint8_t opcode)
{
	uint8_t own_register = register_of(opcode, decoder->rex & REX_B);
	uint8_t written;

	switch (opcode) {
	case 0x0f:
		return decode_two_bytes(decoder);
	case 0x50 ... 0x57:
		return (struct x86_instruction){ .action = X86_PUSH, .reg = own_register };
	case 0x58 ... 0x5f:
		return (struct x86_instruction){ .action = own_register == R_SP ? X86_SET_SP
										: X86_POP,
						 .reg = own_register };
	case 0x68:
	case 0x6a:
		return does(X86_PUSH, read_immediate(decoder, opcode == 0x6a));
	case 0x70 ... 0x7f:
		return does(X86_BRANCH, read_immediate(decoder, true));
	case 0x80:
	case 0x81:
	case 0x83:
		return decode_alu_immediate(decoder, opcode);
	case 0x85: /* test */
		read_modrm(decoder);
		return does(X86_PLAIN, 0);
	case 0x89: /* mov */
	case 0xd1: /* shifts by one */
		return writes(read_modrm(decoder).rm);
	case 0x8b: /* mov */
	case 0x8d: /* lea */
		return writes(read_modrm(decoder).reg);
	case 0x90:
		return does(X86_PLAIN, 0);
	case 0xb8 ... 0xbf: /* mov of a constant */
		reader_take(decoder->code, decoder->rex & REX_W ? 8 : 4);
		return writes(own_register);
	case 0xc1: /* shifts */
		written = read_modrm(decoder).rm;
		read_immediate(decoder, true);
		return writes(written);
	case 0xc3:
		return does(X86_LEAVE, 0);
	case 0xc6:
	case 0xc7:
		return decode_store_immediate(decoder, opcode == 0xc6);
	case 0xcc:
	case 0xf4:
		return does(X86_TRAP, 0);
	case 0xe8:
		return does(X86_CALL, read_immediate(decoder, false));
	case 0xe9:
	case 0xeb:
		return does(X86_JUMP, read_immediate(decoder, opcode == 0xeb));
	case 0xff:
		return decode_indirect(decoder);
	default:
		return opcode < 0x40 ? decode_alu(decoder, opcode) : does(X86_UNKNOWN, 0);
	}
}

struct x86_instruction x86_decode(struct reader *code)
{
	struct decoder decoder = { .code = code };
	size_t start = code->position;
	uint8_t opcode = reader_u8(code);

	for (;
	     opcode == 0x66 || opcode == 0x2e || opcode == 0x3e || opcode == 0xf2 || opcode == 0xf3;
	     opcode = reader_u8(code))
		decoder.is_16_bit |= opcode == 0x66;
	if ((opcode & 0xf0) == 0x40) {
		decoder.rex = opcode;
		opcode = reader_u8(code);
	}

	struct x86_instruction instruction = decode_opcode(&decoder, opcode);
	bool may_be_nop = instruction.action == X86_PLAIN && (opcode == 0x90 || opcode == 0x0f);

	if (code->failed || code->position - start > X86_MAX_LENGTH ||
	    (decoder.is_16_bit && !may_be_nop))
		return does(X86_UNKNOWN, 0);
	instruction.length = code->position - start;
	return instruction;
}
