/*
 * Every linker's PLT is a series of straight runs that push a word or two and jump away, so one
 * pass that counts pushes describes them all. Anything else, such as a retpoline, ends the pass.
 */
#include "unwind/stubs.h"
#include "unwind/x86.h"

static void paint_plt(struct rows *rows, uint64_t address, struct reader code, bool may_be_lazy)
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

int stubs_lay_plts(const struct binary *binary, struct rows *rows)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CLEANUP(buffer_release) struct buffer code = { 0 };
		GElf_Shdr plt;

		if (!binary_section(binary, names[i], &plt) ||
		    (rows_cover(rows, plt.sh_addr) &&
		     rows_cover(rows, plt.sh_addr + plt.sh_size - 1)))
			continue;
		if (binary_read_at(binary, plt.sh_addr, plt.sh_size, &code) == -ENOMEM)
			return -ENOMEM;
		paint_plt(rows, plt.sh_addr, reader_of(code.data, code.size), i == 0);
		rows_lay(rows, ROWS_UNDER);
	}
	return 0;
}
