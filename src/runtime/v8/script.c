#include "runtime/v8/script.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24

#define STRIDE 4096 /* characters */
#define MAX_SCRIPTS 256
#define MAX_COUNTED (24 * MIB) /* characters of one script */

/* A source that has been moved is counted again. Ids alone repeat in each worker thread. */
struct counts {
	uint64_t source;
	int32_t id;
	uint32_t length;
	ARRAY(uint32_t) lines; /* that end before the end of each stride */
};

struct v8_scripts {
	struct counts counts[MAX_SCRIPTS];
};

struct v8_scripts *v8_scripts_new(void)
{
	return calloc(1, sizeof(struct v8_scripts));
}

void v8_scripts_free(void *state)
{
	struct v8_scripts *scripts = state;

	for (size_t i = 0; scripts && i < MAX_SCRIPTS; i++)
		free(scripts->counts[i].lines.items);
	free(scripts);
}

static struct counts *counts_of(const struct v8_heap *heap, uint64_t script)
{
	uint64_t source = v8_word(heap, script, SCRIPT_SOURCE);
	struct counts key = { source, v8_integer(heap, script, V8_SCRIPT_ID),
			      v8_string_length(heap, source) };
	struct counts *counts = &heap->scripts->counts[(uint32_t)key.id % MAX_SCRIPTS];

	if (counts->source != key.source || counts->id != key.id || counts->length != key.length) {
		free(counts->lines.items);
		*counts = key;
	}
	return counts;
}

/* Adds the lines that end within so many characters, up to a stride. */
static bool count_lines(const struct v8_heap *heap, const struct counts *counts, uint32_t start,
			uint32_t count, uint32_t *lines)
{
	uint16_t units[STRIDE + 1];

	units[count] = 0;
	if (!v8_string_copy(heap, counts->source, start, MIN(count + 1, counts->length - start),
			    units))
		return false;
	for (uint32_t i = 0; i < count; i++)
		*lines += units[i] == '\n' || (units[i] | 1) == 0x2029 ||
			  (units[i] == '\r' && units[i + 1] != '\n');
	return true;
}

static uint32_t lines_before(const struct counts *counts, size_t stride)
{
	return stride ? counts->lines.items[stride - 1] : 0;
}

uint32_t v8_script_line(const struct v8_heap *heap, uint64_t script, uint32_t position)
{
	struct counts *counts = counts_of(heap, script);
	uint32_t stride = position / STRIDE, lines;

	if (position > counts->length || position > MAX_COUNTED)
		return 0;
	while (counts->lines.count < stride) {
		lines = lines_before(counts, counts->lines.count);
		if (!count_lines(heap, counts, counts->lines.count * STRIDE, STRIDE, &lines) ||
		    array_push(&counts->lines, lines))
			return 0;
	}
	lines = lines_before(counts, stride);
	if (!count_lines(heap, counts, stride * STRIDE, position % STRIDE, &lines))
		return 0;

	int64_t line = 1 + (int64_t)lines + v8_integer(heap, script, SCRIPT_LINE_OFFSET);

	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

bool v8_script_name(const struct v8_heap *heap, uint64_t script, char *text, size_t size)
{
	uint64_t name = v8_word(heap, script, SCRIPT_NAME);

	return v8_string_text(heap, name, text, size) &&
	       v8_fresh_word(heap, script, SCRIPT_NAME) == name;
}
