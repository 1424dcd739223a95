#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "daemon/control.h"
#include "query/sources.h"

static const struct cli_option snapshot_options[] = {
	{ "socket", 0, "PATH", option_string, 0, DEFAULT_CONTROL_SOCKET, "the daemon's socket" },
	{ 0 },
};

static int convert(char *path, struct outputs *outputs)
{
	struct sources sources = { &path, 1, { 0, NEVER }, &(struct filter){ 0 } };
	CLEANUP(profile_freep) struct profile *profile = NULL;
	int r = sources_load(&sources, &profile, &outputs->is_private);

	return r < 0 ? r : outputs_write(outputs, profile, (struct time_choice){ TIME_CPU });
}

/* A profile on standard output leaves no room for paths. */
static void print_paths(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->paths.count; i++)
		if (text_equal(outputs->paths.items[i], "-"))
			return;
	for (size_t i = 0; i < outputs->paths.count; i++)
		puts(outputs->paths.items[i]);
}

static int run(int argc, char **argv)
{
	CLEANUP(outputs_release) struct outputs outputs = { 0 };
	const char *socket = NULL;
	const struct option_group groups[] = { { "Options", snapshot_options, (void *)&socket },
					       { NULL, output_options, &outputs },
					       { 0 } };
	struct operands operands;
	char path[PATH_MAX];
	int status = options_parse(&snapshot_command, groups, argc, argv, &operands);

	if (status < 0 && (operands.count || operands.command))
		status = usage_error(&snapshot_command,
				     "snapshot takes no operands; a file goes after -o");
	if (status < 0)
		status = outputs_check(&snapshot_command, &outputs);
	if (status >= 0)
		return status;
	if (control_ask_snapshot(socket, path) < 0)
		return EXIT_FAILURE;
	if (!outputs.paths.count)
		puts(path);
	else if (convert(path, &outputs) < 0)
		return EXIT_FAILURE;
	print_paths(&outputs);
	return EXIT_SUCCESS;
}

const struct command snapshot_command = {
	"snapshot",
	NULL,
	"Have the daemon write its last minute now, and print the file's path",
	run,
};
