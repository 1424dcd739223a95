#include "format/gperftools.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/reader.h"
#include "format/span.h"
#include "profile/stored.h"

#define HEADER_WORDS 5
#define MAX_PERIOD (1000 * SECOND)

struct code_range {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t inode;
	struct span path;
	uint32_t mapping; /* in the profile; 0 until a sample needs it */
};

struct words {
	struct reader bytes;
	size_t size; /* of one */
};

struct parser {
	const struct input *input;
	gperftools_identify *identify;
	struct profile *profile;
	ARRAY(struct code_range) ranges; /* in order */
	ARRAY(uint32_t) stack;
};

static void parser_release(struct parser *parser)
{
	profile_free(parser->profile);
	free(parser->ranges.items);
	free(parser->stack.items);
}

static uint64_t take_word(struct words *words)
{
	return words->size == sizeof(uint64_t) ? reader_u64(&words->bytes)
					       : reader_u32(&words->bytes);
}

/* Returns the period in nanoseconds, and leaves `words` after the header; or 0. */
static uint64_t read_header(const uint8_t *data, size_t size, struct words *words)
{
	for (size_t width = sizeof(uint64_t); width >= sizeof(uint32_t); width /= 2) {
		uint64_t
			header[HEADER_WORDS]; /* 0, the words to follow, version, period, padding */

		*words = (struct words){ reader_of(data, size), width };
		for (size_t i = 0; i < HEADER_WORDS; i++)
			header[i] = take_word(words);
		if (!words->bytes.failed && !header[0] && header[1] == 3 && !header[2] &&
		    header[3] <= MAX_PERIOD / MICROSECOND)
			return header[3] * MICROSECOND;
	}
	return 0;
}

/* Returns false at the end mark, or with `words` failed where the file is cut short. */
static bool take_stack(struct words *words, uint64_t *ret_count, struct words *ret_addresses)
{
	uint64_t count = take_word(words), depth = take_word(words);
	uint64_t size = depth > reader_left(&words->bytes) ? UINT64_MAX : depth * words->size;

	*ret_count = count;
	*ret_addresses = (struct words){ reader_slice(&words->bytes, size), words->size };
	return !words->bytes.failed && count;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH", if it is executable. */
static bool parse_range(struct span line, struct code_range *range)
{
	struct span addresses = span_take_word(&line), permissions = span_take_word(&line);
	struct span offset = span_take_word(&line);

	span_take_word(&line);

	struct span inode = span_take_word(&line);

	range->path = line;
	return span_take_number(&addresses, 16, &range->start) &&
	       span_take_prefix(&addresses, "-") && span_take_number(&addresses, 16, &range->end) &&
	       span_has(permissions, "x") && span_take_number(&offset, 16, &range->offset) &&
	       span_take_number(&inode, 10, &range->inode) && span_size(line);
}

static int read_ranges(struct parser *parser, struct span text)
{
	uint64_t end = 0;

	while (span_size(text)) {
		struct code_range range = { 0 };

		if (!parse_range(span_take_line(&text), &range) || range.start < end ||
		    range.end <= range.start)
			continue;
		if (array_push(&parser->ranges, range) < 0)
			return -ENOMEM;
		end = range.end;
	}
	return 0;
}

static int compare_with_range(const void *key, const void *item)
{
	const struct code_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= range->end) - (address < range->start);
}

/* Its addresses are offsets in the file, so that those of two runs add up. */
static int store_mapping(struct parser *parser, const struct code_range *range)
{
	CLEANUP(freep) char *path = strndup(range->path.start, span_size(range->path));

	if (!path)
		return -ENOMEM;

	struct gperftools_build_id id = { "" };

	if (*path == '/')
		id = parser->identify(parser->input, path, range->inode);

	int path_number = profile_store_string(parser->profile, path, strlen(path));
	int id_number = profile_store_string(parser->profile, id.text, strlen(id.text));
	struct stored_mapping mapping = {
		range->offset, range->offset + (range->end - range->start),
		range->offset, path_number,
		id_number,     .name_later = true
	};

	return path_number < 0 || id_number < 0 ? -ENOMEM
						: profile_store_mapping(parser->profile, &mapping);
}

static int push_frame(struct parser *parser, uint64_t address)
{
	struct code_range *range =
		parser->ranges.count ? bsearch(&address, parser->ranges.items, parser->ranges.count,
					       sizeof(*range), compare_with_range)
				     : NULL;
	union location_draft draft;

	draft.location = (struct stored_location){ .address = address };
	if (range) {
		int mapping = range->mapping ? (int)range->mapping : store_mapping(parser, range);

		if (mapping < 0)
			return mapping;
		draft.location.mapping = range->mapping = mapping;
		draft.location.address = address - range->start + range->offset;
	}

	int location = profile_store_location(parser->profile, &draft);

	if (profile_footprint(parser->profile) > PROFILE_MAX_FOOTPRINT / 2)
		return -EFBIG;
	return location < 0 ? location : array_push(&parser->stack, location);
}

static int add_stack(struct parser *parser, uint64_t count, struct words addresses)
{
	int64_t values[] = { (int64_t)count, 0 };
	int error =
		__builtin_mul_overflow(count, parser->profile->period, &values[1]) ? -ERANGE : 0;

	/* All but the first are return addresses, which are moved back into their calls. */
	for (parser->stack.count = 0; !error && reader_left(&addresses.bytes);)
		error = push_frame(parser, take_word(&addresses) - (parser->stack.count > 0));
	return error
		       ?: profile_add_sample(parser->profile, parser->stack.items,
					     parser->stack.count, NULL, 0, values);
}

static int parse(struct parser *parser)
{
	const struct buffer *bytes = &parser->input->bytes;
	struct words words, addresses;
	uint64_t period = read_header(bytes->data, bytes->size, &words), count;
	struct words ahead = words;

	while (take_stack(&ahead, &count, &addresses))
		continue;
	if (ahead.bytes.failed)
		log_line(LEVEL_WARNING, NULL, 0,
			 "%s: it is cut short, as when the program is killed, so its code has no "
			 "names",
			 parser->input->name);

	int error = profile_new_cpu(period, &parser->profile);

	if (!error)
		error = read_ranges(parser, span_of(bytes->data + ahead.bytes.position,
						    reader_left(&ahead.bytes)));
	while (!error && take_stack(&words, &count, &addresses))
		error = add_stack(parser, count, addresses);
	return error;
}

bool gperftools_recognise(const uint8_t *head, size_t size)
{
	struct words words;

	return read_header(head, size, &words);
}

int gperftools_read(struct input *input, gperftools_identify *identify)
{
	CLEANUP(parser_release) struct parser parser = { input, identify };
	int error = input_read_all(input);

	if (error)
		return error;
	error = parse(&parser);
	if (error == -ERANGE)
		return input_error(input, error, "its counts overflow");
	return error ? input_error(input, error, "%m") : input->deliver(input, parser.profile);
}
