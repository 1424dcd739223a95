/*
 * What A64 instructions do to a frame. Their encoding is regular enough that most need not be
 * known: it is enough to see which register they may write. Where a field might be a destination,
 * it is taken for one, so an error costs a function its rows and never makes a false one.
 */
#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/machine.h"

/* Where a rule keeps one of the registers that the caller relies on. */
struct column {
	__u8 *from;
	__s32 *offset;
};

static struct column column_of(struct rule *rule, unsigned reg)
{
	switch (reg) {
	case R_RETURN:
		return (struct column){ &rule->ra_from, &rule->ra_offset };
	case R_FP:
		return (struct column){ &rule->fp_from, &rule->fp_offset };
	case R_BX:
		return (struct column){ &rule->bx_from, &rule->bx_offset };
	default:
		return (struct column){ 0 };
	}
}

/* Returns false if that loses the caller's only copy. */
static bool overwrite(struct rule *rule, unsigned reg)
{
	struct column column = column_of(rule, reg);

	return !column.from || *column.from != reg;
}

/* A whole register goes to, or comes from, the word at sp + `offset`. */
static bool transfer(struct rule *rule, unsigned reg, int32_t offset, bool is_load)
{
	struct column column = column_of(rule, reg);
	int32_t slot = offset - rule->cfa_offset;

	if (!column.from)
		return true;
	if (*column.from == reg && !is_load) {
		*column.from = FROM_MEMORY | R_CFA;
		*column.offset = slot;
	} else if (*column.from != reg && is_load && *column.offset == slot) {
		*column.from = reg;
		*column.offset = 0;
	} else if (is_load) {
		return overwrite(rule, reg);
	}
	return true;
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

static bool follow_memory(uint32_t code, struct rule *rule)
{
	const unsigned registers[] = { a64_field(code, 0, 5), a64_field(code, 10, 5) };
	unsigned base = a64_field(code, 5, 5);
	struct access access;

	if (!decode_access(code, &access)) {
		bool has_index = (code & 0x3b200c00) == 0x38200800;

		/* Exclusives, atomics and vector structures write their other fields too. */
		return overwrite(rule, registers[0]) &&
		       (has_index ||
			(base != R_SP && overwrite(rule, base) && overwrite(rule, registers[1]) &&
			 overwrite(rule, a64_field(code, 16, 5))));
	}
	for (int i = 0; !access.is_vector && i <= access.is_pair; i++)
		if (base == R_SP && access.is_whole
			    ? !transfer(rule, registers[i], access.offset + 8 * i, access.is_load)
			    : access.is_load && !overwrite(rule, registers[i]))
			return false;
	if (base == R_SP)
		rule->cfa_offset -= access.writeback;
	return !access.writeback || overwrite(rule, base);
}

static bool follow_arithmetic(uint32_t code, struct rule *rule)
{
	if ((code & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #N */
		int32_t amount = (int32_t)(a64_field(code, 10, 12) << 12 * a64_field(code, 22, 1));

		rule->cfa_offset += a64_field(code, 30, 1) ? amount : -amount;
		return true;
	}

	/* In these, 31 is sp unless they set the flags. In all others it is the zero register. */
	bool adds = (code & 0x3f000000) == 0x11000000 || (code & 0x3fe00000) == 0x0b200000;
	bool masks = (code & 0x1f800000) == 0x12000000 && a64_field(code, 29, 2) != 3;
	unsigned destination = a64_field(code, 0, 5);

	return destination == R_SP ? !adds && !masks : overwrite(rule, destination);
}

static struct flow flow_to(int kind, int32_t instructions)
{
	return (struct flow){ kind, A64_LENGTH, (instructions - 1) * A64_LENGTH };
}

static struct flow follow_control(uint32_t code, struct rule *rule)
{
	if (a64_is_call(code) && !overwrite(rule, R_RETURN))
		return (struct flow){ FLOW_UNKNOWN };
	if ((code & 0x7c000000) == 0x14000000) /* b, bl */
		return flow_to(code >> 31 ? FLOW_CALL : FLOW_JUMP, a64_signed_field(code, 0, 26));
	if (code >> 24 == 0x54 || (code & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		return flow_to(FLOW_BRANCH, a64_signed_field(code, 5, 19));
	if ((code & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return flow_to(FLOW_BRANCH, a64_signed_field(code, 5, 14));
	if (code >> 25 == 0x6b) /* blr, br, ret */
		return flow_to(a64_is_call(code) ? FLOW_ON : FLOW_LEAVE, 1);
	if ((code & 0xffe0001f) == 0xd4200000) /* brk */
		return flow_to(FLOW_TRAP, 1);

	/* Hints, barriers and system registers, of which mrs writes its operand; svc. */
	bool is_harmless = code >> 22 == 0x354 ? !a64_field(code, 21, 1) ||
							 overwrite(rule, a64_field(code, 0, 5))
					       : code == 0xd4000001;
	return flow_to(is_harmless ? FLOW_ON : FLOW_UNKNOWN, 1);
}

struct flow machine_follow(struct reader code, struct rule *rule)
{
	uint32_t instruction = reader_u32(&code);
	unsigned group = a64_field(instruction, 25, 4);
	bool is_known;

	if (group >> 1 == 5)
		return follow_control(instruction, rule);
	if ((group & 5) == 4)
		is_known = follow_memory(instruction, rule);
	else if ((group & 7) == 7) /* vectors and floating point, of which few reach x0 to x30 */
		is_known = ((instruction & 0x5f20fc00) != 0x1e200000 &&
			    (instruction & 0x5f200000) != 0x1e000000 &&
			    (instruction & 0xbfe0ec00) != 0x0e002c00) ||
			   overwrite(rule, a64_field(instruction, 0, 5));
	else /* the first four groups are SVE, and what is not assigned */
		is_known = group >= 4 && follow_arithmetic(instruction, rule);

	is_known = is_known && rule->cfa_offset >= 0 && rule->cfa_offset <= MAX_TRACED_FRAME;
	return flow_to(is_known ? FLOW_ON : FLOW_UNKNOWN, 1);
}

/* No function can start by clearing the frame pointer and the link register. */
size_t machine_entry_stub_size(struct reader code)
{
	uint32_t first = reader_u32(&code);

	if ((first & 0xfffff01f) == A64_NOP) /* or any other hint */
		first = reader_u32(&code);
	if (first != 0xd280001d || reader_u32(&code) != 0xd280001e)
		return 0;

	while (reader_left(&code)) {
		uint32_t instruction = reader_u32(&code);

		if ((instruction & 0x7c000000) == 0x14000000 || instruction >> 25 == 0x6b)
			return code.position;
	}
	return 0;
}
