/*
 * Code is found from the pc, and not from the function, which may have been compiled again since,
 * or may be running a loop that was compiled on its own.
 */
#include "runtime/v8/code.h"

#include "runtime/v8/exits.h"

#define CODE_ALIGNED 32 /* at least */
#define MAX_CODE (4 * MIB)
#define STREAM_CODE 8
#define STREAM_RELOCATIONS 16
#define CODE_RELOCATIONS 8 /* where the data comes second */
#define CODE_KIND 0xf
#define WRAPPED_SHARED 8

struct code {
	uint64_t offset; /* of the pc */
	enum {
		TIER_NONE, /* a regular expression, or a copy of the interpreter */
		TIER_BASELINE,
		TIER_OPTIMISED,
	} tier;
	uint64_t data;
	uint64_t positions;
	uint64_t relocations;
	uint64_t safepoints; /* if it is Maglev's; or 0 */
};

/* An element of the list of inlined calls. */
struct inlined_call {
	uint64_t position; /* of the call */
	int32_t literal;   /* the index of the callee, or -1 for the outermost function */
	int32_t padding;
};

/* The nearest header before the pc is that of its code, unless that has been freed. */
static uint64_t find_body(const struct v8_heap *heap, uint64_t pc, uint64_t *ret_start)
{
	uint64_t header = v8_either(heap->layout, V8_BODY_START);

	for (uint64_t start = pc & -(uint64_t)CODE_ALIGNED;
	     pc - start < MAX_CODE && !heap->memory->failed; start -= CODE_ALIGNED) {
		uint64_t body = start - header + V8_TAG;

		*ret_start = start;
		if (v8_is_object(v8_word(heap, body, 0)) &&
		    v8_type(heap, body) == v8_either(heap->layout, V8_BODY_TYPE))
			return body;
	}
	heap->memory->failed = !heap->memory->budget;
	return 0;
}

static bool find_code(const struct v8_heap *heap, uint64_t pc, struct code *ret)
{
	const struct v8_layout *layout = heap->layout;
	const struct v8_release *release = &layout->release;
	uint64_t start = 0, body = find_body(heap, pc, &start);
	uint64_t object =
		body && layout->constants[V8_STREAM_TYPE] ? v8_word(heap, body, STREAM_CODE) : body;
	uint32_t size =
		v8_is(heap, object, V8_CODE_TYPE) ? v8_u32(heap, object, release->code_size) : 0;

	if (pc - start >= size)
		return false;

	uint32_t kind = v8_u32(heap, object, release->code_flags) & CODE_KIND;
	uint32_t baseline = layout->constants[V8_BASELINE_KIND];

	*ret = (struct code){
		.offset = pc - start,
		.tier = kind < baseline	   ? TIER_NONE
			: kind == baseline ? TIER_BASELINE
					   : TIER_OPTIMISED,
		.data = v8_word(heap, object, release->code_data),
		.positions = v8_word(heap, object, release->code_data + 8),
		.relocations = release->code_data > CODE_RELOCATIONS
				       ? v8_word(heap, object, CODE_RELOCATIONS)
				       : v8_word(heap, body, STREAM_RELOCATIONS),
		.safepoints = kind == baseline + 1 ? start + size : 0,
	};
	return true;
}

/* 0 if optimised code can never be left for the interpreter. Nothing is then inlined in it. */
static uint64_t outermost_function(const struct v8_heap *heap, const struct code *code)
{
	uint64_t shared = v8_element(heap, code->data, heap->layout->release.shared);

	if (v8_type(heap, shared) == V8_NO_TYPE || v8_is(heap, shared, V8_SHARED_TYPE))
		return shared;
	return v8_word(heap, shared, WRAPPED_SHARED);
}

/* Returns false if the code does not say, as in an embedder that has V8 keep no positions. */
static bool find_position(const struct v8_heap *heap, const struct code *code,
			  struct v8_position *ret)
{
	uint64_t exits = v8_element(heap, code->data, heap->layout->release.shared + 2) >> 32;
	uint64_t after = code->offset + 1; /* the return address, unless this is the leaf */

	*ret = v8_position_unpack(0);
	if (exits && after >= exits)
		return v8_exit_position(heap, code->relocations, after, ret);
	if (v8_array_length(heap, code->positions)) {
		*ret = v8_position_at(heap, code->positions, code->offset);
		return true;
	}
	if (!code->safepoints)
		return false;

	/* Every call that can run a script has an exit. */
	uint64_t its_exit = v8_exit_of_call(heap, code->safepoints, after);

	return !its_exit || v8_exit_position(heap, code->relocations, its_exit, ret);
}

static bool name_optimised(const struct v8_heap *heap, const struct code *code, uint64_t outermost,
			   struct vm_answer *answer)
{
	const struct v8_release *release = &heap->layout->release;
	CLEANUP(buffer_release) struct buffer room = { 0 };
	struct reader calls =
		v8_bytes(heap, v8_element(heap, code->data, release->shared + 1), &room);
	uint64_t literals = v8_element(heap, code->data, release->literals);
	struct v8_position position;

	if (!find_position(heap, code, &position) && calls.size)
		vm_answer_add_gap(answer);
	for (int depth = 0; position.inlining >= 0; depth++) {
		struct inlined_call call;

		reader_seek(&calls, position.inlining * sizeof(call));
		reader_copy(&calls, &call, sizeof(call));
		if (calls.failed || depth == MAX_VM_INLINED ||
		    !v8_function_name(heap,
				      call.literal < 0 ? outermost
						       : v8_element(heap, literals, call.literal),
				      position.in_script, answer))
			return false;
		position = v8_position_unpack(call.position);
	}
	return v8_function_name(heap, outermost, position.in_script, answer);
}

bool v8_code_name(const struct v8_heap *heap, uint64_t pc, uint64_t shared, uint32_t fingerprint,
		  struct vm_answer *answer)
{
	struct code code;
	bool is_found = find_code(heap, pc, &code);
	int32_t position = V8_NO_POSITION;

	if (is_found && code.tier == TIER_OPTIMISED) {
		uint64_t outermost = outermost_function(heap, &code) ?: shared;

		if (v8_function_is(heap, outermost, fingerprint))
			return name_optimised(heap, &code, outermost, answer);
		is_found = false;
	}
	if (!v8_function_is(heap, shared, fingerprint))
		return false;
	if (is_found && code.tier == TIER_BASELINE) {
		is_found = code.data == v8_function_bytecode(heap, shared);
		position = v8_position_in_baseline(heap, is_found ? code.data : 0, code.positions,
						   code.offset);
	}
	/* Code that is gone takes with it what it had inlined. */
	if (!is_found)
		vm_answer_add_gap(answer);
	return v8_function_name(heap, shared, position, answer);
}

/* Other code does not lead to its function. The sample is then the caller's, as it just was. */
bool v8_code_name_edge(const struct v8_heap *heap, uint64_t pc, struct vm_answer *answer)
{
	struct code code;

	if (!find_code(heap, pc, &code))
		return false;

	uint64_t shared = code.tier == TIER_OPTIMISED ? outermost_function(heap, &code) : 0;

	return !shared || v8_function_name(heap, shared, V8_NO_POSITION, answer);
}
