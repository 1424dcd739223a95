#include "format/folded.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/stored.h"

struct lines {
	struct intern texts;
	ARRAY(struct line {
		const char *text;
		int64_t count;
	})
	counted;
};

static void lines_release(struct lines *lines)
{
	intern_release(&lines->texts);
	free(lines->counted.items);
}

/* The format has no escapes, so a ';' in a name becomes a ':'. */
static void append_frame(struct buffer *line, const char *name)
{
	size_t size = strlen(name);

	if (line->size)
		buffer_append(line, ";", 1);
	buffer_append(line, name, size);
	if (line->failed)
		return;

	uint8_t *end = line->data + line->size;

	for (uint8_t *at = end - size; (at = memchr(at, ';', end - at));)
		*at = ':';
}

static void append_stack(struct buffer *line, const struct profile *profile,
			 const struct profile_sample *sample)
{
	const char *process = profile_label_text(profile, sample, LABEL_PROCESS);

	if (process)
		append_frame(line, process);
	for (size_t i = sample->depth; i-- && line->size <= PROFILE_MAX_FOOTPRINT;) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		for (size_t j = location->line_count; j--;) {
			append_frame(line, profile_line_name(profile, location->lines[j]));
			if (location->kind == FRAME_KERNEL)
				buffer_append(line, FOLDED_KERNEL_SUFFIX,
					      strlen(FOLDED_KERNEL_SUFFIX));
		}
	}
	if (!line->size)
		append_frame(line, "[unknown]");
}

static int gather_lines(const struct profile *profile, struct lines *lines)
{
	CLEANUP(buffer_release) struct buffer text = { 0 };
	size_t count_type = profile_count_type(profile);

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		int64_t count = sample.values[count_type];

		if (!count)
			continue;
		text.size = 0;
		append_stack(&text, profile, &sample);
		if (text.size + lines->texts.bytes.size > PROFILE_MAX_FOOTPRINT)
			return -EFBIG;

		int number =
			text.failed ? -ENOMEM : intern_add(&lines->texts, text.data, text.size);

		if (number < 0 || ((size_t)number == lines->counted.count &&
				   array_push(&lines->counted, (struct line){ 0 }) < 0))
			return -ENOMEM;
		lines->counted.items[number].count += count;
	}
	for (size_t i = 0; i < lines->counted.count; i++)
		lines->counted.items[i].text = intern_data(&lines->texts, i);
	return 0;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

int folded_write(const struct profile *profile, FILE *out)
{
	CLEANUP(lines_release) struct lines lines = { 0 };
	int error = gather_lines(profile, &lines);

	if (error || !lines.counted.count)
		return error;
	qsort(lines.counted.items, lines.counted.count, sizeof(struct line), compare_lines);
	for (size_t i = 0; i < lines.counted.count; i++) {
		const struct line *line = &lines.counted.items[i];

		if (fputs(line->text, out) < 0 || fprintf(out, " %" PRId64 "\n", line->count) < 0)
			return last_error();
	}
	return 0;
}
