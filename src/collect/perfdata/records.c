#include "collect/perfdata/records.h"

#include <poll.h>
#include <zstd.h>

#include "collect/perfdata/format.h"

#define CHUNK (256 * KIB)

static struct reader unused_bytes(const struct backlog *backlog)
{
	struct reader bytes = reader_of(backlog->bytes.data, backlog->bytes.size);

	reader_seek(&bytes, backlog->used);
	return bytes;
}

/* Returns 1 and the next record, or 0 if it is not all there. */
static int take_record(struct backlog *backlog, struct reader *ret)
{
	struct reader bytes = unused_bytes(backlog), peek = bytes;
	struct perf_event_header header;

	reader_copy(&peek, &header, sizeof(header));
	if (peek.failed || header.size > reader_left(&bytes))
		return 0;
	if (header.size < sizeof(header))
		return -EBADMSG;
	*ret = reader_slice(&bytes, header.size);
	backlog->used += header.size;
	return 1;
}

/* Drops what has been used, and adds CHUNK bytes. The caller gives back those it does not fill. */
static void *make_room(struct backlog *backlog)
{
	struct buffer *bytes = &backlog->bytes;

	bytes->size -= backlog->used;
	if (backlog->used)
		memmove(bytes->data, bytes->data + backlog->used, bytes->size);
	backlog->used = 0;
	return buffer_extend(bytes, CHUNK);
}

/* Returns 1 if there are more bytes, or 0 at the end. */
static int read_more(struct perf_records *records)
{
	if (records->fd < 0)
		return 0;
	if (poll(&(struct pollfd){ records->fd, POLLIN }, 1, 0) <= 0)
		return -EAGAIN;

	void *room = make_room(&records->plain);

	if (!room)
		return -ENOMEM;

	ssize_t got = TEMP_FAILURE_RETRY(read(records->fd, room, CHUNK));

	records->plain.bytes.size -= CHUNK - MAX(got, 0);
	return got < 0 ? last_error() : got > 0;
}

/* One stream runs through all the compressed records, and its records straddle them. */
static int unpack_more(struct perf_records *records)
{
	struct reader *packed = &records->packed;
	ZSTD_inBuffer in = { packed->data, packed->size, packed->position };
	ZSTD_outBuffer out = { make_room(&records->unpacked), CHUNK };

	if (!records->zstd)
		records->zstd = ZSTD_createDCtx();
	if (!out.dst || !records->zstd)
		return -ENOMEM;

	size_t result = ZSTD_decompressStream(records->zstd, &out, &in);

	records->unpacked.bytes.size -= CHUNK - out.pos;
	records->zstd_has_more = out.pos == CHUNK;
	packed->position = in.pos;
	return ZSTD_isError(result) ? -EBADMSG : 0;
}

/* Returns true for a record that only wraps or announces other bytes. */
static bool open_wrapper(struct perf_records *records, struct reader record)
{
	struct perf_event_header header;

	reader_copy(&record, &header, sizeof(header));
	switch (header.type) {
	case USER_RECORD_COMPRESSED:
		records->packed = record;
		return true;
	case USER_RECORD_COMPRESSED2:
		records->packed = reader_slice(&record, reader_u64(&record));
		return true;
	case USER_RECORD_TRACING_DATA:
		records->to_skip = reader_u32(&record);
		return true;
	case USER_RECORD_AUXTRACE:
		records->to_skip = reader_u64(&record);
		return true;
	default:
		return false;
	}
}

static int next_plain(struct perf_records *records, struct reader *ret)
{
	struct backlog *plain = &records->plain;

	for (;;) {
		size_t skipped = MIN(records->to_skip, plain->bytes.size - plain->used);

		plain->used += skipped;
		records->offset += skipped;
		records->to_skip -= skipped;
		if (records->offset >= records->end)
			return 0;

		int r = take_record(plain, ret);

		if (r > 0)
			records->offset += ret->size;
		if (r != 0)
			return r;
		r = read_more(records);
		if (r == 0 && (plain->used < plain->bytes.size || records->to_skip ||
			       records->end != UINT64_MAX))
			return -ENODATA;
		if (r <= 0)
			return r;
	}
}

int perf_records_next(struct perf_records *records, struct reader *ret)
{
	for (;;) {
		int r = take_record(&records->unpacked, ret);

		if (r != 0)
			return r;
		if (records->packed.failed)
			return -EBADMSG;
		if (reader_left(&records->packed) || records->zstd_has_more) {
			r = unpack_more(records);
			if (r < 0)
				return r;
			continue;
		}
		r = next_plain(records, ret);
		if (r == 0 && records->unpacked.used < records->unpacked.bytes.size)
			return -ENODATA;
		if (r <= 0 || !open_wrapper(records, *ret))
			return r;
	}
}

void perf_records_release(struct perf_records *records)
{
	buffer_release(&records->plain.bytes);
	buffer_release(&records->unpacked.bytes);
	ZSTD_freeDCtx(TAKE(records->zstd));
}
