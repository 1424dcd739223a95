#include "binary/elf/layout.h"

const struct code_segment *layout_at_offset(const struct layout *layout, uint64_t offset)
{
	for (uint32_t i = 0; i < MIN(layout->segment_count, LAYOUT_MAX_SEGMENTS); i++)
		if (offset - layout->segments[i].offset < layout->segments[i].size)
			return &layout->segments[i];
	return NULL;
}

const struct code_segment *layout_at_address(const struct layout *layout, uint64_t address)
{
	for (uint32_t i = 0; i < MIN(layout->segment_count, LAYOUT_MAX_SEGMENTS); i++)
		if (address - layout->segments[i].address < layout->segments[i].size)
			return &layout->segments[i];
	return NULL;
}

void layout_build_id(const struct layout *layout, char text[static BUILD_ID_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	for (uint32_t i = 0; i < MIN(layout->build_id_size, LAYOUT_MAX_BUILD_ID); i++) {
		*text++ = digits[layout->build_id[i] >> 4];
		*text++ = digits[layout->build_id[i] & 0xf];
	}
	*text = '\0';
}
