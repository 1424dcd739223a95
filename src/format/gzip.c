#include "format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* 16 asks zlib for gzip's header */
#define LEVEL 4 /* on profiles, half the time of the default level for 3% more bytes */
#define CHUNK (16 * KIB)

int gzip_write(const void *data, size_t size, FILE *out)
{
	CLEANUP(deflateEnd) z_stream stream = { .next_in = data, .avail_in = size };
	int status;

	if (stream.avail_in != size)
		return -EFBIG;
	if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		return -ENOMEM;
	do {
		uint8_t chunk[CHUNK];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);

		size_t made = sizeof(chunk) - stream.avail_out;

		if (fwrite(chunk, 1, made, out) != made)
			return last_error();
	} while (status == Z_OK);
	return status == Z_STREAM_END ? 0 : -EIO;
}

int gzip_append(const void *data, size_t size, struct buffer *out)
{
	CLEANUP(freep) char *bytes = NULL;
	size_t count = 0;
	FILE *stream = open_memstream(&bytes, &count);
	int r = stream ? gzip_write(data, size, stream) : -ENOMEM;

	if (stream && fclose(stream) != 0)
		return -ENOMEM;
	if (r == 0)
		buffer_append(out, bytes, count);
	return out->failed ? -ENOMEM : r;
}

bool gzip_recognise(const uint8_t *head, size_t size)
{
	return size >= 2 && head[0] == 0x1f && head[1] == 0x8b;
}

int gzip_read(const void *data, size_t size, size_t limit, struct buffer *out)
{
	CLEANUP(inflateEnd) z_stream stream = { .next_in = data, .avail_in = size };

	if (stream.avail_in != size)
		return -EFBIG;
	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		return -ENOMEM;
	for (;;) {
		stream.avail_out = CLAMP(4 * size, CHUNK, MIB);
		stream.next_out = buffer_extend(out, stream.avail_out);
		if (!stream.next_out)
			return -ENOMEM;

		int status = inflate(&stream, Z_NO_FLUSH);

		out->size -= stream.avail_out;
		if (out->size > limit)
			return -EFBIG;
		if (status == Z_STREAM_END && !stream.avail_in)
			return 0;
		if (status == Z_STREAM_END) /* another member follows */
			status = inflateReset(&stream);
		if (status != Z_OK)
			return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
	}
}
