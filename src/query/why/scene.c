#include "query/why/scene.h"

#include "profile/waits.h"

/* More would take longer, and tell no more. */
#define MAX_WINDOWS 8
#define ENOUGH_SECONDS 600.0
#define QUIET_NEIGHBOURS 64

DEFINE_CLEANUP(struct scene *, scene_free)

struct reading {
	struct scene *scene;
	enum side side;
};

static int add_window(void *context, UNUSED const struct window *window,
		      const struct profile *profile)
{
	struct reading *reading = context;
	struct scene *scene = reading->scene;
	struct merge_options options = { scene->history->options->filter, true, reading->side };
	CLEANUP(profile_freep) struct profile *waits = NULL;
	struct merge_options as_shown = options; /* waits stay as their tracks saw them */

	as_shown.reshaping.frames = FRAMES_USUAL;

	int error = profile_merge(&scene->cpu, profile, &as_shown);

	if (error || !profile_has_waits(profile))
		return error;
	return profile_copy_time(profile, (struct time_choice){ TIME_OFF_CPU, true }, &waits)
		       ?: profile_merge(&scene->waits, waits, &options);
}

/* Takes windows evenly from among those listed. */
static int read_some(struct scene *scene, enum side side, const size_t *windows, size_t count)
{
	const struct history *history = scene->history;
	struct window_visitor visitor = { &history->options->plugins, true, add_window,
					  &(struct reading){ scene, side } };
	struct window taken[MAX_WINDOWS];
	size_t wanted = MIN(count, MAX_WINDOWS), i = 0;

	for (double seconds = 0; i < wanted && (i < 2 || seconds < ENOUGH_SECONDS); i++) {
		taken[i] = history->windows.items[windows[(2 * i + 1) * count / (2 * wanted)]];
		seconds += taken[i].seconds;
	}
	return windows_visit(taken, i, &visitor);
}

/* Nearest first. */
static size_t list_quiet(const struct series *lead, const struct episode *episode, size_t *windows)
{
	size_t all = lead->history->windows.count, count = 0;

	for (size_t away = 0; away < all && count < QUIET_NEIGHBOURS; away++) {
		if (away < episode->first && series_is_quiet(lead, episode->first - 1 - away))
			windows[count++] = episode->first - 1 - away;
		if (episode->end + away < all && series_is_quiet(lead, episode->end + away))
			windows[count++] = episode->end + away;
	}
	return count;
}

int scene_read(const struct series *lead, const struct episode *episode, struct scene **ret)
{
	const struct history *history = lead->history;
	CLEANUP(scene_freep) struct scene *scene = calloc(1, sizeof(*scene));
	CLEANUP(freep) size_t *windows = calloc(history->windows.count, sizeof(*windows));

	if (!scene || !windows)
		return -ENOMEM;
	scene->history = history;
	scene->time = (struct range){ history->windows.items[episode->first].time.from,
				      history->windows.items[episode->end - 1].time.to };
	for (size_t i = episode->first; i < episode->end; i++)
		windows[i - episode->first] = i;

	int error =
		read_some(scene, AFTER, windows, episode->end - episode->first)
			?: read_some(scene, BEFORE, windows, list_quiet(lead, episode, windows));

	if (!error && !scene->cpu) /* retention has just deleted them */
		error = -ENOENT;
	if (!error)
		*ret = TAKE(scene);
	return error;
}

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	profile_free(scene->cpu);
	profile_free(scene->waits);
	free(scene);
}
