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
#include "binary/symbol/unnamed.h"
#include "runtime/table.h"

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

static enum runtime_id runtime_called(const char *kind)
{
	if (text_equal(kind, "elf"))
		return RUNTIME_NATIVE;
	return text_equal(kind, "jit") ? RUNTIME_PERF_MAP : RUNTIME_KERNEL;
}

static enum demangle_style style_called(const char *word)
{
	if (text_equal(word, "short"))
		return DEMANGLE_SHORT;
	return text_equal(word, "full") ? DEMANGLE_FULL : DEMANGLE_NONE;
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

	const struct runtime *runtime = runtime_table[runtime_called(argv[2])];
	struct layout layout = { 0 };
	void *state = NULL;

	for (int i = 3; i < argc; i++) {
		CLEANUP(closep) int fd = open_file(argv[i]);
		struct name_input input = { fd, i > 3, .style = style_called(argv[1]) };

		check(runtime->read(&state, &input), argv[i]);
	}
	if (runtime->outline)
		layout = *runtime->outline(state).layout;
	for (char text[64]; fgets(text, sizeof(text), stdin);) {
		uint64_t address = strtoull(text, NULL, 16);
		const struct code_segment *segment = layout_at_address(&layout, address);
		struct symbol_answer answer;

		runtime->find(state,
			      segment ? address - segment->address + segment->offset : address,
			      &answer);
		if (answer_is_stand_in(&answer))
			answer.count = 0;
		print_answer(&answer);
	}
	fprintf(stderr, "%zu bytes held\n", runtime->footprint(state));
	runtime->free(state);
	return 0;
}
