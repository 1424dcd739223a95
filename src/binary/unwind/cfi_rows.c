/*
 * The CFI compiler. An FDE is a program that edits a row of DWARF's table and now and then moves
 * on to a later address. We keep only the columns that a walk needs, already in a rule's terms, and
 * at every move turn them into a rule. Where DWARF leaves room for doubt, we do what libgcc does,
 * since that is the unwinder against which hand-written CFI gets tested.
 */
#include "binary/unwind/cfi_rows.h"

#include <dwarf.h>

#include "binary/unwind/expression.h"

#define MAX_REMEMBERED 32

enum column {
	COLUMN_RA,
	COLUMN_FP,
	COLUMN_BX,
	COLUMN_SP,
	COLUMN_COUNT,
	COLUMN_OTHER = COLUMN_COUNT, /* takes what is said about the other registers */
};

/* Where the caller's value of a register is, as in a rule. */
struct source {
	uint32_t from;
	int32_t offset;
};

#define NOWHERE ((struct source){ FROM_NOWHERE, 0 })

struct state {
	/* An expression hides these two, but DW_CFA_def_cfa_register brings the offset back. */
	uint64_t cfa_register;
	uint64_t cfa_offset;
	struct formula cfa_expression;
	bool has_expression;
	uint8_t plt_push;
	bool is_outermost;
	struct source columns[COLUMN_COUNT + 1];
};

/* A state without an expression, and the number of its rule. A few of them make most rows. */
struct known_state {
	uint64_t cfa_register;
	uint64_t cfa_offset;
	struct source columns[COLUMN_COUNT];
	uint32_t number;
};

struct compiler {
	const struct cfi *cfi;
	struct rows *rows;
	struct fde fde;
	uint64_t address;
	uint64_t to_offset; /* added to an address of this FDE, gives its offset in the file */
	struct state state;
	struct state initial;	      /* as the CIE left it */
	const uint8_t *initial_is_of; /* that CIE's program, if it need not be run again */
	struct state remembered[MAX_REMEMBERED];
	size_t remembered_count;
	struct known_state known[512];
};

static const struct rule unsupported = { .kind = RULE_UNSUPPORTED };

