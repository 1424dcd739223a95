#include "format/output.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "format/grid.h"
#include "format/view.h"
#include "profile/merge.h"

#define TERMINAL_ROWS 30
#define TERMINAL_ROWS_IN_SLICE 5

static int log_unwritable(int error, const char *path)
{
	const char *remedy = error == -ENOENT	? "make its folder, or choose another path"
			     : error == -ENOSPC ? "free some space, or choose another path"
						: "choose another path";

	if (error == -ENOMSG)
		return log_error(error,
				 "cannot write %s: the samples have no times; write a timeline "
				 "with 'record', or from perf.data",
				 text_equal(path, "-") ? "to standard output" : path);
	if (error == -E2BIG)
		return log_error(error,
				 "cannot write %s: spelled out, the stacks are too large for this "
				 "format; filter them, or write pprof",
				 text_equal(path, "-") ? "to standard output" : path);
	if (text_equal(path, "-"))
		return log_error(error, "cannot write to standard output: %m");
	return log_error(error, "cannot write %s: %m; %s", path, remedy);
}

int output_check(const char *path)
{
	int r = text_equal(path, "-") ? 0 : draft_check(path);

	return r < 0 ? log_unwritable(r, path) : 0;
}

/* A private file made under sudo goes to the user who asked for it, who could not read it
 * otherwise. */
static void give_to_sudo_user(const struct draft *draft)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
	uint64_t uid, gid;

	if (draft->temporary && user && group && parse_unsigned(user, &uid) == 0 &&
	    parse_unsigned(group, &gid) == 0 && fchown(fileno(draft->stream), uid, gid) < 0)
		log_debug(last_error(), "cannot give %s to user %s: %m", draft->path, user);
}

int output_open(struct draft *draft, const char *path, bool is_private)
{
	int r;

	if (text_equal(path, "-")) {
		CLEANUP(closep) int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

		*draft = (struct draft){ fd < 0 ? NULL : fdopen(fd, "w") };
		r = draft->stream ? MIN(take_fd(&fd), 0) : last_error();
	} else {
		r = draft_open(draft, path, is_private ? 0600 : 0666);
	}
	if (r == 0 && is_private)
		give_to_sudo_user(draft);
	return r < 0 ? log_unwritable(r, path) : 0;
}

int output_commit(struct draft *draft, const char *path)
{
	int r = draft_commit(draft);

	return r < 0 ? log_unwritable(r, path) : 0;
}

int output_write(const char *path, bool is_private, int (*write)(const void *content, FILE *out),
		 const void *content)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	int r = output_open(&draft, path, is_private);

	if (r < 0)
		return r;
	r = write(content, draft.stream);
	return r < 0 ? log_unwritable(r, path) : output_commit(&draft, path);
}

const struct format *outputs_format(const struct outputs *outputs, const char *path)
{
	const struct format *format = format_by_path(path);

	return format || !outputs->format ? format : format_by_name(outputs->format);
}

bool outputs_is_capture(const struct outputs *outputs, const char *path)
{
	const struct format *format = outputs_format(outputs, path);

	return format && !format->write;
}

const char *outputs_capture(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->paths.count; i++)
		if (outputs_is_capture(outputs, outputs->paths.items[i]))
			return outputs->paths.items[i];
	return NULL;
}

bool outputs_need_times(const struct outputs *outputs)
{
	for (size_t i = 0; i < outputs->paths.count; i++)
		if (outputs_format(outputs, outputs->paths.items[i])->needs_times)
			return true;
	return false;
}

struct formatted {
	const struct format *format;
	const struct profile *profile;
	struct time_choice time;
};

static int write_time(const struct formatted *formatted, FILE *out)
{
	const struct format *format = formatted->format;
	CLEANUP(profile_freep) struct profile *chosen = NULL;

	if (format->stores_waits || !profile_has_waits(formatted->profile))
		return format->write(formatted->profile, out);

	int error = profile_copy_time(formatted->profile, formatted->time, &chosen);

	if (error || !format->show)
		return error ?: format->write(chosen, out);
	return format->show(&(struct view){ chosen, .both_times = formatted->profile }, out);
}

static int write_formatted(const void *content, FILE *out)
{
	struct formatted formatted = *(const struct formatted *)content;
	CLEANUP(profile_freep) struct profile *usual = NULL;

	if (formatted.format->stores_frames || !frames_are_chosen(formatted.profile, FRAMES_USUAL))
		return write_time(&formatted, out);

	int error = profile_merge(&usual, formatted.profile,
				  &(struct merge_options){ .reshaping.frames = FRAMES_USUAL });

	formatted.profile = usual;
	return error ?: write_time(&formatted, out);
}

int outputs_write(const struct outputs *outputs, const struct profile *profile,
		  struct time_choice time)
{
	int result = 0;

	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];

		if (outputs_is_capture(outputs, path))
			continue;

		struct formatted formatted = { outputs_format(outputs, path), profile, time };
		int r = formatted.format ? output_write(path, outputs->is_private, write_formatted,
							&formatted)
					 : -EINVAL;

		result = result ? result : r;
	}
	return result;
}

struct showing {
	const struct format *format;
	struct view view;
};

static int show(const void *content, FILE *out)
{
	const struct showing *showing = content;

	if (showing->format->show)
		return showing->format->show(&showing->view, out);
	if (showing->format->stores_waits && showing->view.both_times &&
	    showing->view.profile->time_kind == TIME_CPU)
		return showing->format->write(showing->view.both_times, out);
	return showing->format->write(showing->view.profile, out);
}

int outputs_show(const struct outputs *outputs, const struct view *view)
{
	int result = 0;

	for (size_t i = 0; i < outputs->paths.count; i++) {
		const char *path = outputs->paths.items[i];
		struct showing showing = { outputs_format(outputs, path), *view };

		if (!showing.format)
			return -EINVAL;
		if (!view->limit && text_equal(path, "-") &&
		    text_equal(showing.format->name, "text") && isatty(STDOUT_FILENO))
			showing.view.limit =
				view->rows.sliced ? TERMINAL_ROWS_IN_SLICE : TERMINAL_ROWS;

		int error = output_write(path, outputs->is_private, show, &showing);

		result = result ? result : error;
	}
	return result;
}

int outputs_style(const struct outputs *outputs)
{
	static const char *const names[] = {
		[GRID_TEXT] = "text", [GRID_CSV] = "csv", [GRID_JSON] = "json"
	};

	for (size_t i = 0; outputs->paths.count == 1 && i < ARRAY_SIZE(names); i++)
		if (text_equal(outputs_format(outputs, outputs->paths.items[0])->name, names[i]))
			return (int)i;
	return -EINVAL;
}

void outputs_release(struct outputs *outputs)
{
	free(TAKE(outputs->paths.items));
}
