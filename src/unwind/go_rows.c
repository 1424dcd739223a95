/*
 * Go records the size of the frame at each instruction, which gives the CFA and the return address.
 * It does not record where rbp is saved, but its assembler writes the same prologue everywhere, so
 * we read that from the code. Go's code keeps no other register for its caller.
 *
 * Functions that move sp in other ways are flagged as such. The runtime's own are known by name;
 * of the rest we claim nothing.
 */
#include "unwind/go_rows.h"

#include "base/text.h"
#include "unwind/gopclntab.h"

#define MAX_FRAME_BYTES (INT32_MAX - 8)
#define MAX_SEARCHED_BYTES 512 /* the runtime's stubs are shorter */

enum manner {
	ORDINARY,
	ROOT,
	/* Borrows another stack or realigns this one, and leaves rbp pointing at its frame. */
	KEEPS_FRAME_POINTER,
	/* Parks the goroutine, which may then run elsewhere, and starts afresh on the system stack.
	 */
	LEAVES_GOROUTINE,
	CLONES,
	RETURNS_FROM_SIGNAL,
	UNKNOWN,
};

static const struct {
	const char *name;
	enum manner manner;
} special_functions[] = {
	{ "_rt0_amd64", ROOT },
	{ "_rt0_amd64_linux", ROOT },
	{ "runtime.asmcgocall", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoMmap", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoMunmap", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoSigaction", KEEPS_FRAME_POINTER },
	{ "runtime.nanotime1", KEEPS_FRAME_POINTER },
	{ "runtime.sigfwd", KEEPS_FRAME_POINTER },
	{ "runtime.systemstack", KEEPS_FRAME_POINTER },
	{ "runtime.vgetrandom1", KEEPS_FRAME_POINTER },
	{ "time.now", KEEPS_FRAME_POINTER },
	{ "runtime.mcall", LEAVES_GOROUTINE },
	{ "runtime.morestack", LEAVES_GOROUTINE },
	{ "runtime.clone", CLONES },
	{ "runtime.sigreturn", RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", RETURNS_FROM_SIGNAL },
	/* Flagged as a top frame, but the kernel's signal frame lies right above it. */
	{ "runtime.sigtramp", ORDINARY },
	/* It hides the C frames behind a forged one, and its caller's stack may have moved. */
	{ "runtime.cgocallback", UNKNOWN },
	/* A signal handler forges these calls, so the return address follows no call. */
	{ "runtime.asyncPreempt", UNKNOWN },
	{ "runtime.debugCallV2", UNKNOWN },
	{ "runtime.sigpanic", UNKNOWN },
};

static const struct rule outermost = { .kind = RULE_OUTERMOST };
static const struct rule unsupported = { .kind = RULE_UNSUPPORTED };

struct painter {
	const struct binary *binary;
	const struct gopclntab *table;
	struct rows *rows;
	struct go_function function;
};

/* From which addresses on rbp is saved below the return address, and points there. */
struct prologue {
	uint64_t saved;
	uint64_t linked;
};

static enum manner manner_of(const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
		if (text_equal(function->name, special_functions[i].name))
			return special_functions[i].manner;
	if (function->flags & GO_TOP_FRAME)
		return ROOT;
	return function->flags & GO_WRITES_SP ? UNKNOWN : ORDINARY;
}

/* Zeros stand for what cannot be read. */
static void read_code(const struct painter *painter, uint64_t address, uint8_t *code, size_t size)
{
	memset(code, 0, size);
	size = MIN(size, binary_bytes_at(painter->binary, address));
	(void)binary_copy_at(painter->binary, address, size, code);
}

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

	read_code(painter, run->start - 1, code, sizeof(code));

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

	read_code(painter, run->end - sizeof(code), code, sizeof(code));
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
	read_code(painter, run->start - 2, code, sizeof(code));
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

	read_code(painter, function->start, code, size);
	for (size_t i = 0; i + 4 <= size; i++)
		if (match(code + i))
			return function->start + i + match(code + i);
	return 0;
}

static void paint_clone(const struct painter *painter, uint64_t after_syscall)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	struct rule rule = frame_rule(0, R_FP);

	rule.kind = RULE_CLONE;
	paint_frames(painter, after_syscall, false);
	if (go_run_next(&run) && run.value == 0 && after_syscall < run.end)
		rows_paint(painter->rows, after_syscall, after_syscall + 1, &rule);
}

/* A handler "returns" to the first byte, so the walker looks up the padding before it. */
static void paint_sigreturn(const struct painter *painter)
{
	uint64_t start = painter->function.start;

	rows_paint(painter->rows, start - 1, painter->function.end,
		   &(struct rule){ .kind = RULE_SIGNAL });
}

/* Where the code ends and the padding starts. */
static uint64_t end_of_code(const struct painter *painter)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	uint64_t end = painter->function.start;

	while (go_run_next(&run))
		end = run.end;
	return MIN(end, painter->function.end);
}

static void paint_function(const struct painter *painter)
{
	const struct go_function *function = &painter->function;
	const struct rule leap = frame_pointer_rule(RULE_LEAP);
	const struct rule *rest = &unsupported;
	uint64_t turn;

	switch (manner_of(function)) {
	case ORDINARY:
		return paint_frames(painter, function->end, false);
	case RETURNS_FROM_SIGNAL:
		return paint_sigreturn(painter);
	case KEEPS_FRAME_POINTER:
		if (links_frame_pointer(painter))
			return paint_frames(painter, function->end, true);
		if (strstr(function->name, "systemstack") || strstr(function->name, "asmcgocall"))
			rest = &leap;
		break;
	case ROOT:
		rest = &outermost;
		break;
	case LEAVES_GOROUTINE:
		turn = find_instruction(painter, is_stack_switch);
		paint_frames(painter, turn, false);
		rest = turn ? &outermost : &unsupported;
		break;
	case CLONES:
		paint_clone(painter, find_instruction(painter, is_syscall));
		break;
	case UNKNOWN:
		break;
	}
	rows_paint(painter->rows, function->start, end_of_code(painter), rest);
}

int go_lay(const struct binary *binary, struct rows *rows)
{
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;

	int r = gopclntab_open(binary, &table);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	struct painter painter = { .binary = binary, .table = table, .rows = rows };
	for (size_t i = 0; i < gopclntab_count(table); i++)
		if (gopclntab_function(table, i, &painter.function))
			paint_function(&painter);
	rows_lay(rows, ROWS_UNDER);
	return 0;
}
