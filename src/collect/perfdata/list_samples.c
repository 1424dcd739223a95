/*
 * With its time as a label, each sample stays apart in a profile, and gets its names and passes the
 * filters as any other does. Windows come in order, so only each window needs sorting.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/perfdata/listing.h"
#include "format/escape.h"

#define CSV_HEADER "time,clock,process,pid,tid,thread,cpu,period,stack\n"

struct lister {
	struct perf_listing *listing;
	uint64_t count;
	bool has_begun;
};

struct row {
	const struct profile *profile;
	struct profile_sample sample;
	uint64_t clock;
	struct phrase time;
	int64_t period;
};

static int64_t number_of(const struct profile *profile, const struct profile_sample *sample,
			 const char *key)
{
	const struct stored_label *label = profile_label(profile, sample, key);

	return label ? label->number : -1;
}

static struct phrase number_cell(const struct row *row, const char *key, const char *none)
{
	int64_t number = number_of(row->profile, &row->sample, key);

	return number < 0 ? phrase_format("%s", none) : phrase_format("%" PRId64, number);
}

static const char *text_cell(const struct row *row, const char *key)
{
	return profile_label_text(row->profile, &row->sample, key) ?: "";
}

/* Each inlined call is a frame. */
struct named_frame {
	const char *function;
	const char *module; /* "" for a marker */
	uint64_t address;   /* in the module's file, as in a profile */
	bool is_leaf;
};

typedef void frame_writer(struct named_frame frame, FILE *out);

static void put_frames(const struct row *row, frame_writer *put, FILE *out)
{
	for (size_t i = 0; i < row->sample.depth; i++) {
		const struct stored_location *location =
			profile_location(row->profile, row->sample.locations[i]);

		for (size_t j = 0; j < location->line_count; j++)
			put((struct named_frame){ profile_line_name(row->profile,
								    location->lines[j]),
						  profile_module(row->profile, location->mapping),
						  location->address, !i && !j },
			    out);
	}
}

static void put_text_frame(struct named_frame frame, FILE *out)
{
	if (*frame.module)
		fprintf(out, "\t%8" PRIx64 " %s (%s)\n", frame.address, frame.function,
			frame.module);
	else
		fprintf(out, "\t%8s %s\n", "", frame.function);
}

static int put_text(const struct row *row, UNUSED bool is_first, FILE *out)
{
	fprintf(out, "%s  %" PRIu64 ".%06" PRIu64 "  %s  pid %s  tid %s (%s)  cpu %s\n",
		row->time.text, row->clock / SECOND, row->clock % SECOND / MICROSECOND,
		text_cell(row, LABEL_PROCESS), number_cell(row, LABEL_PID, "-").text,
		number_cell(row, LABEL_TID, "-").text, text_cell(row, LABEL_THREAD),
		number_cell(row, LABEL_CPU, "-").text);
	put_frames(row, put_text_frame, out);
	fputc('\n', out);
	return 0;
}

static void put_csv_frame(struct named_frame frame, FILE *out)
{
	fprintf(out, "%s%s", frame.is_leaf ? "" : ";", frame.function);
}

static int put_csv(const struct row *row, UNUSED bool is_first, FILE *out)
{
	CLEANUP(freep) char *stack = NULL;
	size_t size;
	FILE *cell = open_memstream(&stack, &size);

	if (!cell)
		return -ENOMEM;
	put_frames(row, put_csv_frame, cell);
	if (fclose(cell) != 0)
		return -ENOMEM;
	fprintf(out, "%s,%" PRIu64 ",", row->time.text, row->clock);
	escape_csv(text_cell(row, LABEL_PROCESS), out);
	fprintf(out, ",%s,%s,", number_cell(row, LABEL_PID, "").text,
		number_cell(row, LABEL_TID, "").text);
	escape_csv(text_cell(row, LABEL_THREAD), out);
	fprintf(out, ",%s,%" PRId64 ",", number_cell(row, LABEL_CPU, "").text, row->period);
	escape_csv(stack, out);
	fputc('\n', out);
	return 0;
}