static bool fits_32_bits(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool is_sum(const struct formula *formula)
{
	return formula->base != FROM_NOWHERE && formula->index == FROM_NOWHERE &&
	       !formula->is_loaded;
}

static struct source source_of(struct formula value)
{
	if (value.base == FROM_NOWHERE || value.index != FROM_NOWHERE || value.addend ||
	    !fits_32_bits(value.offset))
		return NOWHERE;
	return (struct source){ value.base | (value.is_loaded ? FROM_MEMORY : 0),
				(int32_t)value.offset };
}

static inline struct rule make_step(const struct source *columns, const struct formula *cfa)
{
	if (cfa->base >= R_PC || !fits_32_bits(cfa->offset) ||
	    columns[COLUMN_RA].from == FROM_NOWHERE)
		return unsupported;
	if (cfa->is_loaded ? (int64_t)cfa->addend != (int16_t)cfa->addend : !is_sum(cfa))
		return unsupported;
	if (R_BIT(cfa->base) & FALSE_CFA_REGISTERS)
		return rule_without_caller();

	return (struct rule){ .kind = cfa->is_loaded ? RULE_DEREF : RULE_STEP,
			      .cfa_reg = cfa->base,
			      .cfa_offset = (int32_t)cfa->offset,
			      .cfa_index = cfa->is_loaded ? cfa->index : 0,
			      .cfa_addend = (int16_t)cfa->addend,
			      .ra_from = columns[COLUMN_RA].from,
			      .ra_offset = columns[COLUMN_RA].offset,
			      .fp_from = columns[COLUMN_FP].from,
			      .fp_offset = columns[COLUMN_FP].offset,
			      .bx_from = columns[COLUMN_BX].from,
			      .bx_offset = columns[COLUMN_BX].offset };
}

/* The same place, without mention of the CFA. */
static struct source without_cfa(struct source source, const struct formula *cfa)
{
	if ((source.from & FROM_REG_MASK) != R_CFA)
		return source;
	if (!is_sum(cfa))
		return NOWHERE;

	struct formula value = formula_sum(cfa->base, cfa->offset + source.offset);
	value.is_loaded = source.from & FROM_MEMORY;
	return source_of(value);
}

/* For the walker, the CFA is the caller's sp. For longjmp, it is the jmp_buf; sp is elsewhere. */
static struct rule make_switch(const struct state *state, const struct formula *cfa)
{
	struct source columns[COLUMN_COUNT];

	for (int i = 0; i < COLUMN_COUNT; i++)
		columns[i] = without_cfa(state->columns[i], cfa);

	/* An sp in memory has no register's number, and so is refused. */
	struct formula sp = formula_sum(columns[COLUMN_SP].from, columns[COLUMN_SP].offset);
	struct rule rule = make_step(columns, &sp);
	if (rule.kind == RULE_STEP)
		rule.kind = RULE_SWITCH;
	return rule;
}

static inline struct rule make_rule(const struct state *state, const struct formula *cfa)
{
	struct source sp = state->columns[COLUMN_SP];

	return sp.from == R_CFA && sp.offset == 0 ? make_step(state->columns, cfa)
						  : make_switch(state, cfa);
}

static struct formula register_plus(uint64_t reg, uint64_t offset)
{
	return reg < R_PC ? formula_sum(reg, offset) : FORMULA_UNKNOWN;
}

/* Our number for one of the file's registers. */
static uint64_t own_number(const struct compiler *compiler, uint64_t reg)
{
	static const uint8_t narrow[] = { NARROW_REGISTERS };

	if (!compiler->cfi->is_narrow)
		return reg;
	return reg < ARRAY_SIZE(narrow) ? narrow[reg] : FROM_NOWHERE;
}

static struct formula reduce(const struct compiler *compiler, struct reader code,
			     bool starts_with_cfa)
{
	struct formula value = expression_reduce(code, starts_with_cfa);

	if (value.base != R_CFA)
		value.base = own_number(compiler, value.base);
	return compiler->cfi->is_narrow && value.index != FROM_NOWHERE ? FORMULA_UNKNOWN : value;
}

static void paint_plt(struct compiler *compiler, uint64_t end)
{
	const struct state *state = &compiler->state;

	for (uint64_t at = compiler->address; at < end && !compiler->rows->error;) {
		unsigned within = at % PLT_ENTRY_SIZE;
		bool has_pushed = within >= state->plt_push;
		uint64_t size =
			MIN((has_pushed ? PLT_ENTRY_SIZE : state->plt_push) - within, end - at);
		struct formula cfa = formula_sum(R_SP, has_pushed ? 16 : 8);
		struct rule rule = make_rule(state, &cfa);

		rows_paint(compiler->rows, at, at + size, &rule);
		at += size;
	}
}

/* The number of the rule for a state whose CFA is a register and an offset. */
static uint32_t plain_number(struct compiler *compiler)
{
	const struct state *state = &compiler->state;
	uint64_t mix = state->cfa_offset + 37U * state->columns[COLUMN_FP].offset +
		       131U * state->columns[COLUMN_BX].offset;
	struct known_state *known = &compiler->known[mix / 8 % ARRAY_SIZE(compiler->known)];

	if (known->number && known->cfa_register == state->cfa_register &&
	    known->cfa_offset == state->cfa_offset &&
	    memcmp(known->columns, state->columns, sizeof(known->columns)) == 0)
		return known->number;

	struct formula cfa = register_plus(state->cfa_register, state->cfa_offset);
	struct rule rule = make_rule(state, &cfa);

	known->cfa_register = state->cfa_register;
	known->cfa_offset = state->cfa_offset;
	memcpy(known->columns, state->columns, sizeof(known->columns));
	return known->number = rows_number(compiler->rows, &rule);
}

static struct rule make_signal_rule(const struct state *state)
{
	struct formula cfa = state->has_expression
				     ? state->cfa_expression
				     : register_plus(state->cfa_register, state->cfa_offset);

	if (cfa.is_loaded && cfa.base == R_SP && cfa.offset == UCONTEXT_SP && !cfa.addend)
		return (struct rule){ .kind = RULE_SIGNAL };

	/* Stubs other than the kernel's have the flag too. */
	struct rule rule = make_rule(state, &cfa);

	if (rule.kind != RULE_UNSUPPORTED)
		rule.kind = rule.kind == RULE_DEREF ? RULE_HOP_DEREF : RULE_HOP;
	return rule;
}

/* Signal frames, outermost frames, and CFAs that are expressions. */
static __attribute__((noinline)) void paint_rare(struct compiler *compiler, uint64_t end)
{
	const struct state *state = &compiler->state;
	struct rule rule;

	if (state->is_outermost) {
		rule = (struct rule){ .kind = RULE_OUTERMOST };
	} else if (compiler->fde.cie->is_signal) {
		rule = make_signal_rule(state);
	} else if (state->plt_push) {
		return paint_plt(compiler, end);
	} else {
		rule = make_rule(state, &state->cfa_expression);
	}
	rows_paint(compiler->rows, compiler->address, end, &rule);
}

/* Paints the present row, up to a later address. */
static inline void move_to(struct compiler *compiler, uint64_t address)
{
	const struct state *state = &compiler->state;
	uint64_t end = MIN(address, compiler->fde.end);

	if (compiler->fde.cie->is_signal || state->is_outermost || state->has_expression)
		paint_rare(compiler, end);
	else
		rows_paint_offsets(compiler->rows, compiler->address + compiler->to_offset,
				   end + compiler->to_offset, plain_number(compiler));
	compiler->address = end;
}

static void advance(struct compiler *compiler, struct reader *program, uint64_t address)
{
	if (address < compiler->address)
		reader_fail(program);
	if (!program->failed)
		move_to(compiler, address);
}

/* Works on a copy, so that the address of run()'s reader never leaves this file. */
static struct reader set_location(struct compiler *compiler, struct reader program)
{
	advance(compiler, &program,
		cfi_pointer(compiler->cfi, &program, compiler->fde.cie->pointer_encoding));
	return program;
}

static enum column column_of(const struct compiler *compiler, uint64_t reg)
{
	if (reg == compiler->fde.cie->ra_column)
		return COLUMN_RA;
	reg = own_number(compiler, reg);
	return reg == R_FP   ? COLUMN_FP
	       : reg == R_BX ? COLUMN_BX
	       : reg == R_SP ? COLUMN_SP
			     : COLUMN_OTHER;
}

static inline void set_column(struct compiler *compiler, uint64_t reg, struct formula value)
{
	enum column column = column_of(compiler, reg);

	compiler->state.columns[column] = source_of(value);
	if (column == COLUMN_RA)
		compiler->state.is_outermost = false;
}

static void restore_column(struct compiler *compiler, uint64_t reg)
{
	enum column column = column_of(compiler, reg);

	compiler->state.columns[column] = compiler->initial.columns[column];
	if (column == COLUMN_RA)
		compiler->state.is_outermost = compiler->initial.is_outermost;
}

static struct formula stored_at(struct formula address)
{
	if (address.is_loaded)
		return FORMULA_UNKNOWN;
	address.is_loaded = true;
	return address;
}

static struct formula saved_at(uint64_t offset_from_cfa)
{
	return stored_at(formula_sum(R_CFA, offset_from_cfa));
}

static struct reader read_block(struct reader *program)
{
	return reader_slice(program, reader_uleb(program));
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct compiler *compiler, uint8_t opcode, uint64_t reg,
			      struct reader *program)
{
	uint64_t unit = compiler->fde.cie->data_unit;
	bool is_signed = opcode == DW_CFA_offset_extended_sf || opcode == DW_CFA_val_offset_sf;
	uint64_t own = own_number(compiler, reg);
	struct formula value;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		value = saved_at(reader_leb(program, is_signed) * unit);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		value = saved_at(-reader_uleb(program) * unit);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		value = formula_sum(R_CFA, reader_leb(program, is_signed) * unit);
		break;
	case DW_CFA_register:
		value = register_plus(own_number(compiler, reader_uleb(program)), 0);
		break;
	case DW_CFA_expression:
		value = stored_at(reduce(compiler, read_block(program), true));
		break;
	case DW_CFA_val_expression:
		value = reduce(compiler, read_block(program), true);
		break;
	case DW_CFA_same_value:
		value = own == R_SP ? formula_sum(R_CFA, 0) : register_plus(own, 0);
		break;
	default: /* DW_CFA_undefined */
		value = own == R_SP ? formula_sum(R_CFA, 0) : FORMULA_UNKNOWN;
	}
	set_column(compiler, reg, value);
	if (opcode == DW_CFA_undefined && column_of(compiler, reg) == COLUMN_RA)
		compiler->state.is_outermost = true;
}

