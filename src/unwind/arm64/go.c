/*
 * Go's frames on arm64. A function with a frame keeps its return address at sp, and its caller's
 * frame pointer in the word below, where its own frame pointer then points.
 */
#include "unwind/arm64/a64.h"
#include "unwind/go_machine.h"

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

/* The address of the function's first instruction that matches, or 0. */
static uint64_t find_instruction(const struct painter *painter, bool match(uint32_t instruction))
{
	const struct go_function *function = &painter->function;
	uint32_t code[MAX_SEARCHED_BYTES / A64_LENGTH];
	size_t size = MIN(sizeof(code), function->end - function->start);

	go_read_code(painter, function->start, (uint8_t *)code, size);
	for (size_t i = 0; i < size / A64_LENGTH; i++)
		if (match(code[i]))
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

static bool calls_by_register(uint32_t instruction)
{
	return a64_is_call(instruction) && instruction >> 26 != 0x25;
}

static bool links_fp(uint32_t instruction)
{
	return instruction == LINK_FP;
}

static bool is_syscall(uint32_t instruction)
{
	return instruction == SVC;
}

static struct rule frame_rule(int32_t size, bool has_saved_fp)
{
	struct rule rule = rule_at_depth(size);

	rule.bx_from = FROM_NOWHERE;
	if (size > 0) {
		rule.ra_from = FROM_MEMORY | R_CFA;
		rule.ra_offset = -size;
	}
	if (size > 0 && has_saved_fp) {
		rule.fp_from = FROM_MEMORY | R_CFA;
		rule.fp_offset = -size - 8;
	}
	return rule;
}

/* From `linked` on, the frame is found by its pointer, since sp may be on another stack. */
static void paint_run(const struct painter *painter, const struct go_run *run, bool is_first,
		      uint64_t linked)
{
	struct rule unsaved = frame_rule(run->value, false);
	struct rule saved = frame_rule(run->value, true);

	/* Each stroke starts where the last one ended. */
	if (is_first && instruction_at(painter, run->start) == SAVE_FP)
		rows_paint(painter->rows, run->start, run->start + A64_LENGTH, &unsaved);
	if (linked && run->value > 0) {
		uint32_t last_but_one = instruction_at(painter, run->end - A64_LENGTH - A64_LENGTH);
		bool restores = last_but_one == RESTORE_FP || last_but_one == RESTORE_FP_AND_LR;
		struct rule switched = saved;

		switched.kind = RULE_SWITCH;
		switched.cfa_reg = R_FP;
		switched.cfa_offset += 8;
		rows_paint(painter->rows, run->start, MIN(linked, run->end), &saved);
		rows_paint(painter->rows, run->start, run->end - (restores ? A64_LENGTH : 0),
			   &switched);
	}
	rows_paint(painter->rows, run->start, run->end, &saved);
}

static void paint_frames(const struct painter *painter, uint64_t end, uint64_t linked)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	bool had_frame = false;

	while (go_run_next(&run) && run.start < end && run.value >= 0 &&
	       run.value <= MAX_FRAME_BYTES) {
		struct go_run part = run;

		part.end = MIN(run.end, end);
		paint_run(painter, &part, run.value > 0 && !had_frame, linked);
		had_frame |= run.value > 0;
	}
}

void go_paint_frames(const struct painter *painter, uint64_t end)
{
	paint_frames(painter, end, 0);
}

/* Some give up the frame pointer along with the stack. Then only the runtime knows the way back. */
void go_paint_switching(const struct painter *painter, uint64_t end)
{
	uint64_t link = find_instruction(painter, links_fp);
	uint64_t load = find_instruction(painter, loads_fp);

	if (link && (!load || load > find_instruction(painter, calls_by_register))) {
		paint_frames(painter, end, link + A64_LENGTH);
		return;
	}

	struct rule lost = rule_without_caller();

	paint_frames(painter, find_instruction(painter, switches_stack), 0);
	rows_paint(painter->rows, painter->function.start, end, &lost);
}

bool go_paint_until_switch(const struct painter *painter)
{
	uint64_t turn = find_instruction(painter, switches_stack);
	uint64_t call = find_instruction(painter, a64_is_call);

	if (!turn)
		return false;
	/* These have no frame, so a call overwrites their return address. */
	paint_frames(painter, call ? MIN(call, turn) : turn, 0);
	rows_paint(painter->rows, painter->function.start, turn + A64_LENGTH, &unsupported);
	return true;
}

void go_paint_clone(const struct painter *painter)
{
	uint64_t call = find_instruction(painter, is_syscall);
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	struct rule rule = frame_rule(0, false);

	if (!call)
		return;
	rule.kind = RULE_CLONE;
	paint_frames(painter, call + A64_LENGTH, 0);
	if (go_run_next(&run) && run.value == 0 && call + A64_LENGTH < run.end)
		rows_paint(painter->rows, call + A64_LENGTH, call + A64_LENGTH + 1, &rule);
}
