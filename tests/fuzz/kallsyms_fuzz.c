/* Any text gives ranges that are in order and disjoint, and that can each be found. */
#include "fuzz.h"
#include "runtime/kernel/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);
	struct kallsyms kallsyms;

	REQUIRE(kallsyms_read(fd, size % 2, &kallsyms) == 0);
	for (size_t i = 0; i < kallsyms.symtab.ranges.count; i++) {
		const struct symtab_range *range = &kallsyms.symtab.ranges.items[i];

		REQUIRE(symtab_find(&kallsyms.symtab, range->start) == range);
		REQUIRE(symtab_find(&kallsyms.symtab, range->start + range->size - 1) == range);
		fuzz_touch(symtab_name(&kallsyms.symtab, range));
		(void)kallsyms_disguise(&kallsyms, range->start);
	}
	symtab_release(&kallsyms.symtab);
	return 0;
}
