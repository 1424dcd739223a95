#include "runtime/v8/v8.h"

#include "base/text.h"
#include "binary/unwind/v8_rows.h"
#include "runtime/candidate.h"
#include "runtime/v8/code.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/script.h"
#include "runtime/vm/stepping.h"

#include "bpf/runtime/v8.h"

#define REGEXP_PREFIX "RegExp: "
#define MAX_REGEXP_TEXT 256

_Static_assert(sizeof(struct v8_layout) <= sizeof(((struct interpreter_facts *)0)->particulars) &&
		       sizeof(struct v8_facts) <= VM_FACTS_SIZE,
	       "they must fit");

static bool recognise(struct candidate *candidate, struct interpreter_facts *facts)
{
	struct v8_layout layout;

	if (!v8_layout_read(candidate, &layout))
		return false;

	const struct layout *segments = &candidate->binary->layout;
	uint64_t start = 0, size = v8_find_builtins(candidate->binary, &start);
	const struct code_segment *text = layout_at_offset(segments, start) ?: segments->segments;

	layout.bytecode_sizes.start += text->offset - text->address;
	facts->major = layout.release.major;
	facts->minor = layout.release.minor;
	facts->layout = LAYOUT_OF_VM;
	facts->text = (struct code_range){ text->offset, text->size };
	facts->evaluator[0] = (struct code_range){ start, size };
	memcpy(facts->particulars, &layout, sizeof(layout));
	return true;
}

static int attach(UNUSED struct vm_memory *memory, const struct interpreter_facts *facts,
		  uint64_t base, struct vm_attachment *ret)
{
	struct v8_layout layout;

	memcpy(&layout, facts->particulars, sizeof(layout));
	if (!v8_layout_check(&layout, &ret->words))
		return -ENOTSUP;
	if (!facts->evaluator[0].size) {
		snprintf(ret->words.reason, sizeof(ret->words.reason),
			 "its builtins were not found");
		return -ENOTSUP;
	}

	struct v8_facts for_step = v8_layout_facts(&layout);

	layout.bytecode_sizes.start += base;
	memcpy(ret->facts, &for_step, sizeof(for_step));
	memcpy(ret->layout, &layout, sizeof(layout));
	return 0;
}

static enum stop step(struct walk *walk)
{
	return v8_step(walk, 0);
}

static bool name_interpreted(const struct v8_heap *heap, const struct vm_mark *mark,
			     struct vm_answer *answer)
{
	/* The interpreter counts from where its pointer to the bytecode points. */
	uint64_t offset = mark->position + V8_TAG - heap->layout->constants[V8_BYTECODE_START];

	return v8_function_is(heap, mark->object, mark->check) &&
	       v8_function_name(heap, mark->object,
				v8_position_in_bytecode(
					heap, v8_function_bytecode(heap, mark->object), offset),
				answer);
}

/* A source that was made at run time may have moved. The frame is no less true for that. */
static bool name_regexp(const struct v8_heap *heap, const struct vm_mark *mark,
			struct vm_answer *answer)
{
	char text[MAX_REGEXP_TEXT] = REGEXP_PREFIX;
	size_t length = strlen(text);
	bool has_text = v8_string_length(heap, mark->object) &&
			v8_word(heap, mark->object, V8_STRING_HASH) == mark->check &&
			v8_string_text(heap, mark->object, text + length, sizeof(text) - length);

	text_clean(text, strlen(text));
	vm_answer_add(answer, has_text ? text : "RegExp", NULL, 0, 0);
	return true;
}

static bool name_mark(const struct v8_heap *heap, const struct vm_mark *mark,
		      struct vm_answer *answer)
{
	switch (mark->kind) {
	case V8_FUNCTION:
		return name_interpreted(heap, mark, answer);
	case V8_COMPILED:
		return v8_code_name(heap, (mark->check & 0xffff) << 32 | mark->position,
				    mark->object, mark->check >> 32, answer);
	case V8_EDGE:
		return v8_code_name_edge(heap, mark->object, answer);
	case V8_REGEXP:
		return name_regexp(heap, mark, answer);
	default:
		return false;
	}
}

static bool name(const struct vm_reading *reading, const struct vm_mark *mark,
		 struct vm_answer *answer)
{
	struct v8_layout layout;
	struct v8_heap heap = { reading->memory, &layout, *reading->state ?: v8_scripts_new() };
	size_t start = answer->out->size;

	*reading->state = heap.scripts;
	if (!heap.scripts || mark->kind == V8_LOST)
		return false;
	memcpy(&layout, reading->attachment->layout, sizeof(layout));
	if (name_mark(&heap, mark, answer) && !heap.memory->failed)
		return true;

	/* What was read may be partly from before a collection, and a failure is remembered. */
	memory_reset(heap.memory, heap.memory->budget);
	answer->out->size = start;
	answer->count = 0;
	return name_mark(&heap, mark, answer);
}

const struct runtime v8_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = V8_PATH,
	.interpreter =
		&(const struct interpreter_kind){
			LANGUAGE_V8, "V8", "v8",
			.vm = &(const struct vm_kind){ attach, step, name, v8_scripts_free },
			.recognise = recognise },
};
