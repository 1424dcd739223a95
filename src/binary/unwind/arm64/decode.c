/*
 * A64 instructions. Their encoding is regular enough that most need not be known, not even those
 * of extensions yet to come: it is enough to see which register they may write. Where a field might
 * be a destination, it is taken for one, so an error costs some rows and never makes a false one.
 */
#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/instruction.h"

#define ZERO_REGISTER 31 /* in the fields where that number is not sp */
#define PLT_REGISTER 17

static void clobber(struct instruction *ret, unsigned reg)
{
	if (reg != ZERO_REGISTER)
		ret->clobbers |= R_BIT(reg);
}

/* A load or store of one register or two, at a base register and a constant offset. */
struct access {
	bool is_load;
	bool is_pair;
	bool is_vector;
	bool is_whole; /* of 64-bit general registers */
	int32_t offset;
	int32_t writeback; /* added to the base afterwards */
};

static void set_indexing(struct access *access, unsigned mode, int32_t amount)
{
	access->offset = mode == 1 ? 0 : amount;
	access->writeback = mode & 1 ? amount : 0;
}

static bool decode_access(uint32_t code, struct access *ret)
{
	unsigned size = code >> 30;

	*ret = (struct access){ .is_vector = a64_field(code, 26, 1) };
	if ((code & 0x3a000000) == 0x28000000) {
		ret->is_pair = true;
		ret->is_load = a64_field(code, 22, 1);
		ret->is_whole = !ret->is_vector && size == 2;
		set_indexing(ret, a64_field(code, 23, 2),
			     a64_signed_field(code, 15, 7) *
				     (4 << (ret->is_vector ? size : size / 2)));
		return ret->is_vector || size != 1 || ret->is_load; /* not stgp */
	}
	ret->is_load = a64_field(code, 22, 2) != 0;
	ret->is_whole = !ret->is_vector && size == 3 && !a64_field(code, 23, 1);
	if ((code & 0x3b000000) == 0x39000000)
		ret->offset = (int32_t)(a64_field(code, 10, 12) << size);
	else if ((code & 0x3b200000) == 0x38000000)
		set_indexing(ret, a64_field(code, 10, 2), a64_signed_field(code, 12, 9));
	else
		return false;
	return true;
}

/* Literals, indexed accesses, exclusives, atomics and vector structures. */
static void decode_other_access(uint32_t code, struct instruction *ret)
{
	bool has_index = (code & 0x3b200c00) == 0x38200800;

	if ((code & 0xbe800000) == 0x0c800000) /* a structure, with writeback */
		ret->clobbers |= R_BIT(a64_field(code, 5, 5));
	if (a64_field(code, 26, 1) || (has_index && !a64_field(code, 22, 2)))
		return;
	clobber(ret, a64_field(code, 0, 5));
	if ((code & 0x3f000000) == 0x08000000) {
		clobber(ret, a64_field(code, 10, 5));
		clobber(ret, a64_field(code, 16, 5));
	}
}

static void decode_memory(uint32_t code, struct instruction *ret)
{
	const unsigned registers[] = { a64_field(code, 0, 5), a64_field(code, 10, 5) };
	unsigned base = a64_field(code, 5, 5);
	struct access access;

	if (!decode_access(code, &access)) {
		decode_other_access(code, ret);
		return;
	}
	for (int n = 0; !access.is_vector && n <= access.is_pair; n++) {
		/* A load of the base itself must come last. */
		int i = access.is_pair && registers[0] == base ? 1 - n : n;

		if (access.is_whole && registers[i] != ZERO_REGISTER)
			instruction_add(ret, access.is_load ? MOVE_LOAD : MOVE_STORE, registers[i],
					base, access.offset + 8 * i);
		else if (access.is_load)
			clobber(ret, registers[i]);
	}
	if (access.writeback)
		instruction_add(ret, MOVE_SET, base, base, access.writeback);
}

static void decode_arithmetic(uint32_t code, struct instruction *ret)
{
	unsigned destination = a64_field(code, 0, 5), second = a64_field(code, 16, 5);
	int64_t amount = a64_field(code, 10, 12) << 12 * a64_field(code, 22, 1);

	/* In these, 31 is sp unless they set the flags. */
	bool adds = (code & 0x3f000000) == 0x11000000 || (code & 0x3fe00000) == 0x0b200000;
	bool masks = (code & 0x1f800000) == 0x12000000 && a64_field(code, 29, 2) != 3;

	if ((code & 0xbf800000) == 0x91000000) /* add or sub of a constant */
		instruction_add(ret, MOVE_SET, destination, a64_field(code, 5, 5),
				a64_field(code, 30, 1) ? -amount : amount);
	else if ((code & 0xffe0ffe0) == 0xaa0003e0 && destination != ZERO_REGISTER &&
		 second != ZERO_REGISTER) /* mov */
		instruction_add(ret, MOVE_SET, destination, second, 0);
	else if (adds || masks)
		ret->clobbers |= R_BIT(destination);
	else if ((code & 0x1fe00000) != 0x1a400000) /* not a conditional comparison */
		clobber(ret, destination);

	if ((code & 0x7fe00000) == 0x52800000) /* mov of 16 bits */
		ret->constant = a64_field(code, 5, 16);
	if ((code & 0xbfe0ffff) == 0x8b2063ff) { /* add or sub sp, sp, xN */
		ret->sp_sign = a64_field(code, 30, 1) ? -1 : 1;
		ret->sp_amount = second;
	}
}

