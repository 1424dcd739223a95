/* What x86-64 instructions do to a frame. */
#include "binary/unwind/machine.h"
#include "binary/unwind/x86_64/x86.h"

/* Follows a register that the caller relies on. The top of the stack is at CFA + `top`. */
static bool track(const struct x86_instruction *instruction, uint8_t reg, int32_t top, __u8 *from,
		  __s32 *offset)
{
	if (instruction->reg != reg)
		return true;

	if (instruction->action == X86_PUSH && *from == reg) {
		*from = FROM_MEMORY | R_CFA;
		*offset = top - 8;
	} else if (instruction->action == X86_POP && *offset == top) {
		*from = reg;
		*offset = 0;
	} else if (*from == reg) {
		return false; /* overwritten without a copy: this is no function */
	}
	return true;
}

struct flow machine_follow(struct reader code, struct rule *rule)
{
	struct x86_instruction instruction = x86_decode(&code);
	struct flow flow = { FLOW_ON, instruction.length, instruction.operand };
	int64_t size = rule->cfa_offset;

	if (!track(&instruction, R_FP, -rule->cfa_offset, &rule->fp_from, &rule->fp_offset) ||
	    !track(&instruction, R_BX, -rule->cfa_offset, &rule->bx_from, &rule->bx_offset))
		return (struct flow){ FLOW_UNKNOWN };

	switch (instruction.action) {
	case X86_PLAIN:
		break;
	case X86_PUSH:
	case X86_PUSH_MEMORY:
		size += 8;
		break;
	case X86_POP:
		size -= 8;
		break;
	case X86_ADD_TO_SP:
		size -= instruction.operand;
		break;
	case X86_CALL:
		flow.kind = instruction.operand ? FLOW_CALL : FLOW_ON;
		break;
	case X86_BRANCH:
		flow.kind = FLOW_BRANCH;
		break;
	case X86_JUMP:
		flow.kind = FLOW_JUMP;
		break;
	case X86_LEAVE:
		flow.kind = FLOW_LEAVE;
		break;
	default:
		flow.kind = FLOW_UNKNOWN;
	}
	rule->cfa_offset = (int32_t)size;
	return size >= 8 && size <= MAX_TRACED_FRAME ? flow : (struct flow){ FLOW_UNKNOWN };
}

static bool starts_with(struct reader code, const char *bytes)
{
	const void *start = reader_take(&code, strlen(bytes));

	return start && memcmp(start, bytes, strlen(bytes)) == 0;
}

/* No function can start by clearing rbp, or by calling on a misaligned stack. */
size_t machine_entry_stub_size(struct reader code)
{
	if (starts_with(code, "\xf3\x0f\x1e\xfa")) /* endbr64 */
		reader_take(&code, 4);

	/* glibc's loader: mov %rsp, %rdi; call. It goes on, and ends by jumping to the program. */
	bool goes_on = starts_with(code, "\x48\x89\xe7\xe8");
	if (!goes_on && !starts_with(code, "\x31\xed") && !starts_with(code, "\x48\x31\xed"))
		return 0;

	for (;;) {
		enum x86_action action = x86_decode(&code).action;

		if (action == X86_UNKNOWN || action == X86_BRANCH)
			return 0;
		if (action == X86_JUMP || action == X86_LEAVE || (action == X86_CALL && !goes_on))
			return code.position;
	}
}
