/*
 * Any ELF file compiles to a table that the daemon accepts, in which each row can be found, and
 * whose unread parts can be patched.
 */
#include "binary/unwind/compile.h"
#include "binary/unwind/table.h"
#include "fuzz.h"
#include "tests/oracle/patched.h"

#define MAX_PATCHES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	if (binary_open(fd, &binary) < 0 || unwind_compile(binary, &bytes, NULL) < 0)
		return 0;

	struct table table = { (const void *)bytes.data, bytes.size };

	CLEANUP(buffer_release) struct buffer patched = { 0 };
	int patches = 0;

	REQUIRE(table_valid(table));
	buffer_append(&patched, bytes.data, bytes.size);
	for (struct table_span span = { 0 }; table_next_span(table, &span);) {
		struct rule first = table_find(table, span.start);
		struct rule last = table_find(table, span.end - 1);

		REQUIRE(memcmp(&first, &span.rule, sizeof(first)) == 0);
		REQUIRE(memcmp(&last, &span.rule, sizeof(last)) == 0);
		if (first.kind == RULE_UNREAD && patches++ < MAX_PATCHES)
			REQUIRE(patched_rule(binary, &patched, span.start).kind != RULE_UNREAD);
	}
	return 0;
}
