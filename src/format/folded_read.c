#include "format/folded.h"

#include "base/text_load.h"
#include "format/folded_roots.h"
#include "profile/stored.h"

#define JIT_SUFFIX "_[j]" /* other tools write it */

struct count {
	uint64_t whole;
	uint64_t millionths;
};

/* A first pass learns what kind of file it is, and a second stores its stacks. */
struct parser {
	struct folded_roots roots;
	bool has_fractions;
	size_t line_count;
	size_t lines_with_two_counts;

	struct profile *profile;
	uint64_t carried; /* millionths, so that the rounded counts add up to the total */
	uint32_t process_key;
	uint32_t kernel_mapping;
	struct intern frames;	   /* as they are spelled */
	ARRAY(uint32_t) locations; /* of each of those */
	ARRAY(uint32_t) stack;
};

static void parser_release(struct parser *parser)
{
	folded_roots_release(&parser->roots);
	profile_free(parser->profile);
	intern_release(&parser->frames);
	free(parser->locations.items);
	free(parser->stack.items);
}

/* Cuts the count off the end of a line, if there is one, and something before it. */
static bool take_count(struct span *line, struct count *ret)
{
	struct span rest = *line, word = span_take_last_word(&rest);

	if (!span_size(rest) || !span_take_decimal(&word, MILLION, &ret->whole, &ret->millionths) ||
	    span_size(word) || ret->whole > INT64_MAX)
		return false;
	*line = rest;
	return true;
}

static int survey_stack(struct parser *parser, struct span frames, struct count count)
{
	struct span rest = frames;

	parser->has_fractions |= count.millionths != 0;
	parser->line_count++;
	parser->lines_with_two_counts += take_count(&rest, &count);
	return folded_roots_add(&parser->roots, frames);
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

static int store_sample(struct parser *parser, struct stored_sample sample, struct count count)
{
	int64_t values[] = { (int64_t)count.whole, 0 };

	if (parser->has_fractions) {
		if (count.whole >= INT64_MAX / MILLION)
			return -ERANGE;
		parser->carried += count.millionths;
		values[0] += parser->carried >= MILLION;
		values[1] = (int64_t)(count.whole * MILLION + count.millionths);
		parser->carried %= MILLION;
	}
	return profile_store_sample(parser->profile, sample, values);
}

static int store_stack(struct parser *parser, struct span frames, struct count count)
{
	struct span process = folded_roots_take_process(&parser->roots, &frames);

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
	return store_sample(parser, (struct stored_sample){ stack, labels }, count);
}

static int parser_start(struct parser *parser)
{
	static const struct profile_type types[] = { { "samples", "count" },
						     { "weight", FOLDED_FRACTION_UNIT } };

	parser->carried = MILLION / 2;
	if (profile_new(types, parser->has_fractions ? 2 : 1, &parser->profile) < 0)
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

static int parse_lines(struct parser *parser, const struct input *input,
		       int (*take_stack)(struct parser *parser, struct span frames,
					 struct count count))
{
	struct span text = span_of(input->bytes.data, input->bytes.size);

	for (size_t number = 1; span_size(text); number++) {
		struct span line = span_take_line(&text);
		struct count count;

		if (!span_size(line) || is_comment(line))
			continue;
		if (!take_count(&line, &count))
			return span_refuse_line(
				input, number, line,
				"a folded stack, which ends with a space and a number");

		int error = take_stack(parser, line, count);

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
	int error = input_read_text(input) ?: parse_lines(&parser, input, survey_stack);

	if (error)
		return error;
	if (parser.line_count && parser.lines_with_two_counts == parser.line_count)
		return input_error(input, -EBADMSG,
				   "every line has two counts, as in a differential folded file; "
				   "give the two profiles to 'pilotlight diff'");
	if (parser_start(&parser) < 0)
		return input_error(input, -ENOMEM, "%m");
	return parse_lines(&parser, input, store_stack) ?: input->deliver(input, parser.profile);
}