static void describe_cfa(struct compiler *compiler, uint8_t opcode, struct reader *program)
{
	struct state *state = &compiler->state;

	if (opcode == DW_CFA_def_cfa_expression) {
		struct reader code = read_block(program);

		state->has_expression = true;
		state->cfa_expression = reduce(compiler, code, false);
		state->plt_push = expression_plt_push(code);
		return;
	}
	if (opcode != DW_CFA_def_cfa_offset_sf) {
		state->has_expression = false;
		state->cfa_register = own_number(compiler, reader_uleb(program));
	}
	if (opcode == DW_CFA_def_cfa)
		state->cfa_offset = reader_uleb(program);
	else if (opcode != DW_CFA_def_cfa_register)
		state->cfa_offset = reader_sleb(program) * compiler->fde.cie->data_unit;
}

static void remember_state(struct compiler *compiler, struct reader *program)
{
	if (compiler->remembered_count < MAX_REMEMBERED)
		compiler->remembered[compiler->remembered_count++] = compiler->state;
	else
		reader_fail(program);
}

static void restore_state(struct compiler *compiler, struct reader *program)
{
	if (compiler->remembered_count > 0)
		compiler->state = compiler->remembered[--compiler->remembered_count];
	else
		reader_fail(program);
}

static void execute(struct compiler *compiler, struct reader *program)
{
	const struct cie *cie = compiler->fde.cie;
	uint8_t opcode = reader_u8(program);
	uint8_t operand = opcode & 0x3f; /* of the three kinds that have one inside */
	uint64_t here = compiler->address;

	switch (opcode) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + 0x3f:
		return advance(compiler, program, here + operand * cie->code_unit);
	case DW_CFA_advance_loc1:
		return advance(compiler, program, here + reader_u8(program) * cie->code_unit);
	case DW_CFA_advance_loc2:
		return advance(compiler, program, here + reader_u16(program) * cie->code_unit);
	case DW_CFA_advance_loc4:
		return advance(compiler, program, here + reader_u32(program) * cie->code_unit);
	case DW_CFA_set_loc:
		*program = set_location(compiler, *program);
		return;
	case DW_CFA_offset ... DW_CFA_offset + 0x3f:
		return set_column(compiler, operand,
				  saved_at(reader_uleb(program) * cie->data_unit));
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_val_expression:
	case DW_CFA_same_value:
	case DW_CFA_undefined:
		return describe_register(compiler, opcode, reader_uleb(program), program);
	case DW_CFA_restore ... DW_CFA_restore + 0x3f:
		return restore_column(compiler, operand);
	case DW_CFA_restore_extended:
		return restore_column(compiler, reader_uleb(program));
	case DW_CFA_def_cfa_offset:
		compiler->state.cfa_offset = reader_uleb(program);
		return;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		return describe_cfa(compiler, opcode, program);
	case DW_CFA_remember_state:
		return remember_state(compiler, program);
	case DW_CFA_restore_state:
		return restore_state(compiler, program);
	case DW_CFA_GNU_args_size:
		return (void)reader_uleb(program);
	case DW_CFA_AARCH64_negate_ra_state: /* the walker strips every return address anyway */
		return HAS_LINK_REGISTER ? (void)0 : reader_fail(program);
	case DW_CFA_nop:
		return;
	default:
		return reader_fail(program);
	}
}

