/* Cuts the bytes of a recording into records, in the order of the file, and undoes `perf -z`. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

/* Bytes that have been read, and how many of them have been used. */
struct backlog {
	struct buffer bytes;
	size_t used;
};

/* Zero it, and set the first three. */
struct perf_records {
	int fd;		 /* borrowed; or -1 */
	uint64_t offset; /* in the file, of the next record or else of the one that failed */
	uint64_t end;	 /* of the records, or UINT64_MAX */

	struct backlog plain; /* may start with what was read before `fd`'s position */
	uint64_t to_skip;

	struct ZSTD_DCtx_s *zstd;
	struct reader packed; /* what is left of a compressed record, in `plain` */
	bool zstd_has_more;
	struct backlog unpacked;
};

/*
 * Returns 1 and a whole record, which lasts until the next call, or 0 at the end. Never blocks on
 * a pipe, but fails with -EAGAIN. -ENODATA means cut short, and -EBADMSG damaged.
 */
int perf_records_next(struct perf_records *records, struct reader *ret);
void perf_records_release(struct perf_records *records);
