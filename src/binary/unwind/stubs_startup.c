/*
 * Every executable and library has a few tiny functions without CFI, which run as it is loaded and
 * unloaded. They are often the first to touch their page, so they are sampled far more than their
 * size suggests. Their code varies with the compiler, so we do not match it but trace it: from a
 * known entry, along every path, keeping track of the stack. A function counts only if every
 * instruction is understood, paths agree where they meet, and each ends with the stack as it was.
 * The same goes for all of the vDSO of arm64, which the kernel builds without CFI.
 */
#include "binary/elf/dynamic.h"
#include "binary/unwind/machine.h"
#include "binary/unwind/stubs.h"

#define MAX_STEPS 2048 /* instructions, in all functions together */
#define MAX_ENTRIES 32
#define MAX_INSTRUCTION 15 /* bytes */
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

static bool follow(struct tracer *tracer, struct step *step)
{
	uint8_t bytes[MAX_INSTRUCTION];
	struct reader code = code_at(tracer->binary, step->address, bytes, sizeof(bytes));
	struct rule rule = step->rule;
	struct flow flow = machine_follow(code, &rule);
	uint64_t next = step->address + flow.length;

	step->length = flow.length;
	switch (flow.kind) {
	case FLOW_ON:
		return reach(tracer, next, &rule);
	case FLOW_CALL:
		add_entry(tracer, next + flow.distance);
		return reach(tracer, next, &rule);
	case FLOW_BRANCH:
		return reach(tracer, next + flow.distance, &rule) && reach(tracer, next, &rule);
	case FLOW_JUMP:
		return reach(tracer, next + flow.distance, &rule);
	case FLOW_LEAVE:
		return is_as_on_entry(&rule);
	case FLOW_TRAP:
		return true;
	default:
		return false;
	}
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

	return COMPARE(a->address, b->address);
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

static int add_vdso_functions(struct tracer *tracer)
{
	CLEANUP(buffer_release) struct buffer table = { 0 };

	if (!dynamic_name_starts_with(tracer->binary, "linux-vdso.so"))
		return 0;

	int r = binary_read_section(tracer->binary, ".dynsym", &table);
	for (struct reader symbols = reader_of(table.data, table.size); reader_left(&symbols);) {
		Elf64_Sym symbol;

		reader_copy(&symbols, &symbol, sizeof(symbol));
		if (!symbols.failed && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
			add_entry(tracer, symbol.st_value);
	}
	return r == -ENOMEM ? r : 0;
}

static void lay_entry_stub(const struct binary *binary, struct rows *rows)
{
	uint64_t entry = binary->header.e_entry;
	uint8_t bytes[MAX_ENTRY_STUB];
	size_t size = machine_entry_stub_size(code_at(binary, entry, bytes, sizeof(bytes)));

	/* With a link register, glibc's CFI lets the stub's landing pad pass for a function. */
	if (rows_cover(rows, entry) && !HAS_LINK_REGISTER)
		return;
	rows_paint(rows, entry, entry + size, &(struct rule){ .kind = RULE_OUTERMOST });
	rows_lay(rows, HAS_LINK_REGISTER ? ROWS_OVER : ROWS_UNDER);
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
	    add_array(tracer, DT_FINI_ARRAY, DT_FINI_ARRAYSZ, ".fini_array") < 0 ||
	    add_vdso_functions(tracer) < 0)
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
