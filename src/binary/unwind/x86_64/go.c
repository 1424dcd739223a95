/* Go's frames on x86-64: rbp is saved just below the return address. */
#include <string.h>

#include "binary/unwind/go_machine.h"

static const struct rule unsupported = { .kind = RULE_UNSUPPORTED };

/* From which addresses on rbp is saved below the return address, and points there. */
struct prologue {
	uint64_t saved;
	uint64_t linked;
};

/* The length of `OPCODE %rbp, offset(%rsp)` at `code`, or 0 if it is something else. */
static size_t rbp_and_slot(const uint8_t code[static 8], uint8_t opcode, int32_t offset)
{
	if (code[0] != 0x48 || code[1] != opcode || code[3] != 0x24)
		return 0;
	if (code[2] == 0x2c && offset == 0)
		return 4;
	if (code[2] == 0x6c && offset == (int8_t)code[4])
		return 5;
	return code[2] == 0xac && memcmp(code + 4, &offset, sizeof(offset)) == 0 ? 8 : 0;
}

/* `run` is the first with a frame. */
static struct prologue read_prologue(const struct painter *painter, const struct go_run *run)
{
	struct prologue prologue = { UINT64_MAX, UINT64_MAX };
	uint8_t code[1 + 8 + 8];

	go_read_code(painter, run->start - 1, code, sizeof(code));

	/* Since Go 1.21: push %rbp; mov %rsp, %rbp */
	if (run->value == 8 && code[0] == 0x55) {
		prologue.saved = run->start;
		if (memcmp(code + 1, "\x48\x89\xe5", 3) == 0)
			prologue.linked = run->start + 3;
		return prologue;
	}

	/* Before: sub $N, %rsp; mov %rbp, N-8(%rsp); lea N-8(%rsp), %rbp */
	size_t mov = rbp_and_slot(code + 1, 0x89, run->value - 8);
	size_t lea = rbp_and_slot(code + 1 + mov, 0x8d, run->value - 8);
	if (mov)
		prologue.saved = run->start + mov;
	if (mov && lea)
		prologue.linked = run->start + mov + lea;
	return prologue;
}

/* Before Go 1.21, rbp is restored one instruction before the frame is dropped. */
static uint64_t end_of_link(const struct painter *painter, const struct go_run *run)
{
	const uint8_t add_to_sp[] = { 0x48, 0x83, 0xc4, run->value };
	uint8_t code[sizeof(add_to_sp)];

	go_read_code(painter, run->end - sizeof(code), code, sizeof(code));
	return run->end - (memcmp(code, add_to_sp, sizeof(code)) == 0 ? sizeof(code) : 0);
}

static struct rule frame_rule(int32_t size, uint8_t fp_from)
{
	struct rule rule = rule_at_depth(size);

	rule.fp_from = fp_from;
	rule.fp_offset = fp_from & FROM_MEMORY ? -16 : 0;
	rule.bx_from = FROM_NOWHERE;
	return rule;
}

static struct rule frame_pointer_rule(enum rule_kind kind)
{
	struct rule rule = frame_rule(8, FROM_MEMORY | R_CFA);

	rule.kind = kind;
	rule.cfa_reg = R_FP;
	return rule;
}

static void paint_run(const struct painter *painter, const struct go_run *run,
		      const struct prologue *prologue, bool by_frame_pointer)
{
	if (run->value == 0 || prologue->saved == UINT64_MAX) {
		struct rule rule = frame_rule(run->value, run->value ? FROM_NOWHERE : R_FP);

		rows_paint(painter->rows, run->start, run->end, &rule);
		return;
	}

	struct rule unsaved = frame_rule(run->value, R_FP);
	struct rule saved = frame_rule(run->value, FROM_MEMORY | R_CFA);
	struct rule linked = frame_pointer_rule(RULE_SWITCH);

	/* Each stroke starts where the last one ended. */
	rows_paint(painter->rows, run->start, MIN(prologue->saved, run->end), &unsaved);
	if (by_frame_pointer) {
		rows_paint(painter->rows, run->start, MIN(prologue->linked, run->end), &saved);
		rows_paint(painter->rows, run->start, end_of_link(painter, run), &linked);
	}
	rows_paint(painter->rows, run->start, run->end, &saved);
}

/* Around vfork, the return address is off the stack: pop %r12; syscall; push %r12 */
static void paint_popped(const struct painter *painter, const struct go_run *run)
{
	static const uint8_t expected[] = { 0x41, 0x5c, 0x0f, 0x05, 0x41, 0x54 };
	struct rule rule = frame_rule(-8, R_FP);
	uint8_t code[sizeof(expected)];

	rule.ra_from = R_12;
	rule.ra_offset = 0;
	go_read_code(painter, run->start - 2, code, sizeof(code));
	bool is_known = run->value == -8 && memcmp(code, expected, sizeof(code)) == 0;
	rows_paint(painter->rows, run->start, run->end, is_known ? &rule : &unsupported);
}