static void put_json_frame(struct named_frame frame, FILE *out)
{
	fprintf(out, "%s{\"function\": ", frame.is_leaf ? "" : ", ");
	escape_json(frame.function, out);
	fputs(", \"module\": ", out);
	escape_json(frame.module, out);
	fprintf(out, ", \"address\": \"0x%" PRIx64 "\"}", frame.address);
}

static int put_json(const struct row *row, bool is_first, FILE *out)
{
	fprintf(out, "%s\n  {\"time\": \"%s\", \"clock\": %" PRIu64 ", \"process\": ",
		is_first ? "" : ",", row->time.text, row->clock);
	escape_json(text_cell(row, LABEL_PROCESS), out);
	fprintf(out, ", \"pid\": %s, \"tid\": %s, \"thread\": ",
		number_cell(row, LABEL_PID, "null").text, number_cell(row, LABEL_TID, "null").text);
	escape_json(text_cell(row, LABEL_THREAD), out);
	fprintf(out, ", \"cpu\": %s, \"period\": %" PRId64 ", \"stack\": [",
		number_cell(row, LABEL_CPU, "null").text, row->period);
	put_frames(row, put_json_frame, out);
	fputs("]}", out);
	return 0;
}

static const struct {
	const char *start;
	int (*put)(const struct row *row, bool is_first, FILE *out);
	const char *end;
} styles[] = {
	[GRID_TEXT] = { "", put_text, "" },
	[GRID_CSV] = { CSV_HEADER, put_csv, "" },
	[GRID_JSON] = { "[", put_json, "\n]\n" },
};

struct timed {
	uint64_t clock;
	size_t sample;
};

static int compare_times(const void *left, const void *right)
{
	const struct timed *a = left, *b = right;

	return COMPARE(a->clock, b->clock) ?: COMPARE(a->sample, b->sample);
}

/* Samples that are alike even in time have been added up, and are parted again here. */
static int put_sample(struct lister *lister, const struct profile *profile, struct timed timed,
		      uint64_t wall_offset)
{
	const struct perf_listing *listing = lister->listing;
	struct row row = { profile, profile_sample(profile, timed.sample), timed.clock,
			   listing_time(listing, timed.clock + wall_offset) };
	int64_t count = row.sample.values[profile_count_type(profile)];
	int r = 0;

	row.period = row.sample.value / MAX(count, 1);
	for (; r == 0 && count > 0 && lister->count < (listing->limit ?: UINT64_MAX); count--)
		r = styles[listing->style].put(&row, lister->count++ == 0, listing->out);
	return r;
}

static int put_window(void *context, const struct perf_reader *reader,
		      const struct profile *profile)
{
	struct lister *lister = context;
	const struct perf_listing *listing = lister->listing;
	CLEANUP(freep) bool *kept = filter_apply(listing->filter, profile);
	CLEANUP(freep)
	struct timed *order = calloc(profile_sample_count(profile) + 1, sizeof(*order));
	size_t count = 0;
	int r = kept && order ? 0 : -ENOMEM;

	if (!lister->has_begun) {
		recording_explain_times(reader);
		fputs(styles[listing->style].start, listing->out);
		lister->has_begun = true;
	}
	for (size_t i = 0; r == 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		if (kept[i])
			order[count++] =
				(struct timed){ number_of(profile, &sample, LABEL_TIME), i };
	}
	if (count)
		qsort(order, count, sizeof(*order), compare_times);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = put_sample(lister, profile, order[i], perf_reader_wall_offset(reader));
	if (r == 0 && fflush(listing->out) != 0)
		r = last_error();
	if (r < 0)
		return log_error(r, "cannot write the samples: %m");
	return lister->count == (listing->limit ?: UINT64_MAX) ? -ECANCELED : 0;
}

int list_samples(struct perf_listing *listing)
{
	struct replay_options options = recording_replay_options(&listing->input);
	struct lister lister = { listing };

	options.with_times = true;
	options.on_window = put_window;
	options.context = &lister;

	int r = recording_replay(&options);

	if (r < 0 && r != -ECANCELED)
		return r;
	fputs(styles[listing->style].end, listing->out);
	return 0;
}
