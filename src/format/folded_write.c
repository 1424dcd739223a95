/*
 * A name is stored once and may be written a million times, so no line is ever put together in
 * memory. Samples are sorted as their lines would be, by walking two of them frame by frame.
 */
#include "format/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/stored.h"

#define NO_FRAME UINT32_MAX

struct line {
	const uint32_t *locations; /* leaf first */
	uint32_t depth;
	uint32_t process; /* a frame, or NO_FRAME */
	int64_t count;
};

struct writer {
	const struct profile *profile;
	struct intern frames; /* as they are spelled */
	struct buffer spelling;
	/* Location i has the frames from starts[i] up to starts[i + 1], outermost first. */
	ARRAY(uint32_t) location_frames;
	ARRAY(size_t) starts;
	ARRAY(uint64_t) sizes; /* of each location's text, with a separator after each frame */
	ARRAY(struct line) lines;
};

/* What is left of a line: the frames from `next` to `end`, then `depth` more locations. */
struct cursor {
	const uint32_t *next;
	const uint32_t *end;
	const uint32_t *locations;
	uint32_t depth;
};

static void writer_release(struct writer *writer)
{
	intern_release(&writer->frames);
	buffer_release(&writer->spelling);
	free(writer->location_frames.items);
	free(writer->starts.items);
	free(writer->sizes.items);
	free(writer->lines.items);
}

/* Returns the frame's number. The format has no escapes, so a ';' in a name becomes a ':'. */
static int spell(struct writer *writer, const char *name, const char *suffix)
{
	struct buffer *text = &writer->spelling;

	text->size = 0;
	buffer_append(text, name, strlen(name));
	buffer_append_string(text, suffix);
	if (text->failed)
		return -ENOMEM;
	for (char *at = (char *)text->data; (at = strchr(at, ';'));)
		*at = ':';
	return intern_add(&writer->frames, text->data, text->size - 1);
}

static int spell_location(struct writer *writer, const struct stored_location *location)
{
	const char *suffix = location->kind == FRAME_KERNEL ? FOLDED_KERNEL_SUFFIX : "";
	uint64_t size = 0;

	for (size_t i = location->line_count; i--;) {
		int frame = spell(writer, profile_line_name(writer->profile, location->lines[i]),
				  suffix);

		if (frame < 0 || array_push(&writer->location_frames, frame) < 0)
			return -ENOMEM;
		size += intern_size(&writer->frames, frame) + 1;
	}
	if (array_push(&writer->sizes, size) < 0)
		return -ENOMEM;
	return array_push(&writer->starts, writer->location_frames.count);
}

static int add_line(struct writer *writer, const struct profile_sample *sample, int64_t count)
{
	const char *process = profile_label_text(writer->profile, sample, LABEL_PROCESS);
	struct line line = { sample->locations, sample->depth, NO_FRAME, count };

	if (process || !sample->depth) {
		int frame = spell(writer, process ?: "[unknown]", "");

		if (frame < 0)
			return frame;
		line.process = frame;
	}
	return array_push(&writer->lines, line);
}

static bool has_fractions(const struct profile *profile)
{
	return text_equal(profile_unit(profile), FOLDED_FRACTION_UNIT);
}

static int gather_lines(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	size_t count_type = profile->time_kind == TIME_CPU && !has_fractions(profile)
				    ? profile_count_type(profile)
				    : profile->main_type;
	int error = array_push(&writer->starts, 0);

	for (size_t i = 0; !error && i < intern_count(&profile->locations); i++)
		error = spell_location(writer, profile_location(profile, i));
	for (size_t i = 0; !error && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (sample.values[count_type])
			error = add_line(writer, &sample, sample.values[count_type]);
	}
	return error;
}

static struct cursor cursor_of(const struct line *line)
{
	return (struct cursor){ &line->process, &line->process + (line->process != NO_FRAME),
				line->locations, line->depth };
}

static bool has_more(const struct cursor *cursor)
{
	return cursor->next < cursor->end || cursor->depth;
}

static uint32_t next_frame(const struct writer *writer, struct cursor *cursor)
{
	if (cursor->next == cursor->end) {
		const size_t *start = &writer->starts.items[cursor->locations[--cursor->depth]];

		cursor->next = writer->location_frames.items + start[0];
		cursor->end = writer->location_frames.items + start[1];
	}
	return *cursor->next++;
}

/* As strcmp() orders two different frames, each with what follows it in its line. */
static int compare_frames(const uint8_t *a, bool a_goes_on, const uint8_t *b, bool b_goes_on)
{
	while (*a && *a == *b)
		a++, b++;
	return (*a ?: a_goes_on * ';') - (*b ?: b_goes_on * ';');
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct writer *writer = context;
	struct cursor a = cursor_of(left), b = cursor_of(right);

	while (has_more(&a) && has_more(&b)) {
		if (a.next == a.end && b.next == b.end &&
		    a.locations[a.depth - 1] == b.locations[b.depth - 1]) {
			a.depth--, b.depth--;
			continue;
		}

		uint32_t of_a = next_frame(writer, &a), of_b = next_frame(writer, &b);

		if (of_a != of_b)
			return compare_frames(intern_data(&writer->frames, of_a), has_more(&a),
					      intern_data(&writer->frames, of_b), has_more(&b));
	}
	return has_more(&a) - has_more(&b);
}

static void sort_and_merge(struct writer *writer)
{
	struct line *lines = writer->lines.items;
	size_t last = 0;

	qsort_r(lines, writer->lines.count, sizeof(*lines), compare_lines, writer);
	for (size_t i = 1; i < writer->lines.count; i++) {
		if (compare_lines(&lines[last], &lines[i], writer))
			lines[++last] = lines[i];
		else
			lines[last].count += lines[i].count;
	}
	writer->lines.count = last + 1;
}

static bool is_too_large(const struct writer *writer)
{
	uint64_t size = 0;

	for (size_t i = 0; i < writer->lines.count && size <= FOLDED_MAX_SIZE; i++)
		for (size_t j = 0; j < writer->lines.items[i].depth; j++)
			size += writer->sizes.items[writer->lines.items[i].locations[j]];
	return size > FOLDED_MAX_SIZE;
}

static int put_line(const struct writer *writer, const struct line *line, FILE *out)
{
	for (struct cursor cursor = cursor_of(line); has_more(&cursor);) {
		fputs(intern_data(&writer->frames, next_frame(writer, &cursor)), out);
		fputc(has_more(&cursor) ? ';' : ' ', out);
		if (ferror(out))
			return last_error();
	}

	if (has_fractions(writer->profile))
		return fprintf(out, "%" PRId64 ".%06" PRId64 "\n", line->count / MILLION,
			       line->count % MILLION) < 0
			       ? last_error()
			       : 0;

	/* Waits are timed, not counted, and are written as microseconds. */
	int64_t count =
		writer->profile->time_kind == TIME_CPU ? line->count : MAX(line->count / 1000, 1);

	return fprintf(out, "%" PRId64 "\n", count) < 0 ? last_error() : 0;
}

int folded_write(const struct profile *profile, FILE *out)
{
	CLEANUP(writer_release) struct writer writer = { profile };
	int error = gather_lines(&writer);

	if (error || !writer.lines.count)
		return error;
	sort_and_merge(&writer);
	if (is_too_large(&writer))
		return -E2BIG;
	for (size_t i = 0; !error && i < writer.lines.count; i++)
		error = put_line(&writer, &writer.lines.items[i], out);
	return error;
}
