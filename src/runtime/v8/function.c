#include "runtime/v8/function.h"

#include "base/text.h"
#include "runtime/v8/script.h"

#define DEBUG_INFO_SCRIPT 24

/* A ScopeInfo is three words, and then those that its flags call for. */
#define SCOPE_FLAGS 8
#define SCOPE_LOCALS 24
#define SCOPE_REST 32
#define MAX_LISTED_LOCALS 75 /* from here on, their names are in a hash table */
#define SCOPE_KIND 0xf
#define MODULE_SCOPE 5 /* where the position comes first */
#define HAS_CLASS_VARIABLE (1 << 10)
#define HAS_NAME (3 << 12)
#define HAS_INFERRED_NAME (1 << 14)

struct scope {
	uint64_t name;
	uint64_t inferred_name; /* from what it was assigned to */
	int32_t start;
};

static struct scope read_scope(const struct v8_heap *heap, uint64_t object)
{
	bool position_first = heap->layout->release.scope_begins_with_position;
	uint32_t flags = v8_u32(heap, object, SCOPE_FLAGS + (position_first ? 0 : 4));
	uint64_t locals = (uint32_t)v8_integer(heap, object, SCOPE_LOCALS), at = SCOPE_REST;
	struct scope scope = { 0 };

	if (position_first)
		at += (flags & SCOPE_KIND) == MODULE_SCOPE ? 24 : 16;
	at += 8 * (locals + (locals < MAX_LISTED_LOCALS ? locals : 1));
	at += flags & HAS_CLASS_VARIABLE ? 8 : 0;
	if (flags & HAS_NAME) {
		scope.name = v8_word(heap, object, at);
		at += 16;
	}
	if (flags & HAS_INFERRED_NAME) {
		scope.inferred_name = v8_word(heap, object, at);
		at += 8;
	}
	scope.start = v8_integer(heap, object, position_first ? SCOPE_REST : at);
	return scope;
}

bool v8_function_is(const struct v8_heap *heap, uint64_t shared, uint32_t fingerprint)
{
	const struct v8_release *release = &heap->layout->release;
	uint64_t at = release->shared_script;

	if (!v8_is(heap, shared, V8_SHARED_TYPE))
		return false;

	uint32_t id = release->has_unique_id
			      ? v8_u32(heap, shared, at + 24)
			      : (uint32_t)v8_integer(heap, v8_word(heap, shared, at), V8_SCRIPT_ID);

	return v8_fingerprint(v8_word(heap, shared, at + 8), v8_word(heap, shared, at + 16), id) ==
	       fingerprint;
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_word(heap, shared, V8_SHARED_DATA);

	if (v8_is(heap, data, V8_CODE_TYPE))
		data = v8_word(heap, data, heap->layout->release.code_data);
	return v8_is(heap, data, V8_BYTECODE_TYPE) ? data : 0;
}

/* 0 in a builtin. */
static uint64_t script_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_word(heap, shared, heap->layout->release.shared_script);

	if (v8_is(heap, script, V8_DEBUG_INFO_TYPE))
		script = v8_word(heap, script, DEBUG_INFO_SCRIPT);
	return v8_is(heap, script, V8_SCRIPT_TYPE) ? script : 0;
}

/* A builtin has only a name, in place of its scope. */
static struct scope scope_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t object = v8_fresh_word(heap, shared, heap->layout->release.shared_script - 16);

	memory_refresh(heap->memory, object - V8_TAG, MEMORY_BLOCK);
	return v8_is(heap, object, V8_SCOPE_TYPE) ? read_scope(heap, object)
						  : (struct scope){ object, 0, V8_NO_POSITION };
}

/* The collector may have run meanwhile, and put another string where the name was. */
static bool still_has(const struct v8_heap *heap, uint64_t shared, struct scope scope,
		      uint64_t script)
{
	memory_refresh(heap->memory, shared - V8_TAG, sizeof(uint64_t[V8_SHARED_WORDS]));

	struct scope again = scope_of(heap, shared);

	return v8_is(heap, shared, V8_SHARED_TYPE) && script_of(heap, shared) == script &&
	       again.name == scope.name && again.inferred_name == scope.inferred_name;
}

bool v8_function_name(const struct v8_heap *heap, uint64_t shared, int32_t position,
		      struct vm_answer *answer)
{
	char name[MAX_VM_TEXT], file[MAX_VM_TEXT] = "";

	if (!v8_is(heap, shared, V8_SHARED_TYPE))
		return false;

	uint64_t script = script_of(heap, shared);
	struct scope scope = scope_of(heap, shared);

	if (!v8_string_text(heap, scope.name, name, sizeof(name)) ||
	    (!*name && !v8_string_text(heap, scope.inferred_name, name, sizeof(name))) ||
	    (script && !v8_script_name(heap, script, file, sizeof(file))) ||
	    !still_has(heap, shared, scope, script))
		return false;

	/* Only a builtin has no script: this one's was being moved. */
	if (!script && scope.start != V8_NO_POSITION)
		return false;

	uint32_t first = script ? v8_script_line(heap, script, scope.start) : 0;
	uint32_t line = script && position >= 0 ? v8_script_line(heap, script, position) : first;

	/* A builtin that has no name is part of how promises work, and V8's own traces omit it. */
	if (!*name && !script)
		return true;
	/* Most callbacks have none, and would all be one row. */
	if (!*name)
		snprintf(name, sizeof(name), "(anonymous %.200s:%u)",
			 *file ? path_name(file) : "eval", first);
	vm_answer_add(answer, name, *file ? file : NULL, line, first);
	return true;
}
