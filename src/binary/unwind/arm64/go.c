/*
 * Go's frames on arm64. A function with a frame keeps its return address at sp, and its caller's
 * frame pointer in the word below, where its own frame pointer then points.
 */
#include <string.h>

#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/go_machine.h"

#define SAVE_FP 0xf81f83fd	     /* stur x29, [sp, #-8] */
#define LINK_FP 0xd10023fd	     /* sub x29, sp, #8 */
#define RESTORE_FP 0xf85f83fd	     /* ldur x29, [sp, #-8] */
#define RESTORE_FP_AND_LR 0xa97ffbfd /* ldp x29, x30, [sp, #-8] */
#define SVC 0xd4000001

static const struct rule unsupported = { .kind = RULE_UNSUPPORTED };

static uint32_t instruction_at(const struct painter *painter, uint64_t address)
{
	uint32_t instruction;

	go_read_code(painter, address, (uint8_t *)&instruction, sizeof(instruction));
	return instruction;
}

/* The address of the function's first instruction from `from` on that matches, or 0. */
static uint64_t find_instruction(const struct painter *painter, uint64_t from,
				 bool match(uint32_t instruction))
{
	const struct go_function *function = &painter->function;
	uint32_t code[MAX_SEARCHED_BYTES / A64_LENGTH];
	size_t size = MIN(sizeof(code), function->end - function->start);

	go_read_code(painter, function->start, (uint8_t *)code, size);
	for (size_t i = 0; i < size / A64_LENGTH; i++)
		if (function->start + i * A64_LENGTH >= from && match(code[i]))
			return function->start + i * A64_LENGTH;
	return 0;
}

/* mov sp, REGISTER */
static bool switches_stack(uint32_t instruction)
{
	return (instruction & 0xfffffc1f) == 0x9100001f;
}

/* ldr x29, [REGISTER, #N]: the load of g.sched.bp */
static bool loads_fp(uint32_t instruction)
{
	return (instruction & 0xffc0001f) == 0xf940001d;
}

/* ldr x6, [x4, #N]: systemstack's load of m.curg */
static bool loads_current_goroutine(uint32_t instruction)
{
	return (instruction & 0xffc003ff) == 0xf9400086;
}

static bool returns(uint32_t instruction)
{
	return code_is_return(instruction);
}

static bool calls_by_register(uint32_t instruction)
{
	return a64_is_call(instruction) && instruction >> 26 != 0x25;
}

static bool links_fp(uint32_t instruction)
{
	return instruction == LINK_FP;
}

/* stp x29, x30, [sp, #N] */
static bool saves_record(uint32_t instruction)
{
	return (instruction & 0xffe07fff) == 0xa9007bfd;
}

static bool is_syscall(uint32_t instruction)
{
	return instruction == SVC;
}

/* Of the frame that the prologue makes. Assembly may move sp further. */
static int32_t frame_size(const struct painter *painter)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);

	while (go_run_next(&run) && run.value >= 0 && run.value <= MAX_FRAME_BYTES)
		if (run.value > 0)
			return run.value;
	return 0;
}

static struct rule frame_rule(int32_t depth, int32_t size, bool has_saved_fp)
{
	struct rule rule = rule_at_depth(depth);

	rule.bx_from = FROM_NOWHERE;
	if (depth > 0) {
		rule.ra_from = FROM_MEMORY | R_CFA;
		rule.ra_offset = -size;
	}
	if (depth > 0 && has_saved_fp) {
		rule.fp_from = FROM_MEMORY | R_CFA;
		rule.fp_offset = -size - 8;
	}
	return rule;
}

/* From `linked` on, the frame is found by its pointer, since sp may be on another stack. */
static void paint_run(const struct painter *painter, const struct go_run *run, int32_t size,
		      bool is_first, uint64_t linked)
{
	struct rule unsaved = frame_rule(run->value, size, false);
	struct rule saved = frame_rule(run->value, size, true);

	/* Each stroke starts where the last one ended. */
	if (is_first && instruction_at(painter, run->start) == SAVE_FP)
		rows_paint(painter->rows, run->start, run->start + A64_LENGTH, &unsaved);
	if (linked && run->value > 0) {
		uint32_t last_but_one = instruction_at(painter, run->end - A64_LENGTH - A64_LENGTH);
		bool restores = last_but_one == RESTORE_FP || last_but_one == RESTORE_FP_AND_LR;
		struct rule switched = saved;

		switched.kind = RULE_SWITCH;
		switched.cfa_reg = R_FP;
		switched.cfa_offset = size + 8;
		rows_paint(painter->rows, run->start, MIN(linked, run->end), &saved);
		rows_paint(painter->rows, run->start, run->end - (restores ? A64_LENGTH : 0),
			   &switched);
	}
	rows_paint(painter->rows, run->start, run->end, &saved);
}

