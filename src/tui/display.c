#include "tui/display.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "format/phrase.h"
#include "format/table.h"
#include "profile/merge.h"

#define HISTORY (10 * SECOND)
#define MAX_WINDOWS 128

int display_open(struct display *display, sd_event *loop, void (*quit)(void *context),
		 void *context)
{
	display->keeps_history = true;
	return browser_open(loop, &(struct view){ .rows = display->owners, .utc = display->utc },
			    display->time, quit, context, &display->browser);
}

void display_close(struct display *display)
{
	browser_free(TAKE(display->browser));
}

void display_release(struct display *display)
{
	display_close(display);
	for (size_t i = 0; i < display->history.count; i++)
		profile_free(display->history.items[i]);
	free(display->history.items);
}

/* Windows are never quite of one length, so the middle of each decides. */
static void forget_before(struct display *display, uint64_t time)
{
	struct profile **windows = display->history.items;
	size_t *count = &display->history.count;

	while (*count == MAX_WINDOWS ||
	       (*count && windows[0]->wall_start + windows[0]->duration / 2 <= time)) {
		profile_free(windows[0]);
		memmove(windows, windows + 1, --*count * sizeof(struct profile *));
	}
}

static int remember(struct display *display, const struct profile *window)
{
	CLEANUP(profile_freep) struct profile *copy = NULL;
	uint64_t end = window->wall_start + window->duration;
	int r = profile_merge(
		&copy, window,
		&(struct merge_options){ display->filter, .reshaping.frames = FRAMES_USUAL });

	forget_before(display, display->keeps_history ? end - MIN(end, HISTORY) : NEVER);
	if (r == 0)
		r = array_push(&display->history, copy);
	if (r == 0)
		copy = NULL;
	return r;
}

static int print_tables(const struct display *display, const struct profile *profile)
{
	const struct view views[] = {
		{ .rows.by = BY_FUNCTION, .limit = 20 },
		{ .rows = display->owners, .limit = 10 },
		{ .rows.by = BY_MODULE, .limit = 10 },
	};
	CLEANUP(freep) char *summary = view_summary(&(struct view){ profile, .utc = display->utc });
	int r = summary ? 0 : -ENOMEM;

	if (summary)
		printf("%s\n\n", summary);
	for (size_t i = 0; r == 0 && profile_sample_count(profile) && i < ARRAY_SIZE(views); i++) {
		struct view view = views[i];

		view.profile = profile;
		r = table_write_rows(&view, stdout);
		putchar('\n');
	}
	return fflush(stdout) == 0 ? r : last_error();
}

static int show_history(struct display *display, const char *state)
{
	CLEANUP(profile_freep) struct profile *sum = NULL;
	struct phrase with_losses = phrase_format("%s, %" PRIu64 " lost", state, display->lost);
	int r = 0;

	for (size_t i = 0; r == 0 && i < display->history.count; i++)
		r = profile_merge(&sum, display->history.items[i], &(struct merge_options){ 0 });
	if (r < 0 || !sum)
		return r;
	if (!display->browser)
		return profile_keep_time(sum, display->time) ?: print_tables(display, sum);
	browser_show(display->browser, TAKE(sum));
	browser_set_state(display->browser, display->lost ? with_losses.text : state);
	return 0;
}

int display_add(struct display *display, const struct profile *window, const char *state)
{
	int r = remember(display, window) ?: show_history(display, state);

	return r < 0 && r != -EPIPE ? log_error(r, "cannot show the profile: %m") : r;
}
