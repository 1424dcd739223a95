#include "base/intern.h"
#include "binary/symbol/part.h"

#define MAX_PART_BYTES MIB

struct builder {
	ARRAY(struct part_row) rows;
	struct intern lines;
	struct intern strings;
	ARRAY(uint32_t) offsets; /* of each string in the text */
	struct buffer text;
	bool failed;
};

static void builder_release(struct builder *builder)
{
	free(builder->rows.items);
	free(builder->offsets.items);
	intern_release(&builder->lines);
	intern_release(&builder->strings);
	buffer_release(&builder->text);
}

static uint32_t add_string(struct builder *builder, const char *text)
{
	size_t length = text ? strnlen(text, PART_MAX_NAME) : 0;
	int number = length ? intern_add(&builder->strings, text, length) : 0;

	builder->failed |= number < 0 || array_reserve(&builder->offsets, 1) < 0;
	if (!length || builder->failed)
		return 0;
	if ((size_t)number == builder->offsets.count) {
		builder->offsets.items[builder->offsets.count++] = builder->text.size;
		buffer_append(&builder->text, text, length);
		buffer_append(&builder->text, "", 1);
	}
	return builder->offsets.items[number];
}

/* Returns the innermost. */
static uint32_t add_lines(struct builder *builder, const struct symbol_answer *answer)
{
	uint32_t caller = 0;

	for (size_t i = answer->count; i-- > 0;) {
		const struct symbol_line *given = &answer->lines[i];
		struct part_line line = { add_string(builder, given->name),
					  add_string(builder, given->system_name),
					  add_string(builder, given->file),
					  given->line,
					  given->start_line,
					  caller };
		int number = line.name ? intern_add(&builder->lines, &line, sizeof(line)) : 0;

		builder->failed |= number < 0;
		if (line.name)
			caller = number + 1;
	}
	return caller;
}

static void add_row(struct builder *builder, struct part_row row)
{
	if (!builder->rows.count || builder->rows.items[builder->rows.count - 1].line != row.line)
		builder->failed |= array_push(&builder->rows, row) < 0;
}

static bool is_full(const struct builder *builder)
{
	return builder->text.size + intern_count(&builder->lines) * sizeof(struct part_line) >
	       MAX_PART_BYTES;
}

int part_compile(place_finder *find, void *context, uint64_t start, uint32_t size,
		 struct buffer *out, uint32_t *ret_size)
{
	CLEANUP(builder_release) struct builder builder = { 0 };
	struct part_header header = { start };
	struct symbol_answer answer;

	buffer_append(&builder.text, "", 1);
	do {
		find(context, start + header.size, &answer);
		if (header.size == 0)
			header.address = answer.address;
		header.is_fleeting |= answer.is_fleeting;
		add_row(&builder, (struct part_row){ header.size, add_lines(&builder, &answer) });
		header.size += CLAMP(answer.extent, 1, size - header.size);
	} while (header.size < size && !is_full(&builder) && !builder.failed);
	if (builder.failed || builder.text.failed)
		return -ENOMEM;

	header.row_count = builder.rows.count;
	header.line_count = intern_count(&builder.lines);
	header.text_size = builder.text.size;
	buffer_append(out, &header, sizeof(header));
	buffer_append(out, builder.rows.items, builder.rows.count * sizeof(struct part_row));
	for (size_t i = 0; i < header.line_count; i++)
		buffer_append(out, intern_data(&builder.lines, i), sizeof(struct part_line));
	buffer_append(out, builder.text.data, builder.text.size);
	*ret_size = header.size;
	return 0;
}
