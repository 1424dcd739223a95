/*
 * Every executable and library has a few tiny functions without CFI, which run as it is loaded and
 * unloaded. They are often the first to touch their page, so they are sampled far more than their
 * size suggests. Their code varies with the compiler, so we do not match it but trace it: from a
 * known entry, along every path, keeping track of the stack. A function counts only if every
 * instruction is understood, paths agree where they meet, and each ends with the stack as it was.
 */
#include "elf/dynamic.h"
#include "unwind/stubs.h"
#include "unwind/x86.h"

#define MAX_STEPS 512 /* instructions, in all functions together */
#define MAX_ENTRIES 32
#define MAX_DEPTH 4096
#define MAX_ARRAY_BYTES 64 /* of constructors: crtbegin.o's follows only those with a priority */
#define MAX_ENTRY_STUB 128

/* An instruction, and the rule in force as it starts. */
struct step {
	uint64_t address;
	uint8_t length;
	struct rule rule;
};

struct tracer {
	const struct binary *binary;
	const struct rows *rows;
	struct step steps[MAX_STEPS];
	size_t step_count;
	uint64_t entries[MAX_ENTRIES];
	size_t entry_count;
};

static struct reader code_at(const struct binary *binary, uint64_t address, uint8_t *bytes,
			     size_t size)
{
	size = MIN(size, binary_bytes_at(binary, address));
	return reader_of(bytes, binary_copy_at(binary, address, size, bytes) < 0 ? 0 : size);
}

static bool is_gap(const struct tracer *tracer, uint64_t address)
{
	return layout_at_address(&tracer->binary->layout, address) &&
	       !rows_cover(tracer->rows, address);
}

static void add_entry(struct tracer *tracer, uint64_t address)
{
	if (address != 0 && tracer->entry_count < MAX_ENTRIES && is_gap(tracer, address))
		tracer->entries[tracer->entry_count++] = address;
}

