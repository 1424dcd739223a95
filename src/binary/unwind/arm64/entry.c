#include "binary/unwind/arm64/a64.h"
#include "binary/unwind/machine.h"

/* No function can start by clearing the frame pointer and the link register. */
size_t machine_entry_stub_size(struct reader code)
{
	uint32_t first = reader_u32(&code);

	if ((first & 0xfffff01f) == A64_NOP) /* or any other hint */
		first = reader_u32(&code);
	if (first != 0xd280001d || reader_u32(&code) != 0xd280001e)
		return 0;

	while (reader_left(&code)) {
		uint32_t instruction = reader_u32(&code);

		if (code_ends_block(instruction))
			return code.position;
	}
	return 0;
}
