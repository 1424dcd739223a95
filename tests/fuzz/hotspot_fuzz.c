/*
 * All that reads a JVM, on any memory, and the daemon's reading of the answers. An input is the
 * memory at MEMORY_START, and begins with a struct start. The structs are laid out as in 17, unless
 * the input brings its own facts and layout.
 */
#include "fuzz.h"
#include "host/image/names.h"
#include "host/image/registry.h"
#include "host/vm/vms.h"
#include "runtime/hotspot/layout.h"
#include "runtime/recognise.h"
#include "runtime/vm/stepping.h"

#define MEMORY_START 0x10000
#define BUDGET (4 * MIB)

struct start {
	uint64_t is_forged;
	uint64_t after_call, pc, sp, fp;
	uint64_t others; /* the value of every other register */
};

static const struct hotspot_facts usual_facts = {
	.heaps = { { MEMORY_START + 0x800, 0x800, MEMORY_START + 0x40 } },
	.interpreter = MEMORY_START + 0xe00,
	.call_stub_return = MEMORY_START + 0xf80,
	.interpreter_size = 0x100,
	.entries_size = 0x40,
	.entries = { { 0, 8, 16, 32 } },
	.blob = { 8, 112, 28, 32, 44, 36, 48, 320, 144, 152, 316, 268, 248 },
	.nmethod_size = 352,
	.block_header_size = 16,
	.segment_shift = 7,
	.const_method = 8,
	.constants = 8,
	.code_size = 32,
	.name_index = 34,
	.const_method_size = 48,
	.holder = 24,
	.class_name = 24,
};
static const struct hotspot_layout usual_layout = {
	.major = 17,
	.symbol_length = 4,
	.symbol_body = 6,
	.pool_size = 72,
	.pool_length = 60,
	.source_file = 54,
	.method_flags = 28,
	.has_lines = 1,
	.method = 112,
	.pcs = { 0, 268 },
	.pcs_end = { 0, 272 },
	.scopes = { 120, 0 },
	.metadata = { 0, 260 },
	.pc_size = 16,
	.pc_scope = 4,
	.pc_flags = 12,
};

static struct reader input;
static struct vm_memory memory;
static struct vm_walker walker;

/* Beyond the input there are zeros, for a page or so. */
static bool read_memory(UNUSED struct vm_memory *unused, uint64_t address, void *to, size_t size)
{
	uint64_t offset = address - MEMORY_START;

	memset(to, 0, size);
	if (offset < input.size)
		memcpy(to, input.data + offset, MIN(size, input.size - offset));
	return offset < input.size + 4096;
}

static void walk(const struct start *start, const struct vm_attachment *attachment)
{
	static const struct vm_range everything = { 0, UINT64_MAX, true };
	struct registers *registers = &walker.walk.registers;

	walker = (struct vm_walker){
		.memory = &memory,
		.stack = { .start = MEMORY_START,
			   .size = MIN(input.size, 16 * STACK_PAGE) & -8,
			   .bytes = (uint8_t *)input.data },
		.ranges = &everything,
		.range_count = 1,
	};
	memcpy(walker.vm.facts, attachment->facts, sizeof(walker.vm.facts));
	for (size_t i = 0; i < R_COUNT; i++)
		registers->value[i] = start->others;
	registers->value[R_PC] = start->pc;
	registers->value[R_SP] = start->sp;
	registers->value[R_FP] = start->fp;
	registers->known = R_ALL;
	walk_push(&walker.walk, start->after_call % 2);
	REQUIRE(vm_walker_run(&walker, language_vm(LANGUAGE_JVM)) != WALK_ON);
	REQUIRE(walker.walk.depth <= MAX_USER_FRAMES && walker.walk.marks <= walker.walk.depth);
}

static void take_answers(struct modules *modules, struct reader answers, size_t count)
{
	struct glossary_entry entry;
	struct symbol_answer answer;

	for (size_t i = 0; i < count; i++) {
		struct glossary_key key = { ++modules->vms->last_id, .language = LANGUAGE_JVM };

		glossary_add(&modules->vms->glossary, modules, &key, &answers);
		if (!glossary_find(&modules->vms->glossary, &key, &entry))
			continue;
		for (const uint64_t *place = entry.places; place < entry.places + entry.count;
		     place++)
			if (*place != GLOSSARY_GAP) {
				module_name(entry.module, *place, &answer);
				fuzz_touch(answer.lines[0].name);
				fuzz_touch(answer.lines[0].file);
			}
	}
}

/* The words that a file would export lie one after another, at the end of the struct start. */
static void attach(void)
{
	struct interpreter_facts facts = { LANGUAGE_JVM };
	struct vm_attachment attachment = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(facts.particulars); i++)
		facts.particulars[i] = sizeof(struct start) + 8 * i;
	memory_reset(&memory, BUDGET);

	int r = hotspot_attach(&memory, &facts, MEMORY_START, &attachment);

	REQUIRE(r == 0 || r == -EAGAIN || (r == -ENOTSUP && *attachment.words.reason));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_release) struct buffer answers = { 0 };
	struct reader head = input = reader_of(data, size);
	struct vm_attachment attachment = { 0 };
	struct modules *modules;
	struct start start;

	reader_copy(&head, &start, sizeof(start));
	memcpy(attachment.facts, &usual_facts, sizeof(usual_facts));
	memcpy(attachment.layout, &usual_layout, sizeof(usual_layout));
	if (start.is_forged % 2) {
		reader_copy(&head, attachment.facts, sizeof(usual_facts));
		reader_copy(&head, attachment.layout, sizeof(usual_layout));
	}
	memory.read = read_memory;
	memory_reset(&memory, BUDGET);
	walk(&start, &attachment);
	vm_name_marks(language_vm(LANGUAGE_JVM), &(struct vm_reading){ &memory, &attachment },
		      reader_of(walker.marks, walker.walk.marks * sizeof(*walker.marks)), &answers);
	REQUIRE(modules_new(NULL, &(struct modules_config){ 0 }, &modules) == 0);
	take_answers(modules, reader_of(answers.data, answers.size), walker.walk.marks);
	take_answers(modules, input, 4);
	modules_free(modules);
	attach();
	return 0;
}
