#include "format/folded.h"

#include "base/text.h"
#include "base/text_load.h"
#include "profile/stored.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define JIT_SUFFIX "_[j]" /* other tools write it */
#define QUOTED_SIZE 40	  /* of a line, in a message */

struct span {
	const char *start;
	const char *end;
};

struct parser {
	struct profile *profile;
	uint32_t process_key;
	uint32_t kernel_mapping;
	struct intern frames;	   /* as they are spelled */
	ARRAY(uint32_t) locations; /* of each of those */
	ARRAY(uint32_t) stack;
};

static void parser_release(struct parser *parser)
{
	profile_free(parser->profile);
	intern_release(&parser->frames);
	free(parser->locations.items);
	free(parser->stack.items);
}

static size_t span_size(struct span span)
{
	return span.end - span.start;
}

static bool span_take_prefix(struct span *span, const char *prefix)
{
	size_t size = strlen(prefix);

	if (span_size(*span) < size || memcmp(span->start, prefix, size) != 0)
		return false;
	span->start += size;
	return true;
}

static bool span_take_suffix(struct span *span, const char *suffix)
{
	size_t size = strlen(suffix);

	if (span_size(*span) <= size || memcmp(span->end - size, suffix, size) != 0)
		return false;
	span->end -= size;
	return true;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static struct span span_trim(struct span span)
{
	while (span.start < span.end && is_blank(span.start[0]))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

/* Lines end with LF, CRLF or CR. Files that were joined have a BOM at the start of each. */
static struct span take_line(struct span *text)
{
	struct span line = { text->start, text->start };

	while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	text->start = line.end;
	span_take_prefix(text, "\r");
	span_take_prefix(text, "\n");
	span_take_prefix(&line, UTF8_BOM);
	return span_trim(line);
}

/* Cuts the count off the end of a line, and returns it; or -1 if there is none. */
static int64_t take_count(struct span *line)
{
	const char *digits = line->end;
	int64_t count = 0;

	while (digits > line->start && digits[-1] >= '0' && digits[-1] <= '9')
		digits--;
	if (digits == line->end || digits == line->start || !is_blank(digits[-1]))
		return -1;
	for (const char *digit = digits; digit < line->end; digit++)
		if (__builtin_mul_overflow(count, 10, &count) ||
		    __builtin_add_overflow(count, *digit - '0', &count))
			return -1;
	*line = span_trim((struct span){ line->start, digits });
	return count;
}

static int store_frame(struct parser *parser, struct span frame)
{
	struct span marker = frame;
	union location_draft draft;

	draft.location = (struct stored_location){ .kind = FRAME_NATIVE, .line_count = 1 };
	if (span_take_suffix(&frame, FOLDED_KERNEL_SUFFIX)) {
		draft.location.kind = FRAME_KERNEL;
		draft.location.mapping = parser->kernel_mapping;
	} else if (span_take_suffix(&frame, JIT_SUFFIX)) {
		draft.location.kind = FRAME_JIT;
	} else if (span_take_prefix(&marker, INCOMPLETE_PREFIX)) {
		draft.location.kind = FRAME_MARKER;
	}

	int name = profile_store_string(parser->profile, frame.start, span_size(frame));
	int function = name < 0 ? name
				: profile_store_function(parser->profile,
							 &(struct stored_function){ .name = name });

	if (function < 0)
		return function;
	draft.location.lines[0] = (struct stored_line){ function, 0 };
	return profile_store_location(parser->profile, &draft);
}

static int push_frame(struct parser *parser, struct span frame)
{
	int number = intern_add(&parser->frames, frame.start, span_size(frame));

	if (number < 0)
		return number;
	if ((size_t)number == parser->locations.count) {
		int location = store_frame(parser, frame);

		if (location < 0 || array_push(&parser->locations, location) < 0)
			return -ENOMEM;
		if (profile_footprint(parser->profile) > PROFILE_MAX_FOOTPRINT / 2)
			return -EFBIG;
	}
	return array_push(&parser->stack, parser->locations.items[number]);
}

static int store_process(struct parser *parser, struct span process)
{
	int name = profile_store_string(parser->profile, process.start, span_size(process));
	struct stored_label label = { .key = parser->process_key, .text = name };

	return name < 0 ? name : profile_store_labels(parser->profile, &label, name ? 1 : 0);
}

static int store_stack(struct parser *parser, struct span frames, int64_t count)
{
	const char *first = memchr(frames.start, ';', span_size(frames));
	struct span process = { frames.start, first ? first : frames.start };

	if (first)
		frames.start = first + 1;
	parser->stack.count = 0;
	while (frames.end > frames.start) {
		const char *separator = memrchr(frames.start, ';', span_size(frames));
		struct span frame = { separator ? separator + 1 : frames.start, frames.end };
		int error = span_size(frame) ? push_frame(parser, frame) : 0;

		if (error)
			return error;
		frames.end = separator ? separator : frames.start;
	}

	int stack = profile_store_stack(parser->profile, parser->stack.items, parser->stack.count);
	int labels = store_process(parser, process);

	if (stack < 0 || labels < 0)
		return -ENOMEM;
	return profile_store_sample(parser->profile, (struct stored_sample){ stack, labels },
				    &count);
}

static int parser_start(struct parser *parser)
{
	if (profile_new(&(struct profile_type){ "samples", "count" }, 1, &parser->profile) < 0)
		return -ENOMEM;

	int key = profile_store_string(parser->profile, LABEL_PROCESS, strlen(LABEL_PROCESS));
	int path = profile_store_string(parser->profile, KERNEL_PATH, strlen(KERNEL_PATH));
	int mapping =
		profile_store_mapping(parser->profile, &(struct stored_mapping){ .path = path });

	parser->process_key = key;
	parser->kernel_mapping = mapping;
	return key < 0 || path < 0 || mapping < 0 ? -ENOMEM : 0;
}

static bool is_comment(struct span line)
{
	return *line.start == '#' && !memchr(line.start, ';', span_size(line));
}

static int parse_lines(struct parser *parser, const struct input *input)
{
	const char *data = (const char *)input->bytes.data;
	struct span text = { data, data + input->bytes.size };

	for (size_t number = 1; text.start < text.end; number++) {
		struct span line = take_line(&text);

		if (!span_size(line) || is_comment(line))
			continue;

		int64_t count = take_count(&line);
		int quoted = (int)MIN(span_size(line), QUOTED_SIZE);

		if (count < 0)
			return input_error(
				input, -EBADMSG,
				"line %zu is not a folded stack, which ends with a space "
				"and a whole number: \"%s%.*s\"",
				number, span_size(line) > QUOTED_SIZE ? "..." : "", quoted,
				line.end - quoted);

		int error = store_stack(parser, line, count);

		if (error == -ERANGE)
			return input_error(input, error, "the counts overflow at line %zu", number);
		if (error)
			return input_error(input, error, "line %zu: %m", number);
	}
	return 0;
}

bool folded_recognise(const uint8_t *head, size_t size)
{
	return text_recognise(head, MIN(size, INPUT_HEAD_SIZE));
}

int folded_read(struct input *input)
{
	CLEANUP(parser_release) struct parser parser = { 0 };
	int error = input_read_all(input);

	if (error)
		return error;
	error = text_decode(&input->bytes);
	if (error == -EILSEQ)
		return input_error(input, -EBADMSG, "it is not valid UTF-16; save it as UTF-8");
	if (error || parser_start(&parser) < 0)
		return input_error(input, -ENOMEM, "%m");
	error = parse_lines(&parser, input);
	return error ? error : input->deliver(input, parser.profile);
}
