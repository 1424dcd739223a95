/*
 * Drives src/binary/symbol from the command line, for tests that compare it with other symbolizers.
 *
 *	symbolize short|full|none elf FILE [DEBUG-FILE...]
 *	symbolize short|full|none jit|kallsyms FILE
 *
 * Reads hexadecimal addresses, one a line. For each it prints `NAME<tab>FILE<tab>LINE` for every
 * function, innermost first, and then an empty line.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/symbol/symbols.h"

static void check(int result, const char *what)
{
	if (result < 0) {
		fprintf(stderr, "%s: %s\n", what, strerror(-result));
		exit(1);
	}
}

static int open_file(const char *path)
{
	int fd = open(path, O_RDONLY);

	check(fd < 0 ? last_error() : 0, path);
	return fd;
}

static struct symbols *load(const char *kind, const char *path, struct layout *layout)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(closep) int fd = open_file(path);
	struct symbols *symbols;

	if (text_equal(kind, "kallsyms")) {
		check(symbols_from_kallsyms(fd, &symbols), path);
	} else if (text_equal(kind, "jit")) {
		check(symbols_for_jit(&symbols), path);
		for (int more = 1; more; check(more, path))
			more = symbols_follow_jit(symbols, fd);
	} else {
		check(binary_open(fd, &binary), path);
		check(symbols_from_elf(fd, &symbols), path);
		*layout = binary->layout;
	}
	return symbols;
}

static void print_answer(const struct symbol_answer *answer)
{
	for (size_t i = 0; i < answer->count; i++) {
		const struct symbol_line *line = &answer->lines[i];

		printf("%s\t%s\t%" PRIu32 "\n", line->name, line->file ? line->file : "",
		       line->line);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	check(argc < 4 ? -EINVAL : 0, "usage: symbolize STYLE KIND FILE...");

	struct layout layout = { 0 };
	CLEANUP(symbols_freep) struct symbols *symbols = load(argv[2], argv[3], &layout);

	if (!text_equal(argv[1], "short"))
		symbols_set_demangling(symbols,
				       text_equal(argv[1], "full") ? DEMANGLE_FULL : DEMANGLE_NONE);
	for (int i = 4; i < argc; i++) {
		CLEANUP(closep) int fd = open_file(argv[i]);

		check(symbols_supply(symbols, fd), argv[i]);
	}
	for (char text[64]; fgets(text, sizeof(text), stdin);) {
		uint64_t address = strtoull(text, NULL, 16);
		const struct code_segment *segment = layout_at_address(&layout, address);
		struct symbol_answer answer;

		symbols_find(symbols,
			     segment ? address - segment->address + segment->offset : address,
			     &answer);
		print_answer(&answer);
	}
	fprintf(stderr, "%zu bytes held\n", symbols_footprint(symbols));
	return 0;
}
