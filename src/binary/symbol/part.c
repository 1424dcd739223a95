#include "binary/symbol/part.h"

static struct part_row row_at(const struct part *part, size_t index)
{
	struct reader rows = part->rows;
	struct part_row row;

	reader_seek(&rows, index * sizeof(row));
	reader_copy(&rows, &row, sizeof(row));
	return row;
}

static struct part_line line_at(const struct part *part, size_t number)
{
	struct reader lines = part->lines;
	struct part_line line;

	reader_seek(&lines, (number - 1) * sizeof(line));
	reader_copy(&lines, &line, sizeof(line));
	return line;
}

static bool has_valid_rows(const struct part *part)
{
	uint32_t previous = 0;

	for (size_t i = 0; i < part->header.row_count; i++) {
		struct part_row row = row_at(part, i);

		if ((i ? row.offset <= previous : row.offset != 0) ||
		    row.offset >= part->header.size || row.line > part->header.line_count)
			return false;
		previous = row.offset;
	}
	return part->header.row_count > 0;
}

static bool has_valid_lines(const struct part *part)
{
	for (size_t number = 1; number <= part->header.line_count; number++) {
		struct part_line line = line_at(part, number);

		if (MAX(line.name, MAX(line.system_name, line.file)) >= part->header.text_size ||
		    !part->text[line.name] || line.caller >= number)
			return false;
	}
	return true;
}

bool part_read(struct reader *bytes, struct part *ret)
{
	const struct part_header *header = &ret->header;
	struct reader start = *bytes;

	reader_copy(bytes, &ret->header, sizeof(ret->header));
	ret->rows = reader_slice(bytes, (uint64_t)header->row_count * sizeof(struct part_row));
	ret->lines = reader_slice(bytes, (uint64_t)header->line_count * sizeof(struct part_line));
	ret->text = reader_take(bytes, header->text_size);
	ret->bytes = reader_slice(&start, bytes->position - start.position);
	return !bytes->failed && header->text_size && !ret->text[0] &&
	       !ret->text[header->text_size - 1] && has_valid_rows(ret) && has_valid_lines(ret);
}

static const char *text_at(const struct part *part, uint32_t offset)
{
	return part->text[offset] ? part->text + offset : NULL;
}

void part_find(const struct part *part, uint64_t place, struct symbol_answer *ret)
{
	uint64_t offset = place - part->header.start;
	size_t low = 0, high = part->header.row_count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (row_at(part, middle).offset <= offset)
			low = middle;
		else
			high = middle;
	}
	answer_with_name(ret, part->header.address + offset, NULL);
	ret->is_fleeting = part->header.is_fleeting;
	for (uint32_t number = row_at(part, low).line;
	     number && ret->count < SYMBOLS_MAX_INLINED;) {
		struct part_line line = line_at(part, number);

		ret->lines[ret->count++] = (struct symbol_line){ text_at(part, line.name),
								 text_at(part, line.system_name),
								 text_at(part, line.file),
								 line.number, line.start_line };
		number = line.caller;
	}
}
