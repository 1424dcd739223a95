/* Names a place in compiled code, with the functions that are inlined there. */
#pragma once

#include "runtime/v8/function.h"

/* Of a frame, in which the step found this function. */
bool v8_code_name(const struct v8_heap *heap, uint64_t pc, uint64_t shared, uint32_t fingerprint,
		  struct vm_answer *answer);
/* Of code that had no frame. */
bool v8_code_name_edge(const struct v8_heap *heap, uint64_t pc, struct vm_answer *answer);
