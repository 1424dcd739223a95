/*
 * The walker that the kernel runs, on any table, valid or not, and any stack. An input is the first
 * registers, MEMORY_SIZE bytes that serve as both stack and code at address 0, and the table.
 */
#include "binary/unwind/stack_copy.h"
#include "binary/unwind/table.h"
#include "collect/stack/walk.h"
#include "fuzz.h"

#define MEMORY_SIZE 512
#define JIT_START (1 << 20)
#define JIT_END (2 << 20)

struct subject {
	struct walker walker;
	struct stack_copy memory;
	struct table table;
	unsigned patience; /* look-ups until one is not ready, or 0. It doubles after each */
	unsigned look_ups;
};

static struct subject *subject_of(struct walker *walker)
{
	return CONTAINER_OF(walker, struct subject, walker);
}

static bool is_ready(struct subject *subject)
{
	if (!subject->patience || ++subject->look_ups < subject->patience)
		return true;
	subject->look_ups = 0;
	subject->patience *= 2;
	return false;
}

static bool load(struct walker *walker, uint64_t address, uint64_t *ret)
{
	return stack_copy_read(&subject_of(walker)->memory, address, ret);
}

static enum stop code(struct walker *walker, uint64_t address, uint64_t *ret)
{
	if (!is_ready(subject_of(walker)))
		return STOP_TABLE_PENDING;
	return load(walker, address, ret) ? WALK_ON : STOP_UNREADABLE;
}

static enum stop find(struct walker *walker, uint64_t address, struct rule *ret)
{
	if (!is_ready(subject_of(walker)))
		return STOP_TABLE_PENDING;
	*ret = address < JIT_START ? table_find(subject_of(walker)->table, address)
				   : (struct rule){ .kind = RULE_JIT };
	return address < JIT_END ? WALK_ON : STOP_UNKNOWN_CODE;
}

static enum stop walk(struct subject *subject)
{
	enum stop stop;

	subject->walker.frames[0] = subject->walker.walk.registers.value[R_PC];
	subject->walker.walk.depth = 1;
	do
		stop = walker_run(&subject->walker);
	while (stop == STOP_TABLE_PENDING);
	REQUIRE(stop > WALK_ON && stop < STOP_COUNT);
	return stop;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct walker_source source = { load, code, find };
	static uint64_t frames[MAX_USER_FRAMES], frames_again[MAX_USER_FRAMES];
	struct reader input = reader_of(data, size);
	struct subject direct = { { &source, .frames = frames }, { .size = MEMORY_SIZE } };

	reader_copy(&input, &direct.walker.walk.registers, sizeof(struct registers));
	direct.memory.bytes = reader_take(&input, MEMORY_SIZE);
	direct.table.size = reader_left(&input) / 8 * 8;
	direct.table.words = reader_take(&input, direct.table.size);
	if (input.failed)
		return 0;
	if (size % 2)
		direct.walker.generated = (struct generated_frame){ .caller_size = JIT_START,
								    .size = 32,
								    .bx_offset = -32 };
	if (table_valid(direct.table))
		for (struct table_span span = { 0 }; table_next_span(direct.table, &span);)
			REQUIRE(span.start < span.end);

	/* A walk that must often wait for a table ends just as one that never does. */
	struct subject resumed = direct;

	resumed.walker.frames = frames_again;
	resumed.patience = 1 + size % 7;
	REQUIRE(walk(&direct) == walk(&resumed));
	REQUIRE(memcmp(&direct.walker.walk, &resumed.walker.walk, sizeof(struct walk)) == 0);
	REQUIRE(memcmp(frames, frames_again, direct.walker.walk.depth * sizeof(*frames)) == 0);
	return 0;
}
