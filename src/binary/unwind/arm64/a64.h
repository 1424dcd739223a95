/* The A64 instructions that more than one source of rows looks for. */
#pragma once

#include "base/macros.h"

#define A64_LENGTH 4
#define A64_NOP 0xd503201f

static inline uint32_t a64_field(uint32_t instruction, unsigned lowest, unsigned width)
{
	return instruction >> lowest & ((1U << width) - 1);
}

static inline int32_t a64_signed_field(uint32_t instruction, unsigned lowest, unsigned width)
{
	return (int32_t)(instruction << (32 - lowest - width)) >> (32 - width);
}

/* bl or blr */
static inline bool a64_is_call(uint32_t instruction)
{
	return instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000;
}
