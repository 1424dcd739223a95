#include <string.h>

#include "binary/unwind/instruction.h"
#include "binary/unwind/machine.h"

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
		struct instruction instruction = instruction_decode(code, 0);

		reader_take(&code, instruction.length);
		if (instruction.flow == FLOW_INVALID || instruction.flow == FLOW_BRANCH)
			return 0;
		if (instruction.flow != FLOW_ON && (instruction.flow != FLOW_CALL || !goes_on))
			return code.position;
	}
}
