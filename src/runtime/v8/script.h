/* Lines of scripts. V8 seldom has a table of them, so they are counted in the source. */
#pragma once

#include "runtime/v8/heap.h"

/* What has been counted in one process. */
struct v8_scripts *v8_scripts_new(void);
void v8_scripts_free(void *state);

/* Of the character at a position, from 1; or 0. */
uint32_t v8_script_line(const struct v8_heap *heap, uint64_t script, uint32_t position);
/* Its path or URL, or "". */
bool v8_script_name(const struct v8_heap *heap, uint64_t script, char *text, size_t size);
