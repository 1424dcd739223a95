/* libdeflate writes, for its speed. zlib reads, since it needs no size in advance. */
#include "format/gzip.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* 16 asks zlib for gzip's header */
#define LEVEL 2
#define CHUNK (16 * KIB)

DEFINE_CLEANUP(struct libdeflate_compressor *, libdeflate_free_compressor)

int gzip_append(const void *data, size_t size, struct buffer *out)
{
	CLEANUP(libdeflate_free_compressorp)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
	size_t room = compressor ? libdeflate_gzip_compress_bound(compressor, size) : 0;
	void *to = room ? buffer_extend(out, room) : NULL;

	if (!to)
		return -ENOMEM;
	out->size -= room - libdeflate_gzip_compress(compressor, size ? data : "", size, to, room);
	return 0;
}

int gzip_write(const void *data, size_t size, FILE *out)
{
	CLEANUP(buffer_release) struct buffer packed = { 0 };
	int r = gzip_append(data, size, &packed);

	return r ?: fwrite(packed.data, 1, packed.size, out) == packed.size ? 0 : last_error();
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
