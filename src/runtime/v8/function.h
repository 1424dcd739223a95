/* Names a function by its SharedFunctionInfo, which all of its closures and tiers have in common.
 */
#pragma once

#include "runtime/v8/heap.h"
#include "runtime/vm/vm.h"

#define V8_NO_POSITION (-1)

/* Whether an object is still the function that the step saw. */
bool v8_function_is(const struct v8_heap *heap, uint64_t shared, uint32_t fingerprint);
/* Its bytecode, or 0. */
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared);
/* `position` is in its script. Without one, the line is its first. */
bool v8_function_name(const struct v8_heap *heap, uint64_t shared, int32_t position,
		      struct vm_answer *answer);
