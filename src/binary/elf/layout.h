/* What outlives an open ELF file: its build ID and where its code lies. Plain data. */
#pragma once

#include "base/macros.h"

#define LAYOUT_MAX_BUILD_ID 64
#define LAYOUT_MAX_SEGMENTS 16

/* An executable PT_LOAD, as far as the file holds it. */
struct code_segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
};

struct layout {
	uint32_t build_id_size;
	uint32_t segment_count;
	uint8_t build_id[LAYOUT_MAX_BUILD_ID];
	struct code_segment segments[LAYOUT_MAX_SEGMENTS]; /* in order of offset */
};

/* The segment that holds a file offset, or an ELF address; NULL if it is not code. */
const struct code_segment *layout_at_offset(const struct layout *layout, uint64_t offset);
const struct code_segment *layout_at_address(const struct layout *layout, uint64_t address);

/* Lower-case hexadecimal; "" for a file without a build ID. */
#define BUILD_ID_TEXT_SIZE (2 * LAYOUT_MAX_BUILD_ID + 1)
void layout_build_id(const struct layout *layout, char text[static BUILD_ID_TEXT_SIZE]);
