/* For any server that takes a POST: a window's file as it is, or several merged into one. */
#include "format/gzip.h"
#include "format/pprof.h"
#include "net/export/exporter.h"
#include "profile/merge.h"
#include "store/folder.h"

static int merge_all(struct export_batch *batch, struct profile **merged)
{
	for (;;) {
		CLEANUP(profile_freep) struct profile *window = NULL;
		int r = batch_next_profile(batch, FRAMES_ALL, &window);

		if (r < 0 || !window)
			return r;
		r = profile_merge(merged, window, &(struct merge_options){ 0 });
		if (r < 0)
			return r;
	}
}

static int make_file(struct export_batch *batch, struct buffer *file)
{
	CLEANUP(profile_freep) struct profile *merged = NULL;
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	int r = batch->count == 1 ? batch_next_file(batch, file) : merge_all(batch, &merged);

	if (r < 0 || !merged)
		return r;
	return pprof_encode(merged, &plain) ?: gzip_append(plain.data, plain.size, file);
}

static int cut(struct export_batch *batch, export_requests *requests)
{
	CLEANUP(buffer_release) struct buffer file = { 0 };
	char name[STORED_NAME_SIZE], *header;
	int r = make_file(batch, &file);

	if (r < 0 || !file.size)
		return r;
	stored_name(&(struct stored_file){ .kind = STORED_WINDOW, .time = batch->first }, name);
	if (array_reserve(requests, 1) < 0 ||
	    asprintf(&header, "Content-Disposition: attachment; filename=\"%s\"", name) < 0)
		return -ENOMEM;
	requests->items[requests->count++] = (struct export_request){ buffer_take(&file), header };
	return 0;
}

const struct exporter http_exporter = {
	.path = "",
	.headers = { "Content-Type: application/octet-stream" },
	.max_age = NEVER,
	.cut = cut,
};