static bool rules_equal(const struct rule *a, const struct rule *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static bool is_as_on_entry(const struct rule *rule)
{
	struct rule on_entry = rule_at_depth(0);

	return rules_equal(rule, &on_entry);
}

/* Notes that control can get to an address. Returns false if that contradicts what is known. */
static bool reach(struct tracer *tracer, uint64_t address, const struct rule *rule)
{
	if (!is_gap(tracer, address))
		return is_as_on_entry(rule); /* a tail call */

	for (size_t i = 0; i < tracer->step_count; i++)
		if (tracer->steps[i].address == address)
			return rules_equal(&tracer->steps[i].rule, rule);

	if (tracer->step_count == MAX_STEPS)
		return false;
	tracer->steps[tracer->step_count++] = (struct step){ .address = address, .rule = *rule };
	return true;
}

/* Follows a register that the caller relies on. The top of the stack is at CFA + `top`. */
static bool track(const struct x86_instruction *instruction, uint8_t reg, int32_t top, __u8 *from,
		  __s32 *offset)
{
	if (instruction->reg != reg)
		return true;

	if (instruction->action == X86_PUSH && *from == reg) {
		*from = FROM_MEMORY | R_CFA;
		*offset = top - 8;
	} else if (instruction->action == X86_POP && *offset == top) {
		*from = reg;
		*offset = 0;
	} else if (*from == reg) {
		return false; /* overwritten without a copy: this is no function */
	}
	return true;
}

static bool follow(struct tracer *tracer, struct step *step)
{
	uint8_t bytes[X86_MAX_LENGTH];
	struct reader code = code_at(tracer->binary, step->address, bytes, sizeof(bytes));
	struct x86_instruction instruction = x86_decode(&code);
	uint64_t next = step->address + instruction.length;
	struct rule rule = step->rule;
	int64_t size = rule.cfa_offset;

	step->length = instruction.length;
	if (!track(&instruction, R_FP, -rule.cfa_offset, &rule.fp_from, &rule.fp_offset) ||
	    !track(&instruction, R_BX, -rule.cfa_offset, &rule.bx_from, &rule.bx_offset))
		return false;

	switch (instruction.action) {
	case X86_PLAIN:
		break;
	case X86_PUSH:
	case X86_PUSH_MEMORY:
		size += 8;
		break;
	case X86_POP:
		size -= 8;
		break;
	case X86_ADD_TO_SP:
		size -= instruction.operand;
		break;
	case X86_CALL:
		add_entry(tracer, instruction.operand ? next + instruction.operand : 0);
		break;
	case X86_BRANCH:
		if (!reach(tracer, next + instruction.operand, &rule))
			return false;
		break;
	case X86_JUMP:
		return reach(tracer, next + instruction.operand, &rule);
	case X86_LEAVE:
		return is_as_on_entry(&rule);
	default:
		return false;
	}
	rule.cfa_offset = (int32_t)size;
	return size >= 8 && size <= MAX_DEPTH && reach(tracer, next, &rule);
}

static void trace_function(struct tracer *tracer, uint64_t entry)
{
	size_t first_step = tracer->step_count;
	size_t entry_count = tracer->entry_count;
	struct rule rule = rule_at_depth(0);
	bool is_sound = reach(tracer, entry, &rule);

	for (size_t i = first_step; is_sound && i < tracer->step_count; i++)
		is_sound = follow(tracer, &tracer->steps[i]);

	if (!is_sound) {
		tracer->step_count = first_step;
		tracer->entry_count = entry_count;
	}
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left;
	const struct step *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* A static executable has no dynamic segment to say where its start-up code is. */
static uint64_t locate(const struct binary *binary, int64_t tag, const char *section_name)
{
	uint64_t address = dynamic_value(binary, tag);
	GElf_Shdr section;

	return !address && binary_section(binary, section_name, &section) ? section.sh_addr
									  : address;
}

static int add_array(struct tracer *tracer, int64_t tag, int64_t size_tag, const char *name)
{
	CLEANUP(buffer_release) struct buffer array = { 0 };
	const struct binary *binary = tracer->binary;
	GElf_Shdr section = { .sh_addr = dynamic_value(binary, tag),
			      .sh_size = dynamic_value(binary, size_tag) };

	if (!section.sh_addr && !binary_section(binary, name, &section))
		return 0;

	/* Relocations can run to megabytes, and GNU ld also leaves the values in place. */
	uint64_t size = MIN(section.sh_size, MAX_ARRAY_BYTES);
	int r = binary_read_at(binary, section.sh_addr, size, &array);
	struct reader pointers = reader_of(array.data, array.size);
	if (r == 0 && reader_u64(&pointers) == 0) {
		array.size = 0;
		r = dynamic_read_relocated(binary, section.sh_addr, size, &array);
	}

	for (pointers = reader_of(array.data, array.size); reader_left(&pointers);)
		add_entry(tracer, reader_u64(&pointers));
	return r == -ENOMEM ? r : 0;
}

static bool starts_with(struct reader code, const char *bytes)
{
	const void *start = reader_take(&code, strlen(bytes));

	return start && memcmp(start, bytes, strlen(bytes)) == 0;
}

/*
 * The size of the stub at the entry point, or 0. Many libraries give the start of their text as an
 * entry point, and nothing in the headers tells them from a loader. But no function can start by
 * clearing rbp, or by calling on a misaligned stack.
 */
static size_t entry_stub_size(struct reader code)
{
	if (starts_with(code, "\xf3\x0f\x1e\xfa")) /* endbr64 */
		reader_take(&code, 4);

	/* glibc's loader: mov %rsp, %rdi; call. It goes on, and ends by jumping to the program. */
	bool goes_on = starts_with(code, "\x48\x89\xe7\xe8");
	if (!goes_on && !starts_with(code, "\x31\xed") && !starts_with(code, "\x48\x31\xed"))
		return 0;

	for (;;) {
		enum x86_action action = x86_decode(&code).action;

		if (action == X86_UNKNOWN || action == X86_BRANCH)
			return 0;
		if (action == X86_JUMP || action == X86_LEAVE || (action == X86_CALL && !goes_on))
			return code.position;
	}
}

static void lay_entry_stub(const struct binary *binary, struct rows *rows)
{
	uint64_t entry = binary->header.e_entry;
	uint8_t bytes[MAX_ENTRY_STUB];
	size_t size = entry_stub_size(code_at(binary, entry, bytes, sizeof(bytes)));

	if (rows_cover(rows, entry))
		return;
	rows_paint(rows, entry, entry + size, &(struct rule){ .kind = RULE_OUTERMOST });
	rows_lay(rows, ROWS_UNDER);
}

int stubs_lay_startup(const struct binary *binary, struct rows *rows)
{
	CLEANUP(freep) struct tracer *tracer = calloc(1, sizeof(*tracer));

	if (!tracer)
		return -ENOMEM;
	tracer->binary = binary;
	tracer->rows = rows;

	lay_entry_stub(binary, rows);
	add_entry(tracer, locate(binary, DT_INIT, ".init"));
	add_entry(tracer, locate(binary, DT_FINI, ".fini"));
	if (add_array(tracer, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, ".init_array") < 0 ||
	    add_array(tracer, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, ".fini_array") < 0)
		return -ENOMEM;

	for (size_t i = 0; i < tracer->entry_count; i++)
		trace_function(tracer, tracer->entries[i]);

	qsort(tracer->steps, tracer->step_count, sizeof(*tracer->steps), compare_steps);
	for (const struct step *step = tracer->steps; step < tracer->steps + tracer->step_count;
	     step++)
		rows_paint(rows, step->address, step->address + step->length, &step->rule);
	rows_lay(rows, ROWS_UNDER);
	return 0;
}
