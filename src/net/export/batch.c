#include "net/export/batch.h"

#include "base/shortage.h"
#include "format/gzip.h"
#include "format/input.h"
#include "format/pprof.h"
#include "net/link.h"
#include "profile/merge.h"

/* Returns the error if it may pass: the batch is then tried again, whole. */
static int leave_out(struct export_batch *batch, int error)
{
	if (is_shortage(error) || error == -EPIPE)
		return error;
	batch->deleted += error == -ENOENT;
	batch->unreadable += error != -ENOENT;
	batch->read_error = error == -ENOENT ? batch->read_error : error;
	return 0;
}

int batch_next_file(struct export_batch *batch, struct buffer *ret)
{
	int r = 0;

	while (r == 0 && !ret->size && batch->next < batch->count) {
		CLEANUP(closep) int fd = batch->open(batch->next++);

		r = fd < 0 ? fd : link_read_file(fd, INPUT_MAX_SIZE, ret);
		r = r < 0 ? leave_out(batch, r) : 0;
	}
	return r;
}

static int read_profile(struct export_batch *batch, struct profile **ret)
{
	for (;;) {
		CLEANUP(buffer_release) struct buffer file = { 0 };
		CLEANUP(buffer_release) struct buffer plain = { 0 };
		const char *cause;
		int r = batch_next_file(batch, &file);

		if (r < 0 || !file.size)
			return r;
		r = gzip_read(file.data, file.size, INPUT_MAX_SIZE, &plain)
			    ?: pprof_decode(plain.data, plain.size, ret, &cause);
		if (r == 0 || leave_out(batch, r) < 0)
			return r;
	}
}

int batch_next_profile(struct export_batch *batch, enum frame_choice frames, struct profile **ret)
{
	CLEANUP(profile_freep) struct profile *whole = NULL;
	CLEANUP(profile_freep) struct profile *chosen = NULL;
	int r = read_profile(batch, &whole);

	if (r < 0 || !whole)
		return r;
	if (frames_are_chosen(whole, frames))
		r = profile_merge(&chosen, whole,
				  &(struct merge_options){ .reshaping.frames = frames });
	if (r == 0)
		*ret = chosen ? TAKE(chosen) : TAKE(whole);
	return r;
}
