/* Runs an expression on formulas in place of numbers, and gives up when one loses its shape. */
#include "binary/unwind/expression.h"

#include <dwarf.h>

struct machine {
	struct formula stack[8];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, struct formula value)
{
	if (machine->depth < ARRAY_SIZE(machine->stack))
		machine->stack[machine->depth++] = value;
	else
		machine->failed = true;
}

static struct formula pop(struct machine *machine)
{
	if (machine->depth > 0)
		return machine->stack[--machine->depth];
	machine->failed = true;
	return FORMULA_UNKNOWN;
}

static void push_number(struct machine *machine, uint64_t number)
{
	push(machine, formula_sum(FROM_NOWHERE, number));
}

static void push_register(struct machine *machine, uint64_t reg, uint64_t offset)
{
	machine->failed |= reg >= R_PC;
	push(machine, formula_sum(reg, offset));
}

static bool is_number(struct formula value)
{
	return value.base == FROM_NOWHERE && value.index == FROM_NOWHERE && !value.is_loaded;
}

static uint64_t pop_number(struct machine *machine)
{
	struct formula value = pop(machine);

	machine->failed |= !is_number(value);
	return value.offset;
}

static void add(struct machine *machine, struct formula b)
{
	struct formula a = pop(machine);

	if (b.is_loaded) {
		struct formula other = a;

		a = b;
		b = other;
	}
	if (a.is_loaded) {
		machine->failed |= !is_number(b);
		a.addend += b.offset;
	} else {
		machine->failed |= MAX(a.base, b.base) != FROM_NOWHERE;
		machine->failed |= MAX(a.index, b.index) != FROM_NOWHERE;
		a.base = MIN(a.base, b.base);
		a.index = MIN(a.index, b.index);
		a.offset += b.offset;
	}
	push(machine, a);
}

/* A register times 8 becomes an index. Nothing else may be scaled. */
static void scale(struct machine *machine, bool is_by_eight)
{
	struct formula value = pop(machine);

	machine->failed |= !is_by_eight || value.is_loaded || value.index != FROM_NOWHERE ||
			   value.base == R_CFA;
	push(machine, (struct formula){ .base = FROM_NOWHERE,
					.index = value.base,
					.offset = 8 * value.offset });
}

static void load(struct machine *machine)
{
	struct formula value = pop(machine);

	machine->failed |= value.is_loaded;
	value.is_loaded = true;
	push(machine, value);
}

static bool read_constant(uint8_t operation, struct reader *code, uint64_t *ret)
{
	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*ret = operation - DW_OP_lit0;
		return true;
	case DW_OP_const1u:
		*ret = reader_u8(code);
		return true;
	case DW_OP_const1s:
		*ret = (uint64_t)(int8_t)reader_u8(code);
		return true;
	case DW_OP_const2u:
		*ret = reader_u16(code);
		return true;
	case DW_OP_const2s:
		*ret = (int16_t)reader_u16(code);
		return true;
	case DW_OP_const4u:
		*ret = reader_u32(code);
		return true;
	case DW_OP_const4s:
		*ret = (int32_t)reader_u32(code);
		return true;
	case DW_OP_constu:
	case DW_OP_consts:
		*ret = reader_leb(code, operation == DW_OP_consts);
		return true;
	default:
		return false;
	}
}

static void execute(struct machine *machine, struct reader *code)
{
	uint8_t operation = reader_u8(code);
	uint64_t number;

	switch (operation) {
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, operation - DW_OP_breg0, reader_sleb(code));
		break;
	case DW_OP_bregx:
		number = reader_uleb(code);
		push_register(machine, number, reader_sleb(code));
		break;
	case DW_OP_plus_uconst:
		add(machine, formula_sum(FROM_NOWHERE, reader_uleb(code)));
		break;
	case DW_OP_plus:
		add(machine, pop(machine));
		break;
	case DW_OP_minus:
		add(machine, formula_sum(FROM_NOWHERE, -pop_number(machine)));
		break;
	case DW_OP_mul:
		scale(machine, pop_number(machine) == 8);
		break;
	case DW_OP_shl:
		scale(machine, pop_number(machine) == 3);
		break;
	case DW_OP_deref:
		load(machine);
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_nop:
		break;
	default:
		if (read_constant(operation, code, &number))
			push_number(machine, number);
		else
			machine->failed = true;
	}
}

struct formula expression_reduce(struct reader code, bool starts_with_cfa)
{
	struct machine machine = { 0 };

	if (starts_with_cfa)
		push(&machine, formula_sum(R_CFA, 0));
	while (reader_left(&code) && !machine.failed)
		execute(&machine, &code);

	struct formula result = pop(&machine);
	return machine.failed || code.failed ? FORMULA_UNKNOWN : result;
}

unsigned expression_plt_push(struct reader code)
{
	/* sp + 8 + (((pc & 15) >= N) << 3) */
	static const uint8_t head[] = { DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t tail[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };

	const void *its_head = reader_take(&code, sizeof(head));
	unsigned n = reader_u8(&code) - DW_OP_lit0;
	const void *its_tail = reader_take(&code, sizeof(tail));

	if (!its_head || !its_tail || reader_left(&code) || n >= PLT_ENTRY_SIZE)
		return 0;
	return !memcmp(its_head, head, sizeof(head)) && !memcmp(its_tail, tail, sizeof(tail)) ? n
											      : 0;
}
