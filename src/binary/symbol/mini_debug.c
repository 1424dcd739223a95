#include "binary/symbol/mini_debug.h"

#include <lzma.h>

#include "binary/symbol/elf_symbols.h"

#define MAX_IMAGE_BYTES (64 * MIB)
#define MAX_DECODER_BYTES (80 * MIB) /* xz -9 asks for 65 MiB */
#define STEP (256 * KIB)

DEFINE_CLEANUP(Elf *, elf_end)

static bool decompress(const struct buffer *in, struct buffer *out)
{
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);

	stream.next_in = in->data;
	stream.avail_in = in->size;
	while (status == LZMA_OK && out->size < MAX_IMAGE_BYTES) {
		stream.next_out = buffer_extend(out, STEP);
		stream.avail_out = STEP;
		if (!stream.next_out)
			return false;
		status = lzma_code(&stream, LZMA_FINISH);
		out->size -= stream.avail_out;
	}
	return status == LZMA_STREAM_END;
}

int mini_debug_add_symbols(const struct binary *binary, struct symtab *out)
{
	CLEANUP(buffer_release) struct buffer packed = { 0 };
	CLEANUP(buffer_release) struct buffer image = { 0 };
	CLEANUP(elf_endp) Elf *elf = NULL;
	GElf_Shdr header;

	if (!binary_section(binary, ".gnu_debugdata", &header) ||
	    header.sh_size > MAX_IMAGE_BYTES ||
	    binary_read(binary, header.sh_offset, header.sh_size, &packed) ||
	    !decompress(&packed, &image))
		return 0;
	elf = elf_memory((char *)image.data, image.size);
	return elf_symbols_add_static(elf, out);
}