/* Paints the function up to `end`. */
static void paint_frames(const struct painter *painter, uint64_t end, bool by_frame_pointer)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	struct prologue prologue = { 0 };

	while (go_run_next(&run) && run.start < end && run.value <= MAX_FRAME_BYTES) {
		struct go_run part = run;

		part.end = MIN(run.end, end);
		if (run.value > 0 && prologue.saved == 0)
			prologue = read_prologue(painter, &run);
		if (run.value < 0)
			paint_popped(painter, &part);
		else
			paint_run(painter, &part, &prologue, by_frame_pointer);
	}
}

/*
 * Before Go 1.21, systemstack and asmcgocall had no frame. Only the runtime knows their sp, and
 * with it their caller; but rbp is still that caller's, and leads to the rest of the stack.
 */
static bool links_frame_pointer(const struct painter *painter)
{
	for (struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	     go_run_next(&run);)
		if (run.value > 0)
			return read_prologue(painter, &run).linked != UINT64_MAX;
	return false;
}

/* mov 0x38(REGISTER), %rsp: the load of g.sched.sp */
static size_t is_stack_switch(const uint8_t code[static 4])
{
	bool is_it = (code[0] & 0xfe) == 0x48 && code[1] == 0x8b && (code[2] & 0xf8) == 0x60 &&
		     code[3] == 0x38;

	return is_it ? 4 : 0;
}

static size_t is_syscall(const uint8_t code[static 4])
{
	return code[0] == 0x0f && code[1] == 0x05 ? 2 : 0;
}

/* The end of the function's first instruction for which `match` gives a length, or 0. */
static uint64_t find_instruction(const struct painter *painter,
				 size_t match(const uint8_t code[static 4]))
{
	const struct go_function *function = &painter->function;
	uint8_t code[MAX_SEARCHED_BYTES];
	size_t size = MIN(sizeof(code), function->end - function->start);

	go_read_code(painter, function->start, code, size);
	for (size_t i = 0; i + 4 <= size; i++)
		if (match(code + i))
			return function->start + i + match(code + i);
	return 0;
}

void go_paint_frames(const struct painter *painter, uint64_t end)
{
	paint_frames(painter, end, false);
}

/* sub %rdx, %rdi; mov %rdi, N(%rsp): asmcgocall saves how deep the goroutine's stack is. */
static size_t is_depth_save(const uint8_t code[static 4])
{
	return memcmp(code, "\x48\x29\xd7\x48", 4) == 0 ? 3 : 0;
}

/* mov %rsi, %rsp */
static size_t is_switch_back(const uint8_t code[static 4])
{
	return memcmp(code, "\x48\x89\xf4", 3) == 0 ? 3 : 0;
}

/* Where asmcgocall is on the system stack, with C above it. */
struct call_to_c {
	uint64_t start;
	uint64_t end;
	struct rule rule;
};

/* If C calls back into Go, the goroutine's stack may move, and leave the frame pointer behind. */
static struct call_to_c find_call_to_c(const struct painter *painter, bool has_frame)
{
	uint64_t save = find_instruction(painter, is_depth_save);
	uint64_t back = find_instruction(painter, is_switch_back);
	uint8_t code[5];

	go_read_code(painter, save, code, sizeof(code));

	bool has_offset = code[2] == 0x7c;

	if (!save || back < save || code[1] != 0x89 || (!has_offset && code[2] != 0x3c))
		return (struct call_to_c){ 0 };
	return (struct call_to_c){ save + 4 + has_offset,
				   back,
				   { .kind = RULE_GOROUTINE,
				     .cfa_reg = R_SP,
				     .cfa_addend = has_offset ? code[4] : 0,
				     .cfa_offset = has_frame ? 16 : 8 } };
}

/* Each stroke starts where the last one ended. */
static void paint_switching(const struct painter *painter, uint64_t end, bool has_frame)
{
	const struct go_function *function = &painter->function;
	const struct rule leap = frame_pointer_rule(RULE_LEAP);

	if (has_frame)
		paint_frames(painter, end, true);
	else if (strstr(function->name, "systemstack") || strstr(function->name, "asmcgocall"))
		rows_paint(painter->rows, function->start, end, &leap);
}

void go_paint_switching(const struct painter *painter, uint64_t end)
{
	bool has_frame = links_frame_pointer(painter);

	if (strstr(painter->function.name, "asmcgocall")) {
		struct call_to_c call = find_call_to_c(painter, has_frame);

		paint_switching(painter, call.start, has_frame);
		rows_paint(painter->rows, call.start, call.end, &call.rule);
	}
	paint_switching(painter, end, has_frame);
}

/* It saves rbp as any other function does. */
void go_paint_called_from_c(const struct painter *painter)
{
	paint_frames(painter, painter->function.end, false);
}

bool go_paint_until_switch(const struct painter *painter)
{
	uint64_t turn = find_instruction(painter, is_stack_switch);

	paint_frames(painter, turn, false);
	return turn != 0;
}

void go_paint_clone(const struct painter *painter)
{
	uint64_t after_syscall = find_instruction(painter, is_syscall);
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	struct rule rule = frame_rule(0, R_FP);

	rule.kind = RULE_CLONE;
	paint_frames(painter, after_syscall, false);
	if (go_run_next(&run) && run.value == 0 && after_syscall < run.end)
		rows_paint(painter->rows, after_syscall, after_syscall + 1, &rule);
}
