/* pilotlight inspect: what the profiler would make of one file. */
#include <fcntl.h>

#include "base/log.h"
#include "cli/commands.h"
#include "host/helper/confine.h"
#include "host/image/inspection.h"

struct settings {
	bool rows;
};

static const struct cli_option inspect_options[] = {
	{ .name = "rows",
	  .parse = option_flag,
	  .offset = offsetof(struct settings, rows),
	  .help = "list the rows of the unwind table instead" },
	{ 0 },
};

static int inspect(const char *path, bool lists_rows)
{
	/* Without O_NONBLOCK, a FIFO would keep us waiting for a writer. */
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return log_error(last_error(), "cannot open %s: %m", path);

	int r = confine();
	if (r < 0)
		return r;

	r = inspection_print(path, fd, lists_rows);
	if (r < 0)
		return r;
	if (fflush(stdout) != 0 || ferror(stdout))
		return log_error(last_error(), "cannot write to standard output: %m");
	return 0;
}

static int run(int argc, char **argv)
{
	struct settings settings = { 0 };
	const struct option_group groups[] = { { "Options", inspect_options, &settings }, { 0 } };
	struct operands operands;

	int status = options_parse(&inspect_command, groups, argc, argv, &operands);
	if (status >= 0)
		return status;

	/* A name that starts with a dash comes after "--". */
	char **files = operands.command && operands.count == 0 ? operands.command : operands.words;
	if (!files[0] || files[1] || (operands.command && files != operands.command))
		return usage_error(&inspect_command, "give exactly one FILE");
	return inspect(files[0], settings.rows) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command inspect_command = {
	.name = "inspect",
	.operands = "FILE",
	.summary = "Show a binary's identity, sources of names and unwind coverage",
	.run = run,
};
