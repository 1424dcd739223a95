#include "daemon/stats_file.h"

#include <string.h>

#include "base/log.h"
#include "format/output.h"

static void text_release(struct stats_text *text)
{
	free(TAKE(text->path));
	free(TAKE(text->json));
}

static int put_text(const void *text, FILE *out)
{
	return fputs(text, out) < 0 ? last_error() : 0;
}

static void write_file(struct chore *chore)
{
	struct stats_file *file = CONTAINER_OF(chore, struct stats_file, chore);

	(void)output_write(file->writing.path, false, put_text, file->writing.json);
}

static void write_next(struct chore *chore)
{
	struct stats_file *file = CONTAINER_OF(chore, struct stats_file, chore);

	text_release(&file->writing);
	if (!file->next.path)
		return;
	file->writing = (struct stats_text){ TAKE(file->next.path), TAKE(file->next.json) };
	file->chore = (struct chore){ .work = write_file, .done = write_next };
	chores_add(file->chores, &file->chore);
}

static int render(const struct daemon *daemon, const char *path, struct stats_text *text)
{
	size_t size;
	FILE *out = open_memstream(&text->json, &size);
	int r = out ? daemon_write_stats(daemon, out) : -ENOMEM;

	if ((out && fclose(out) != 0) || r < 0 || !(text->path = strdup(path)))
		return -ENOMEM;
	return 0;
}

void stats_file_update(struct stats_file *file, sd_event *loop, const char *path,
		       const struct daemon *daemon)
{
	if (!path)
		return;
	text_release(&file->next);

	int r = file->chores ? 0 : chores_new(loop, &file->chores);

	r = r ?: render(daemon, path, &file->next);
	if (r < 0)
		(void)log_error(r, "cannot write %s: %m", path);
	else if (!file->writing.path)
		write_next(&file->chore);
}

void stats_file_release(struct stats_file *file)
{
	chores_free(file->chores);
	text_release(&file->next);
}
