#include "store/rollup.h"

#include <fcntl.h>

#include "base/clock.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/merge.h"

#define MAX_FOOTPRINT (96 * MIB) /* of the sum and the next window together */
#define MAX_FILE (32 * MIB)	 /* before or after gunzip */
#define MAX_GAP (10 * MILLISECOND)

static int read_window(int folder, const struct stored_file *window, struct profile **ret)
{
	CLEANUP(buffer_release) struct buffer packed = { 0 };
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	char name[STORED_NAME_SIZE];
	const char *cause;

	if (window->size > MAX_FILE || !buffer_extend(&packed, window->size))
		return -EFBIG;
	stored_name(window, name);

	CLEANUP(closep)
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || read(fd, packed.data, packed.size) != (ssize_t)packed.size)
		return -EIO;
	return gzip_read(packed.data, packed.size, MAX_FILE, &plain)
		       ?: pprof_decode(plain.data, plain.size, ret, &cause);
}

static bool has_same_types(const struct profile *a, const struct profile *b)
{
	for (size_t i = 0; i < a->type_count; i++)
		if (profile_find_type(b, profile_string(a, a->types[i].name),
				      profile_string(a, a->types[i].unit)) < 0)
			return false;
	return a->type_count == b->type_count;
}

/* A file has one start and one duration, so a gap within it would read as idle time. */
static bool continues(const struct profile *sum, const struct profile *next)
{
	uint64_t end = sum->wall_start + sum->duration;

	return MAX(end, next->wall_start) - MIN(end, next->wall_start) <= MAX_GAP &&
	       sum->period == next->period && has_same_types(sum, next) &&
	       profile_footprint(sum) + profile_footprint(next) <= MAX_FOOTPRINT;
}

static int pack(const struct profile *profile, struct buffer *packed)
{
	CLEANUP(buffer_release) struct buffer plain = { 0 };

	return pprof_encode(profile, &plain) ?: gzip_append(plain.data, plain.size, packed);
}

int rollup_write(struct archive *archive, const struct stored_file *windows, size_t count,
		 const _Atomic uint64_t *deadline, struct stored_file *ret)
{
	CLEANUP(profile_freep) struct profile *sum = NULL;
	CLEANUP(buffer_release) struct buffer packed = { 0 };
	size_t merged = 0;

	for (; merged < count; merged++) {
		CLEANUP(profile_freep) struct profile *next = NULL;

		if (clock_now() > *deadline)
			return -ECANCELED;
		if (read_window(archive->fd, &windows[merged], &next) != 0 ||
		    (sum && !continues(sum, next)))
			break;

		int r = profile_merge(&sum, next, &(struct merge_options){ .without_ids = true });

		if (r < 0)
			return r;
	}
	if (merged < 2)
		return (int)merged;
	*ret = (struct stored_file){ STORED_WINDOW, windows[0].time,
				     .last = stored_latest(&windows[merged - 1]) };
	return pack(sum, &packed) ?: archive_add_rollup(archive, ret, merged, &packed) ?: (int)merged;
}
