#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "host/helper/role.h"

#define ENTRY(name) &name##_command,
static const struct command *const commands[] = { COMMANDS(ENTRY) NULL };

static void print_line(enum log_level level, const char *line)
{
	/* A line of progress may be on the terminal. */
	fprintf(stderr, "%spilotlight: %s%s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
		level == LEVEL_WARNING ? "warning: " : "", line);
}

/* The journal has the program's name already, and takes a priority. */
static void print_journal_line(enum log_level level, const char *line)
{
	static const char *const priorities[] = { SD_ERR, SD_WARNING, SD_INFO, SD_DEBUG };

	fprintf(stderr, "%s%s\n", priorities[level], line);
}

/* The variable is inherited, so it counts only if it names our own stream. */
static bool writes_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char own[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return text_equal(stream, own);
}

void log_to_standard_error(bool verbose)
{
	log_configure(writes_to_journal() ? print_journal_line : print_line,
		      verbose ? LEVEL_DEBUG : LEVEL_INFO);
}

const char *option_verbose(UNUSED const char *text, UNUSED void *field)
{
	log_to_standard_error(true);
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
	log_to_standard_error(false);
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
