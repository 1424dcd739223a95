#include "format/format.h"

#include "base/text.h"
#include "base/text_load.h"
#include "format/firefox.h"
#include "format/flame.h"
#include "format/folded.h"
#include "format/perf_script.h"
#include "format/pprof.h"
#include "format/table.h"

static int show_text(const struct view *view, FILE *out)
{
	return table_write(view, GRID_TEXT, out);
}

static int show_csv(const struct view *view, FILE *out)
{
	return table_write(view, GRID_CSV, out);
}

static int show_json(const struct view *view, FILE *out)
{
	return table_write(view, GRID_JSON, out);
}

/* Defines a format's `write` as its `show` with no choices made. */
#define DEFINE_WRITE(name, show)                                        \
	static int name(const struct profile *profile, FILE *out)       \
	{                                                               \
		return show(&(struct view){ .profile = profile }, out); \
	}
DEFINE_WRITE(write_html, flame_write_html)
DEFINE_WRITE(write_svg, flame_write_svg)
DEFINE_WRITE(write_text, show_text)
DEFINE_WRITE(write_csv, show_csv)
DEFINE_WRITE(write_json, show_json)

/* Readers are asked in this order. That of folded stacks takes any text, so it is the last. */
static const struct format formats[] = {
	{ "pprof",
	  { ".pb.gz", ".pprof" },
	  "pilotlight report",
	  pprof_write,
	  .reader = { "pprof", pprof_recognise, pprof_read },
	  .stores_waits = true,
	  .stores_frames = true },
	{ .reader = { "perf script", perf_script_recognise, perf_script_read, .is_text = true } },
	{ "folded",
	  { ".folded" },
	  "pilotlight report",
	  folded_write,
	  .reader = { "folded stacks", folded_recognise, folded_read, .is_text = true } },
	{ "html", { ".html" }, "xdg-open", write_html, flame_write_html },
	{ "svg", { ".svg" }, "xdg-open", write_svg, flame_write_svg },
	{ "firefox",
	  { ".profile.json.gz" },
	  "https://profiler.firefox.com, loading",
	  firefox_write,
	  .needs_times = true },
	{ "text", { ".txt" }, "less", write_text, show_text },
	{ "csv", { ".csv" }, "less", write_csv, show_csv },
	{ "json", { ".json" }, "less", write_json, show_json },
	{ "perf", { ".data" }, "pilotlight report" },
};

struct readers {
	const struct input_reader *others;
	size_t other_count;
};

/* NULL past the last. */
static const struct input_reader *reader_at(struct readers readers, size_t index)
{
	if (index < readers.other_count)
		return &readers.others[index];
	index -= readers.other_count;
	return index < ARRAY_SIZE(formats) ? &formats[index].reader : NULL;
}

static const struct input_reader *find_reader(struct readers readers, const struct input *input)
{
	const struct input_reader *reader;

	for (size_t i = 0; (reader = reader_at(readers, i)); i++)
		if (reader->name && reader->is_text == input->is_decoded &&
		    reader->recognise(input->bytes.data, input->bytes.size))
			break;
	return reader;
}

static int refuse_kind(struct readers readers, const struct input *input)
{
	const struct input_reader *reader;
	char kinds[256] = "";

	for (size_t i = 0; (reader = reader_at(readers, i)); i++)
		if (reader->name)
			snprintf(kinds + strlen(kinds), sizeof(kinds) - strlen(kinds), "%s%s",
				 *kinds ? ", " : "", reader->name);
	return input_error(input, -EBADMSG, "it is not a profile of a known kind (%s)", kinds);
}

int format_read(struct input *input, const struct input_reader *others, size_t other_count)
{
	struct readers readers = { others, other_count };

	if (!input->bytes.size)
		return input_error(input, -ENODATA, "it is empty");

	const struct input_reader *reader = find_reader(readers, input);

	if (!reader && text_recognise(input->bytes.data, MIN(input->bytes.size, INPUT_HEAD_SIZE))) {
		int error = input_read_text(input);

		if (error)
			return error;
		reader = find_reader(readers, input);
	}
	return reader ? reader->read(input) : refuse_kind(readers, input);
}

const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].name && text_equal(formats[i].name, name))
			return &formats[i];
	return NULL;
}

const struct format *format_by_path(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (const char *const *ending = formats[i].endings; *ending; ending++)
			if (text_ends_with(path, *ending))
				return &formats[i];
	return NULL;
}

const char *format_choices(void)
{
	static _Thread_local char text[256];
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats) && size < sizeof(text); i++) {
		const char *const *endings = formats[i].endings;

		if (!formats[i].name)
			continue;
		size += snprintf(text + size, sizeof(text) - size, "%s%s (%s%s%s)",
				 size ? ", " : "", formats[i].name, endings[0],
				 endings[1] ? ", " : "", endings[1] ? endings[1] : "");
	}
	return text;
}

int format_top_functions(const struct profile *profile, size_t count, FILE *out)
{
	CLEANUP(breakdown_release) struct breakdown functions = { 0 };
	int error =
		breakdown_build(&functions, profile, &(struct breakdown_options){ BY_FUNCTION });
	double whole = (double)profile->totals[profile->main_type];

	for (size_t i = 0; !error && i < MIN(count, functions.rows.count); i++) {
		const struct breakdown_row *row = &functions.rows.items[i];

		if (row->self.value)
			fprintf(out, "%6.1f%%  %s\n", 100.0 * (double)row->self.value / whole,
				functions.subjects.items[row->subject].name);
	}
	return !error && ferror(out) ? last_error() : error;
}