/* With all inlined into this loop, the reader stays in registers. */
static __attribute__((flatten)) bool run(struct compiler *compiler, struct reader program)
{
	while (reader_left(&program) && compiler->address < compiler->fde.end)
		execute(compiler, &program);
	return !program.failed;
}

/* Most FDEs have the same CIE as the one before, which does nothing but describe a state. */
static bool run_cie(struct compiler *compiler)
{
	const struct cie *cie = compiler->fde.cie;

	if (compiler->initial_is_of == cie->program.data) {
		compiler->state = compiler->initial;
		return true;
	}
	compiler->initial_is_of = NULL;
	compiler->initial = compiler->state = (struct state){
		.cfa_register = FROM_NOWHERE,
		.columns = { [COLUMN_RA] = HAS_LINK_REGISTER
						   ? source_of(register_plus(cie->ra_column, 0))
						   : NOWHERE,
			     [COLUMN_FP] = { R_FP },
			     [COLUMN_BX] = { R_BX },
			     [COLUMN_SP] = { R_CFA } },
	};
	if (!run(compiler, cie->program))
		return false;

	compiler->initial = compiler->state;
	if (compiler->address == compiler->fde.start && !compiler->remembered_count)
		compiler->initial_is_of = cie->program.data;
	return true;
}

static void compile_fde(struct compiler *compiler)
{
	compiler->address = compiler->fde.start;
	compiler->remembered_count = 0;
	if (run_cie(compiler) && run(compiler, compiler->fde.program))
		move_to(compiler, compiler->fde.end);
}

void cfi_paint(struct cfi *cfi, struct rows *rows)
{
	struct compiler compiler = { .cfi = cfi, .rows = rows };
	size_t budget = cfi->bytes.size; /* honest FDEs share no bytes */

	for (size_t i = 0; i < cfi->index.count; i++) {
		if (!cfi_fde(cfi, &cfi->index.items[i], &compiler.fde) ||
		    compiler.fde.program.size > budget)
			continue;
		budget -= compiler.fde.program.size;
		compiler.to_offset = cfi->index.items[i].offset - compiler.fde.start;
		compile_fde(&compiler);
	}
}
