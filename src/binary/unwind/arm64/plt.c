/* A PLT is a series of straight runs that jump away, and never touch the link register. */
#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/machine.h"

void machine_paint_plt(struct rows *rows, uint64_t address, struct reader code,
		       UNUSED bool may_be_lazy)
{
	struct rule rule = rule_at_depth(0);

	for (; reader_left(&code); reader_u32(&code), address += A64_LENGTH) {
		struct rule before = rule;
		struct flow flow = machine_follow(code, &rule);

		if (flow.kind == FLOW_LEAVE || flow.kind == FLOW_JUMP)
			rule = rule_at_depth(0);
		else if (flow.kind != FLOW_ON)
			return;
		rows_paint(rows, address, address + A64_LENGTH, &before);
	}
}