/* Of the instructions for vectors and floating point, few reach a general register. */
static void decode_vector(uint32_t code, struct instruction *ret)
{
	if ((code & 0x5f20fc00) == 0x1e200000 || (code & 0x5f200000) == 0x1e000000 ||
	    (code & 0xbfe0ec00) == 0x0e002c00)
		clobber(ret, a64_field(code, 0, 5));
}

static void decode_scalable(uint32_t code, struct instruction *ret)
{
	if ((code & 0xffa0f000) == 0x04205000) /* addvl, addpl */
		ret->clobbers |= R_BIT(a64_field(code, 0, 5));
	else if ((code & 0xff20e000) == 0x0420e000 || (code & 0xffa0f000) == 0x04a05000 ||
		 (code & 0xff20c000) == 0x25208000 || (code & 0xff2ee000) == 0x0520a000)
		clobber(ret, a64_field(code, 0, 5)); /* counts, and last elements */
}

static void flow_to(struct instruction *ret, enum flow flow, uint64_t address, int64_t instructions)
{
	ret->flow = flow;
	ret->target = address + instructions * A64_LENGTH;
}

static void decode_indirect(uint32_t code, struct instruction *ret)
{
	unsigned reg = a64_field(code, 5, 5);

	if (a64_is_call(code)) {
		ret->flow = FLOW_CALL;
	} else if (a64_field(code, 21, 4) == 2) { /* ret, retaa, retab */
		ret->flow = FLOW_RETURN;
		ret->link = reg == ZERO_REGISTER ? R_RETURN : reg;
	} else if (a64_field(code, 21, 3) == 0) { /* br */
		ret->flow = reg == PLT_REGISTER || reg == R_RETURN ? FLOW_RETURN : FLOW_DISPATCH;
	} else {
		ret->flow = FLOW_INVALID;
	}
}

static void decode_control(uint32_t code, uint64_t address, struct instruction *ret)
{
	if ((code & 0x7c000000) == 0x14000000) /* b, bl */
		flow_to(ret, code >> 31 ? FLOW_CALL : FLOW_JUMP, address,
			a64_signed_field(code, 0, 26));
	else if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		flow_to(ret, FLOW_BRANCH, address, a64_signed_field(code, 5, 19));
	else if ((code & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		flow_to(ret, FLOW_BRANCH, address, a64_signed_field(code, 5, 14));
	else if (code >> 25 == 0x6b)
		decode_indirect(code, ret);
	else if ((code & 0xffe0001f) == 0xd4200000) /* brk */
		ret->flow = FLOW_TRAP;
	else if (code >> 21 == 0x6a9) /* mrs */
		clobber(ret, a64_field(code, 0, 5));
	else if (code >> 21 != 0x6a8 && code != 0xd4000001) /* hints, barriers, msr; svc */
		ret->flow = FLOW_INVALID;

	if (ret->flow == FLOW_CALL)
		ret->clobbers = R_BIT(R_RETURN) | R_BIT(R_RESULT);
}

struct instruction instruction_decode(struct reader code, uint64_t address)
{
	uint32_t word = reader_u32(&code);
	unsigned group = a64_field(word, 25, 4);
	struct instruction ret = { .flow = FLOW_ON,
				   .length = A64_LENGTH,
				   .link = R_RETURN,
				   .is_padding = word == A64_NOP };

	if (code.failed || address % A64_LENGTH || group == 1 || group == 3 ||
	    (group == 0 && !(word >> 31)))
		ret.flow = word >> 16 || code.failed ? FLOW_INVALID : FLOW_TRAP; /* udf */
	else if (group >> 1 == 5)
		decode_control(word, address, &ret);
	else if ((group & 5) == 4)
		decode_memory(word, &ret);
	else if ((group & 7) == 7)
		decode_vector(word, &ret);
	else if (group == 2)
		decode_scalable(word, &ret);
	else if (group != 0) /* which is for matrices */
		decode_arithmetic(word, &ret);
	return ret;
}
