/*
 * Every linker's PLT is a series of straight runs that push a word or two and jump away, so one
 * pass that counts pushes describes them all. Anything else, such as a retpoline, ends the pass.
 */
#include "binary/unwind/machine.h"
#include "binary/unwind/x86_64/x86.h"

void machine_paint_plt(struct rows *rows, uint64_t address, struct reader code, bool may_be_lazy)
{
	/*
	 * The header of a lazy PLT is entered with the entry's number on the stack, and starts by
	 * pushing a word of the GOT. In mold's, the number comes in a register and is pushed first.
	 */
	struct reader first = code;
	int32_t depth = may_be_lazy && x86_decode(&first).action == X86_PUSH_MEMORY ? 8 : 0;

	while (reader_left(&code) && depth <= 16) {
		struct x86_instruction instruction = x86_decode(&code);
		struct rule rule = rule_at_depth(depth);

		switch (instruction.action) {
		case X86_PUSH:
		case X86_PUSH_MEMORY:
			depth += 8;
			break;
		case X86_JUMP:
		case X86_LEAVE:
		case X86_TRAP:
			depth = 0;
			break;
		case X86_PLAIN:
			if (instruction.reg == R_FP || instruction.reg == R_BX)
				return;
			break;
		default:
			return;
		}
		rows_paint(rows, address, address + instruction.length, &rule);
		address += instruction.length;
	}
}
