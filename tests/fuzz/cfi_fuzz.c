/* Any ELF file compiles to a table that the daemon accepts, and in which each row can be found. */
#include "binary/unwind/compile.h"
#include "binary/unwind/table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	if (binary_open(fd, &binary) < 0 || unwind_compile(binary, &bytes) < 0)
		return 0;

	struct table table = { (const void *)bytes.data, bytes.size };

	REQUIRE(table_valid(table));
	for (struct table_span span = { 0 }; table_next_span(table, &span);) {
		struct rule first = table_find(table, span.start);
		struct rule last = table_find(table, span.end - 1);

		REQUIRE(memcmp(&first, &span.rule, sizeof(first)) == 0);
		REQUIRE(memcmp(&last, &span.rule, sizeof(last)) == 0);
	}
	return 0;
}
