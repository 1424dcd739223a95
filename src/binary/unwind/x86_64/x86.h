/*
 * Decodes the few dozen x86-64 instructions that linkers and start-up files are made of, as far as
 * they matter to the stack. Everything else is X86_UNKNOWN.
 */
#pragma once

#include "base/reader.h"
#include "bpf/table.h"

#define X86_MAX_LENGTH 15

enum x86_action {
	X86_UNKNOWN,
	X86_PLAIN, /* may write `reg`, which is not sp */
	X86_PUSH,  /* `reg`, or a constant */
	X86_PUSH_MEMORY,
	X86_POP,       /* into `reg` */
	X86_ADD_TO_SP, /* `operand` */
	X86_SET_SP,    /* in any other way */
	X86_CALL,
	X86_JUMP,   /* to `operand` bytes past the instruction's end */
	X86_BRANCH, /* likewise, or not */
	X86_LEAVE,  /* for a place that the code does not say: ret, or an indirect jump */
	X86_TRAP,
};

struct x86_instruction {
	enum x86_action action;
	uint8_t length;
	uint8_t reg; /* enum reg, or FROM_NOWHERE */
	int32_t operand;
};

/* Steps over one instruction. A direct call has its target in `operand`, any other has 0. */
struct x86_instruction x86_decode(struct reader *code);
