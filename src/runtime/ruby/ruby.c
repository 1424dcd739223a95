#include "runtime/ruby/ruby.h"

#include "runtime/candidate.h"

#define ENTRY_SIZE 12 /* a line, a node and events */
#define HEAD_WORDS 6
#define RANKS_IN_A_WORD 9
#define RANK_BITS 7
#define BLOCK_HEAD 16
#define BLOCK_WORDS 8

/* From 3.3 the evaluator is not exported, but rb_iseq_eval() ends by jumping to it. */
static bool recognise(struct candidate *candidate, struct interpreter_facts *facts)
{
	struct code_range version = candidate_export(candidate, "ruby_version");
	struct code_range caller = candidate_export(candidate, "rb_iseq_eval");
	char text[8] = "";

	if (!version.size || !caller.size ||
	    binary_copy_at(candidate->binary, version.start, MIN(version.size, sizeof(text) - 1),
			   text) < 0)
		return false;
	facts_read_version(facts, text);
	if (!facts_choose_layout(facts))
		return true;

	struct code_range evaluator = candidate_export(candidate, "rb_vm_exec");

	if (!evaluator.size)
		evaluator = candidate_symbol(candidate, "rb_vm_exec");
	if (!evaluator.size)
		evaluator = candidate_tail_callee(candidate, caller);
	if (evaluator.size)
		facts_place(facts, candidate, evaluator, 0);
	else
		facts_refuse(facts, REFUSED_HIDDEN);
	return true;
}

struct line_reading {
	struct reader entries;
	line_rows *rows;
	size_t first;
	uint32_t rank; /* how many entries have begun */
	int error;
};

/* An entry beyond a table that was cut reads as no line. */
static void begin_entry(struct line_reading *reading, uint32_t position, uint32_t rank)
{
	struct reader entry = reading->entries;

	reading->rank = rank;
	reader_seek(&entry, (uint64_t)(rank - 1) * ENTRY_SIZE);
	reading->error = reading->error
				 ?: line_rows_add(reading->rows, reading->first, position,
						  (int32_t)reader_u32(&entry));
}

/*
 * The index says where each entry begins. For the first positions it has the count of those so far;
 * for the rest, blocks with a bit for each position.
 */
static int read_lines(struct line_tables *tables, line_rows *rows)
{
	struct line_reading reading = { tables->lines, rows, rows->count };
	struct reader *index = &tables->index;
	uint32_t position = 0;

	begin_entry(&reading, 0, 1);
	for (size_t i = 0; i < HEAD_WORDS; i++) {
		uint64_t ranks = reader_u64(index);

		for (size_t j = 0; j < RANKS_IN_A_WORD; j++, position++, ranks >>= RANK_BITS)
			if (ranks % (1 << RANK_BITS) > reading.rank)
				begin_entry(&reading, position, ranks % (1 << RANK_BITS));
	}
	while (reader_take(index, BLOCK_HEAD))
		for (size_t i = 0; i < BLOCK_WORDS; i++, position += 64)
			for (uint64_t bits = reader_u64(index); bits; bits &= bits - 1)
				begin_entry(&reading, position + __builtin_ctzll(bits),
					    reading.rank + 1);
	return reading.error;
}

const struct runtime ruby_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = RUBY_PATH,
	.interpreter = &(const struct interpreter_kind){ LANGUAGE_RUBY, "Ruby", "ruby", "<unnamed>",
							 .pushes_early = true, .delegates = true,
							 .generated = GENERATED_BY_YJIT,
							 .recognise = recognise,
							 .read_lines = read_lines },
};
