/*
 * The objects of a V8 that is running. Any of them may have been moved or freed, so each is checked
 * for its type before it is believed. An object is given by its tagged pointer.
 */
#pragma once

#include "runtime/v8/layout.h"
#include "runtime/vm/memory.h"

struct v8_heap {
	struct vm_memory *memory;
	const struct v8_layout *layout;
	struct v8_scripts *scripts; /* see script.h */
};

#define V8_FIRST_OTHER_TYPE 128 /* after those of strings */
#define V8_NO_TYPE UINT16_MAX

/* This alone reads what may be no object, and does not fail the memory. */
uint16_t v8_type(const struct v8_heap *heap, uint64_t object);

static inline bool v8_is(const struct v8_heap *heap, uint64_t object, enum v8_constant type)
{
	return v8_type(heap, object) == heap->layout->constants[type];
}

static inline uint64_t v8_word(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return memory_u64(heap->memory, object - V8_TAG + offset);
}

/* As it is now, and not as an earlier read of its neighbours found it. */
static inline uint64_t v8_fresh_word(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	memory_refresh(heap->memory, object - V8_TAG + offset, sizeof(uint64_t));
	return v8_word(heap, object, offset);
}

static inline uint32_t v8_u32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return memory_u32(heap->memory, object - V8_TAG + offset);
}

/* A small integer has the upper half of its word. */
static inline int32_t v8_integer(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return (int32_t)v8_u32(heap, object, offset + 4);
}

/* 0 for what is no array. */
uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array);
/* Of an array of words, whether it holds them strongly or weakly; 0 beyond its end. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index);
/* Copies an array of bytes into an empty buffer. Anything else gives none. */
struct reader v8_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *room);

/* In UTF-16 units; 0 for what is no string. */
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
/* Copies units that the string must have. */
bool v8_string_copy(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *to);
/* As UTF-8, cut to fit; "" for any other value. Fails for an object that is being moved. */
bool v8_string_text(const struct v8_heap *heap, uint64_t string, char *text, size_t size);
