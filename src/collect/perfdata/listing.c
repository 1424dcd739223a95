#include "collect/perfdata/listing.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "format/output.h"

static bool is_private(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IROTH);
}

int listing_run(struct perf_listing *listing, int (*list)(struct perf_listing *listing),
		const char *from, const char *to)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	int r = input_open(&listing->input, from);

	if (r == 0)
		r = output_open(&draft, to, is_private(from));
	listing->out = draft.stream;
	if (r == 0)
		r = list(listing);
	input_close(&listing->input);
	return r < 0 ? r : output_commit(&draft, to);
}

struct phrase listing_time(const struct perf_listing *listing, uint64_t wall)
{
	bool in_text = listing->style == GRID_TEXT;
	struct phrase time =
		in_text ? phrase_time(wall, listing->utc, false) : phrase_timestamp(wall);

	return phrase_format("%.19s.%06" PRIu64 "%s", time.text, wall % SECOND / MICROSECOND,
			     in_text ? "" : "Z");
}
