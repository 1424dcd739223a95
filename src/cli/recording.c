#include "cli/recording.h"

#include <sys/stat.h>

static const char *option_folder(const char *text, void *field)
{
	struct stat status;

	*(const char **)field = text;
	return stat(text, &status) == 0 && S_ISDIR(status.st_mode) ? NULL : "a folder";
}

const struct cli_option recording_options[] = {
	{ "event", 0, "NAME", option_string, offsetof(struct recording_choices, event), NULL,
	  "the samples of this event, if there are several; else the first" },
	{ "root", 0, "DIR", option_folder, offsetof(struct recording_choices, root), NULL,
	  "the recorded host's files are under DIR" },
	{ 0 },
};
