/* Every source of names in an ELF file, which is also offered as its own debug file. */
#include "binary/symbol/functions.h"
#include "binary/symbol/symbols.h"
#include "fuzz.h"

#define PLACES 48 /* in each segment of code */

static void look_up(struct symbols *symbols, const struct layout *layout)
{
	struct symbol_answer answer;

	for (size_t i = 0; i < (size_t)layout->segment_count * PLACES; i++) {
		const struct code_segment *segment = &layout->segments[i / PLACES];

		symbols_find_any(symbols, segment->offset + segment->size * (i % PLACES) / PLACES,
				 &answer);
		REQUIRE(answer.count <= SYMBOLS_MAX_INLINED);
		for (size_t j = 0; j < answer.count; j++) {
			REQUIRE(answer.lines[j].name);
			fuzz_touch(answer.lines[j].name);
			fuzz_touch(answer.lines[j].system_name);
			fuzz_touch(answer.lines[j].file);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(symbols_freep) struct symbols *symbols = NULL;
	CLEANUP(buffer_release) struct buffer functions = { 0 };

	if (binary_open(fd, &binary) < 0 || symbols_from_elf(fd, &symbols) < 0)
		return 0;
	look_up(symbols, &binary->layout);
	if (symbols_wanted(symbols) && symbols_supply(symbols, fd) == 0)
		look_up(symbols, &binary->layout);
	functions_list(binary, "*a*", &functions);
	return 0;
}
