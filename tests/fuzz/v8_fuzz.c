/*
 * V8's step and its names, on any heap and any layout; and the rows of its builtins, on any code.
 * An input is a layout, a frame pointer and a pc, and then memory, which is also the stack.
 */
#include "binary/unwind/table.h"
#include "binary/unwind/v8_rows.h"
#include "fuzz.h"
#include "runtime/v8/layout.h"
#include "runtime/v8/v8.h"
#include "runtime/vm/stepping.h"

#define BASE 0x10000
#define BUILTINS_SIZE 64 /* at the base */
#define BUDGET (256 * KIB)
#define ADDRESS_SPACE (64 * KIB)

static struct reader heap;

/* The memory is followed by zeros, since it is read in whole blocks. */
static bool read_heap(UNUSED struct vm_memory *memory, uint64_t address, void *to, size_t size)
{
	uint64_t offset = address - BASE;

	if (offset > ADDRESS_SPACE || size > ADDRESS_SPACE - offset)
		return false;
	memset(to, 0, size);
	if (offset < heap.size)
		memcpy(to, heap.data + offset, MIN(size, heap.size - offset));
	return true;
}

static void check_answers(struct reader answers, size_t marks)
{
	while (marks--) {
		uint32_t count = reader_u32(&answers);

		REQUIRE(count == VM_NO_ANSWER || count <= MAX_VM_INLINED);
		for (uint32_t i = 0; count != VM_NO_ANSWER && i < count; i++) {
			reader_u32(&answers);
			reader_take(&answers, reader_u32(&answers));
		}
	}
	REQUIRE(!answers.failed && !reader_left(&answers));
}

static void walk_and_name(const struct vm_attachment *attachment, uint64_t fp, uint64_t pc)
{
	static const struct vm_range everything = { BASE, BASE + ADDRESS_SPACE, true };
	static struct vm_memory memory = { read_heap };
	static struct vm_walker walker;
	const struct vm_kind *kind = v8_runtime.interpreter->vm;
	CLEANUP(buffer_release) struct buffer answers = { 0 };
	void *state = NULL;

	memset(walker.scratch, 0, sizeof(walker.scratch));
	walker.walk = (struct walk){ { { [R_FP] = fp, [R_SP] = BASE, [R_PC] = pc }, R_ALL }, 1 };
	walker.vm = (struct vm){ LANGUAGE_V8, BUILTINS_SIZE, { BASE } };
	memcpy(walker.vm.facts, attachment->facts, sizeof(walker.vm.facts));
	walker.memory = &memory;
	walker.stack = (struct stack_copy){ BASE, heap.size, .bytes = heap.data };
	walker.ranges = &everything;
	walker.range_count = 1;
	memory_reset(&memory, BUDGET);
	REQUIRE(vm_walker_run(&walker, kind) != WALK_ON);
	REQUIRE(walker.walk.depth <= MAX_USER_FRAMES && walker.walk.marks <= walker.walk.depth);

	memory_reset(&memory, BUDGET);
	vm_name_marks(kind, &(struct vm_reading){ &memory, attachment, &state },
		      reader_of(walker.marks, walker.walk.marks * sizeof(*walker.marks)), &answers);
	if (walker.walk.marks)
		check_answers(reader_of(answers.data, answers.size), walker.walk.marks);
	kind->free_state(state);
}

static void check_rows(struct reader code)
{
	struct layout layout = { .segment_count = 1, .segments = { { .size = code.size } } };
	CLEANUP(rows_release) struct rows rows;
	CLEANUP(buffer_release) struct buffer table = { 0 };

	rows_init(&rows, &layout);
	REQUIRE(v8_lay_code(code, 0, &rows) == 0 && rows.laid_bytes == code.size);
	REQUIRE(rows_encode(&rows, &table) == 0);
	REQUIRE(table_valid((struct table){ (const uint32_t *)table.data, table.size }));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader input = reader_of(data, size);
	struct interpreter_facts facts = { .evaluator = { { 0, BUILTINS_SIZE } } };
	struct vm_attachment attachment = { 0 };

	reader_copy(&input, facts.particulars, sizeof(struct v8_layout));

	uint64_t fp = reader_u64(&input), pc = reader_u64(&input);

	heap = reader_slice(&input, MIN(reader_left(&input), ADDRESS_SPACE));
	if (heap.failed)
		return 0;
	if (v8_runtime.interpreter->vm->attach(NULL, &facts, BASE, &attachment) == 0)
		walk_and_name(&attachment, fp, pc);
	check_rows(reader_of(heap.data, MIN(heap.size, 256)));
	return 0;
}
