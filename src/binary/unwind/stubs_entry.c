#include "binary/unwind/machine.h"
#include "binary/unwind/stubs.h"

#define MAX_ENTRY_STUB 128

void stubs_lay_entry(const struct binary *binary, struct rows *rows)
{
	uint64_t entry = binary->header.e_entry;
	uint8_t bytes[MAX_ENTRY_STUB];
	size_t size = MIN(sizeof(bytes), binary_bytes_at(binary, entry));

	/* With a link register, glibc's CFI lets the stub's landing pad pass for a function. */
	if ((rows_cover(rows, entry) && !HAS_LINK_REGISTER) ||
	    binary_copy_at(binary, entry, size, bytes) < 0)
		return;
	rows_paint(rows, entry, entry + machine_entry_stub_size(reader_of(bytes, size)),
		   &(struct rule){ .kind = RULE_OUTERMOST });
	rows_lay(rows, HAS_LINK_REGISTER ? ROWS_OVER : ROWS_UNDER);
}
