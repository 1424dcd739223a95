#include "cli/listing.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"

static int style_of(const struct outputs *outputs)
{
	static const char *const names[] = {
		[GRID_TEXT] = "text", [GRID_CSV] = "csv", [GRID_JSON] = "json"
	};

	for (size_t i = 0; outputs->paths.count == 1 && i < ARRAY_SIZE(names); i++)
		if (text_equal(outputs_format(outputs, outputs->paths.items[0])->name, names[i]))
			return (int)i;
	return -EINVAL;
}

static bool is_private(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IROTH);
}

static int open_and_list(struct listing *listing, const char *from, int (*list)(struct listing *))
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	const char *to = listing->query->outputs.paths.items[0];
	int r = input_open(&listing->input, from);

	if (r == 0)
		r = output_open(&draft, to, is_private(from));
	if (r < 0)
		return r;
	listing->out = draft.stream;
	r = list(listing);
	return r < 0 ? r : output_commit(&draft, to);
}

int listing_run(const struct query *query, const struct operands *inputs, const char *option,
		int (*list)(struct listing *listing))
{
	int style = style_of(&query->outputs);
	struct listing listing = {
		.query = query,
		.input = { .from = query->range.from,
			   .to = query->range.to,
			   .recording = &query->recording },
		.style = style,
	};

	if (inputs->count != 1)
		return usage_error(&report_command, "%s needs one input, in perf.data form",
				   option);
	if (style < 0)
		return usage_error(&report_command, "%s writes one output: text, csv or json",
				   option);

	int r = open_and_list(&listing, inputs->words[0], list);

	input_close(&listing.input);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

struct phrase listing_time(const struct listing *listing, uint64_t wall)
{
	bool in_text = listing->style == GRID_TEXT;
	struct phrase time =
		in_text ? phrase_time(wall, listing->query->utc, false) : phrase_timestamp(wall);

	return phrase_format("%.19s.%06" PRIu64 "%s", time.text, wall % SECOND / MICROSECOND,
			     in_text ? "" : "Z");
}
