#include <fcntl.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "worker/role.h"

#define ENTRY(name) &name##_command,
static const struct command *const commands[] = { COMMANDS(ENTRY) NULL };

static void print_line(enum log_level level, const char *line)
{
	/* A line of progress may be on the terminal. */
	fprintf(stderr, "%spilotlight: %s%s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
		level == LEVEL_WARNING ? "warning: " : "", line);
}

const char *option_verbose(UNUSED const char *text, UNUSED void *field)
{
	log_configure(print_line, LEVEL_DEBUG);
	return NULL;
}

static void print_usage(FILE *out)
{
	fputs("Usage: pilotlight COMMAND [OPTION]...\n"
	      "An always-on CPU profiler that needs no frame pointers.\n\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fputs("\n'pilotlight COMMAND --help' lists a command's options.\n", out);
}

/* If one of the three is closed, the next file to be opened would receive our messages. */
static void reserve_standard_descriptors(void)
{
	CLEANUP(closep) int fd = -1;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
}

int main(int argc, char **argv)
{
	if (argc == 3 && text_equal(argv[1], HELPER_ARGUMENT))
		return helper_main(argv[2]);

	reserve_standard_descriptors();
	log_configure(print_line, LEVEL_INFO);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
	    text_equal(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (text_equal(argv[1], "--version")) {
		puts("pilotlight " VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct command *const *command = commands; *command; command++)
		if (text_equal(argv[1], (*command)->name))
			return (*command)->run(argc - 1, argv + 1);
	return log_error(EXIT_USAGE, "unknown command '%s' (see 'pilotlight --help')", argv[1]);
}
