/* Where one build of V8 keeps things. Offsets count as in bpf/runtime/v8_marks.h. */
#pragma once

#include "bpf/runtime/v8_marks.h"
#include "runtime/interpreter.h"

/* What a release does not say of itself. */
struct v8_release {
	uint8_t major, minor, node;
	uint8_t shared_script;
	uint8_t code_data; /* the table of positions follows it */
	uint8_t code_flags;
	uint8_t code_size;
	uint8_t bytecode_positions;
	uint8_t literals;	 /* these two are indices in the data for deoptimisation */
	uint8_t shared;		 /* the inlined calls follow it, and then where the exits begin */
	uint8_t position_mode;	 /* of the relocation that has an exit's position */
	uint8_t safepoint_count; /* in the header of Maglev's safepoints */
	uint8_t has_unique_id;
	uint8_t scope_begins_with_position; /* and its flags are no small integer */
	uint8_t has_two_position_flags;
	uint8_t notes_exits_at_end; /* where their relocations lie; and not at their start */
};

enum v8_constant {
	V8_TAGGED_SIZE,
	V8_SHARED_TYPE,
	V8_SCOPE_TYPE,
	V8_SCRIPT_TYPE,
	V8_CODE_TYPE,
	V8_BYTECODE_TYPE,
	V8_DEBUG_INFO_TYPE,
	V8_BASELINE_KIND, /* of code. Optimised kinds follow it */
	V8_FUNCTION_SHARED,
	V8_BYTECODE_START,
	/* Of these, a release has at least one of each pair, and the second if it has both. */
	V8_BODY_TYPE, /* the object that holds instructions */
	V8_STREAM_TYPE,
	V8_BODY_START,
	V8_STREAM_START,
	V8_REGEXP_TYPE,
	V8_REGEXP_DATA_TYPE,
	V8_REGEXP_SOURCE,
	V8_REGEXP_DATA_SOURCE,
	V8_CONSTANTS,
};

struct v8_layout {
	struct v8_release release; /* without `node`, it is not one that is known */
	uint16_t constants[V8_CONSTANTS];
	uint64_t wasm_frames;
	struct code_range bytecode_sizes; /* a table in the file, which may have been stripped */
};

/* Returns false if the file does not hold V8. Places are ELF addresses. */
bool v8_layout_read(const struct candidate *candidate, struct v8_layout *ret);
/* Returns false, with a reason, if a layout cannot be used. */
bool v8_layout_check(const struct v8_layout *layout, struct interpreter_words *words);
struct v8_facts v8_layout_facts(const struct v8_layout *layout);

/* `first` is the first of a pair. */
static inline uint16_t v8_either(const struct v8_layout *layout, enum v8_constant first)
{
	return layout->constants[first + 1] ?: layout->constants[first];
}
