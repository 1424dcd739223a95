/*
 * Every linker's PLT is a series of straight runs that push a word or two and jump away, so one
 * pass describes them all. Anything else, such as a retpoline, ends the pass.
 */
#include "binary/unwind/derive/state.h"
#include "binary/unwind/rows.h"
#include "binary/unwind/stubs.h"

/*
 * The header of a lazy PLT for x86-64 is entered with the entry's number on the stack, and starts
 * by pushing a word of the GOT. In mold's, the number comes in a register and is pushed first.
 */
static bool starts_with_header(struct reader code)
{
	return !HAS_LINK_REGISTER && reader_u16(&code) == 0x35ff;
}

static void paint_plt(struct rows *rows, uint64_t address, struct reader code, int32_t depth)
{
	struct frame_state state = { .rule = rule_at_depth(depth) };

	while (reader_left(&code)) {
		struct instruction instruction = instruction_decode(code, address);
		struct rule before = state.rule;

		if (instruction.flow == FLOW_INVALID || instruction.flow == FLOW_CALL ||
		    instruction.flow == FLOW_BRANCH || !state_after(&state, &instruction))
			return;
		if (instruction.flow != FLOW_ON)
			state = (struct frame_state){ .rule = rule_at_depth(0) };
		rows_paint(rows, address, address + instruction.length, &before);
		reader_take(&code, instruction.length);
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

		struct reader stubs = reader_of(code.data, code.size);

		paint_plt(rows, plt.sh_addr, stubs, i == 0 && starts_with_header(stubs) ? 8 : 0);
		rows_lay(rows, ROWS_UNDER);
	}
	return 0;
}