static void paint_frames(const struct painter *painter, uint64_t end, uint64_t linked)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	int32_t size = 0;

	while (go_run_next(&run) && run.start < end && run.value >= 0 &&
	       run.value <= MAX_FRAME_BYTES) {
		struct go_run part = run;

		part.end = MIN(run.end, end);
		paint_run(painter, &part, size ?: run.value, run.value > 0 && !size, linked);
		size = size ?: run.value;
	}
}

void go_paint_frames(const struct painter *painter, uint64_t end)
{
	paint_frames(painter, end, 0);
}

/*
 * The rule at the call that is made on the system stack. asmcgocall leaves the way back at sp.
 * systemstack does not, but shows where the thread keeps it, as it checks that it is the caller.
 */
static struct rule goroutine_rule(const struct painter *painter, uint64_t turn)
{
	struct rule rule = { .kind = RULE_GOROUTINE, .cfa_offset = frame_size(painter) };
	uint64_t load = find_instruction(painter, 0, loads_current_goroutine);

	if (strstr(painter->function.name, "asmcgocall")) {
		rule.cfa_reg = R_SP;
	} else if (load && load < turn) {
		rule.cfa_reg = R_GO;
		rule.cfa_addend = (int16_t)(8 * a64_field(instruction_at(painter, load), 10, 12));
	} else {
		rule = rule_without_caller();
	}
	return rule;
}

/* Some give up the frame pointer along with the stack. Then only the runtime knows the way back. */
void go_paint_switching(const struct painter *painter, uint64_t end)
{
	uint64_t link = find_instruction(painter, 0, links_fp);
	uint64_t turn = find_instruction(painter, 0, switches_stack);
	uint64_t load = find_instruction(painter, turn, loads_fp);
	uint64_t call = find_instruction(painter, turn, calls_by_register);
	struct rule lost = rule_without_caller();

	if (!link) {
		paint_frames(painter, turn, 0);
		rows_paint(painter->rows, painter->function.start, end, &lost);
		return;
	}
	if (turn && load && load < call) {
		uint64_t ret = find_instruction(painter, call, returns) ?: end;
		struct rule rule = goroutine_rule(painter, turn);

		paint_frames(painter, load + A64_LENGTH, link + A64_LENGTH);
		rows_paint(painter->rows, load, call, &lost);
		rows_paint(painter->rows, call, call + A64_LENGTH, &rule);
		rows_paint(painter->rows, call, ret - A64_LENGTH, &lost);
	}
	paint_frames(painter, end, link + A64_LENGTH);
}

bool go_paint_until_switch(const struct painter *painter)
{
	uint64_t turn = find_instruction(painter, 0, switches_stack);
	uint64_t call = find_instruction(painter, 0, a64_is_call);

	if (!turn)
		return false;
	/* These have no frame, so a call overwrites their return address. */
	paint_frames(painter, call ? MIN(call, turn) : turn, 0);
	rows_paint(painter->rows, painter->function.start, turn + A64_LENGTH, &unsupported);
	return true;
}

/* It has no prologue, but saves a frame record among C's other registers. */
void go_paint_called_from_c(const struct painter *painter)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	uint64_t save = find_instruction(painter, 0, saves_record);
	int32_t record = (int32_t)(8 * a64_field(instruction_at(painter, save), 15, 6));

	while (save && go_run_next(&run) && run.value >= 0 && run.value <= MAX_FRAME_BYTES) {
		struct rule rule = frame_rule(0, 0, false);

		rule.cfa_offset = run.value;
		rows_paint(painter->rows, run.start, MIN(save + A64_LENGTH, run.end), &rule);
		if (run.value > 0) {
			rule.ra_from = rule.fp_from = FROM_MEMORY | R_CFA;
			rule.fp_offset = record - run.value;
			rule.ra_offset = rule.fp_offset + 8;
		}
		rows_paint(painter->rows, run.start, run.end, &rule);
	}
}

void go_paint_clone(const struct painter *painter)
{
	uint64_t call = find_instruction(painter, 0, is_syscall);
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	struct rule rule = frame_rule(0, 0, false);

	if (!call)
		return;
	rule.kind = RULE_CLONE;
	paint_frames(painter, call + A64_LENGTH, 0);
	if (go_run_next(&run) && run.value == 0 && call + A64_LENGTH < run.end)
		rows_paint(painter->rows, call + A64_LENGTH, call + A64_LENGTH + 1, &rule);
}
