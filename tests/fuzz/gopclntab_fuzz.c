/* Go's function table: its names, lines and inlined calls, and the rows that are made from it. */
#include "binary/unwind/compile.h"
#include "binary/unwind/gopclntab.h"
#include "binary/unwind/table.h"
#include "fuzz.h"

static void look_up(const struct gopclntab *table, uint64_t address)
{
	struct go_line lines[8];
	size_t count = gopclntab_lines(table, address, lines, ARRAY_SIZE(lines));

	REQUIRE(count <= ARRAY_SIZE(lines));
	for (size_t i = 0; i < count; i++) {
		REQUIRE(lines[i].name);
		fuzz_touch(lines[i].name);
		fuzz_touch(lines[i].file);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;
	CLEANUP(buffer_release) struct buffer rows = { 0 };
	struct go_function function;

	if (binary_open(fd, &binary) < 0 || gopclntab_open_with_inlines(binary, &table) < 0)
		return 0;
	for (size_t i = 0; i < gopclntab_count(table); i++) {
		if (!gopclntab_function(table, i, &function))
			continue;
		look_up(table, function.start);
		look_up(table, function.start + (function.end - function.start) / 2);
		look_up(table, function.end - 1);
	}
	if (unwind_compile(binary, &rows, NULL) == 0)
		REQUIRE(table_valid((struct table){ (const void *)rows.data, rows.size }));
	return 0;
}
