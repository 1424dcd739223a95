#include "format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* 16 asks zlib for gzip's header */
#define CHUNK (16 * KIB)

int gzip_write(const void *data, size_t size, FILE *out)
{
	CLEANUP(deflateEnd) z_stream stream = { .next_in = data, .avail_in = size };
	int status;

	if (stream.avail_in != size)
		return -EFBIG;
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
			 Z_DEFAULT_STRATEGY) != Z_OK)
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
