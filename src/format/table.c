/*
 * Text is for people: amounts have units, and what is of little use is left out. CSV and JSON are
 * for programs: amounts are whole numbers, and the columns depend only on the options.
 */
#include "format/table.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/escape.h"
#include "format/phrase.h"

#define MAX_LABEL_KEY 256 /* in a column's name */

struct table {
	const struct view *view;
	const struct profile *profile;
	enum grid_style style;
	struct breakdown breakdown;
	int64_t *slice_totals;
	size_t rows_left_out;
	const struct comparison_row *changes; /* those of the section being written */
	size_t room;			      /* how many more of them --limit allows */
};

static const struct subject no_subject = { "", "", "", "", "", 0, -1 };

static void table_release(struct table *table)
{
	breakdown_release(&table->breakdown);
	free(table->slice_totals);
}

static struct phrase integer_or_none(int64_t number)
{
	return number < 0 ? (struct phrase){ "" } : phrase_format("%" PRId64, number);
}

static struct phrase amount_cell(const struct table *table, int64_t value)
{
	if (table->style == GRID_TEXT)
		return phrase_amount((double)value, profile_unit(table->profile));
	return phrase_format("%" PRId64, value);
}

/* The name of a column that has a shorter one in text. */
static const char *column(const struct table *table, const char *name, const char *in_text)
{
	return table->style == GRID_TEXT ? in_text : name;
}

static struct phrase percent_cell(const struct table *table, int64_t part, int64_t whole)
{
	return phrase_format("%.2f%s", 100.0 * (double)part / (double)MAX(whole, 1),
			     table->style == GRID_TEXT ? "%" : "");
}

static void put_source(struct grid *grid, const struct table *table, const struct subject *subject)
{
	char source[NAME_MAX + sizeof(":") + sizeof(struct phrase)];

	if (table->style != GRID_TEXT) {
		grid_text(grid, "file", subject->file);
		grid_number(grid, "line", integer_or_none(subject->number).text);
		return;
	}
	snprintf(source, sizeof(source), "%.*s%s%s", NAME_MAX,
		 *subject->file ? path_name(subject->file) : "-", subject->number < 0 ? "" : ":",
		 integer_or_none(subject->number).text);
	text_clean(source, strlen(source)); /* it may have been cut inside a character */
	grid_text(grid, "line", source);
}

/* The column has the label's key, unless the table has a column of that name already. */
static void put_label(struct grid *grid, const struct table *table, const struct subject *subject)
{
	const char *key = table->view->rows.label;
	char name[sizeof("label_") + MAX_LABEL_KEY];

	snprintf(name, sizeof(name), "%s%s", grid_has_column(grid, key) ? "label_" : "", key);
	if (*subject->name)
		grid_text(grid, name, subject->name);
	else
		grid_number(grid, name, phrase_format("%" PRId64, subject->number).text);
	if (text_equal(key, LABEL_PID))
		grid_text(grid, "process", subject->process);
}

/* The function comes last, since it is the one that can be very long. */
static void put_subject(struct grid *grid, const struct table *table, const struct subject *subject)
{
	enum breakdown_by by = table->view->rows.by;

	if (by == BY_LABEL) {
		put_label(grid, table, subject);
		return;
	}
	if (by == BY_CPU) {
		grid_number(grid, "cpu", integer_or_none(subject->number).text);
		return;
	}
	if (by == BY_THREAD) {
		grid_text(grid, "process", subject->process);
		grid_number(grid, "tid", integer_or_none(subject->number).text);
	}
	if (by <= BY_ADDRESS)
		grid_text(grid, "module", subject->module);
	if (by == BY_ADDRESS && table->style != GRID_TEXT)
		grid_text(grid, "build_id", subject->build_id);
	if (by == BY_ADDRESS)
		grid_text(grid, "address", phrase_format("0x%" PRIx64, subject->address).text);
	if (by == BY_LINE || by == BY_ADDRESS)
		put_source(grid, table, subject);
	grid_text(grid, by <= BY_ADDRESS ? "function" : breakdown_key(&table->view->rows),
		  subject->name);
}

/* How many CPUs the row kept busy, or how many threads it held, on average. */
static void put_cpus(struct grid *grid, const struct table *table, int64_t value, uint64_t duration)
{
	struct phrase cpus = { "" };

	if (duration && text_equal(profile_unit(table->profile), UNIT_NANOSECONDS))
		cpus = phrase_format("%.3f", (double)value / (double)duration);
	grid_number(grid, table->profile->time_kind == TIME_CPU ? "cpus" : "threads", cpus.text);
}

/* With milliseconds, if the step has any. Then one of two slices in a row shows it. */
static struct phrase slice_time(const struct table *table, uint64_t wall)
{
	const struct slice *slices = table->profile->slices.items;
	struct phrase time = phrase_time(wall, table->view->utc, false);

	if (!(slices[0].key % SECOND) && !(slices[table->profile->slices.count > 1].key % SECOND) &&
	    !(wall % SECOND))
		return time;
	return phrase_format("%.19s.%03" PRIu64, time.text, wall % SECOND / MILLISECOND);
}

static void put_profile_row(struct grid *grid, size_t number, const void *context)
{
	const struct table *table = context;
	const struct view *view = table->view;
	const struct profile *profile = table->profile;
	bool header = number == GRID_HEADER, text = table->style == GRID_TEXT;
	bool by_label = breakdown_by_label(view->rows.by);
	struct breakdown_row row =
		header ? (struct breakdown_row){ 0 } : table->breakdown.rows.items[number];
	struct slice slice = { .duration = profile->duration };
	int64_t whole = table->slice_totals[row.slice];

	if (view->rows.sliced && !header)
		slice = profile->slices.items[row.slice];
	if (view->rows.sliced)
		grid_text(grid, "time",
			  (text ? slice_time(table, slice.key) : phrase_timestamp(slice.key)).text);
	if (!by_label || !text) {
		grid_number(grid, "self", amount_cell(table, row.self.value).text);
		grid_number(grid, column(table, "self_percent", "self%"),
			    percent_cell(table, row.self.value, whole).text);
	}
	grid_number(grid, "total", amount_cell(table, row.total.value).text);
	grid_number(grid, column(table, "total_percent", "total%"),
		    percent_cell(table, row.total.value, whole).text);
	if (!text) {
		grid_number(grid, "self_samples", integer_or_none(row.self.samples).text);
		grid_number(grid, "total_samples", integer_or_none(row.total.samples).text);
	}
	if (by_label || view->rows.sliced)
		put_cpus(grid, table, row.self.value, slice.duration);
	if (table->style == GRID_CSV)
		grid_text(grid, "unit", profile_unit(profile));
	put_subject(grid, table,
		    header ? &no_subject : &table->breakdown.subjects.items[row.subject]);
}

/* Keeps the first `limit` rows of each slice, and returns how many others there were. */
static size_t cut_rows(struct breakdown *breakdown, size_t limit)
{
	size_t count = breakdown->rows.count, rank = 0;
	uint32_t slice = 0;

	breakdown->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct breakdown_row row = breakdown->rows.items[i];

		rank = row.slice == slice ? rank + 1 : 1;
		slice = row.slice;
		if (!limit || rank <= limit)
			breakdown->rows.items[breakdown->rows.count++] = row;
	}
	return count - breakdown->rows.count;
}

static void note_rows_left_out(size_t count, FILE *out)
{
	if (count)
		fprintf(out, "(%zu more row%s; --limit sets how many)\n", count,
			count == 1 ? "" : "s");
}

static void open_json(const struct table *table, FILE *out)
{
	fputs("{\n  \"by\": ", out);
	escape_json(breakdown_key(&table->view->rows), out);
	fputs(",\n  \"type\": ", out);
	escape_json(profile_measure(table->profile), out);
	fputs(",\n  \"unit\": ", out);
	escape_json(profile_unit(table->profile), out);
	if (table->profile->time_kind != TIME_CPU)
		fprintf(out, ",\n  \"idle_hidden\": %" PRIu64, table->profile->idle_hidden);
	fputs(",\n  ", out);
}

static void put_json_extent(struct amount total, uint64_t wall_start, uint64_t duration, FILE *out)
{
	fprintf(out, "\"total\": %" PRId64 ", \"samples\": %" PRId64 ", \"start\": ", total.value,
		total.samples);
	if (wall_start)
		escape_json(phrase_timestamp(wall_start).text, out);
	else
		fputs("null", out);
	fprintf(out, ", \"duration\": %" PRIu64, duration);
}

static int write_profile(struct table *table, FILE *out)
{
	const struct profile *profile = table->profile;
	const struct view *view = table->view;

	table->slice_totals = calloc(profile->slices.count + 1, sizeof(*table->slice_totals));
	if (!table->slice_totals || breakdown_build(&table->breakdown, profile, &view->rows) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		table->slice_totals[view->rows.sliced ? sample.stored.slice : 0] += sample.value;
	}

	table->rows_left_out = cut_rows(&table->breakdown, view->limit);
	if (table->style == GRID_JSON) {
		put_json_extent((struct amount){ profile->totals[profile->main_type],
						 profile->totals[profile_count_type(profile)] },
				profile->wall_start, profile->duration, out);
		fputs(",\n  \"rows\": ", out);
	}
	grid_write(table->style, table->breakdown.rows.count, put_profile_row, table, out);
	return 0;
}

int table_write_rows(const struct view *view, FILE *out)
{
	CLEANUP(table_release) struct table table = { view, view->profile, GRID_TEXT };

	return write_profile(&table, out);
}

static void put_change_for_people(struct grid *grid, const struct table *table,
				  const struct change *change)
{
	const char *unit = profile_unit(table->profile);
	double growth = change->after - change->before, ratio = change_ratio(change);

	grid_number(grid, "before", phrase_amount(change->before, unit).text);
	grid_number(grid, "after", phrase_amount(change->after, unit).text);
	grid_number(grid, "change",
		    phrase_format("%s%s", growth > 0 ? "+" : "", phrase_amount(growth, unit).text)
			    .text);
	grid_number(grid, "change%",
		    isinf(ratio) ? "new" : phrase_format("%+.1f%%", 100 * ratio).text);
}

static void put_change_for_programs(struct grid *grid, const char *kind,
				    const struct change *change)
{
	double ratio = change_ratio(change);

	grid_number(grid, phrase_format("%s_before", kind).text,
		    phrase_format("%.0f", change->before).text);
	grid_number(grid, phrase_format("%s_after", kind).text,
		    phrase_format("%.0f", change->after).text);
	grid_number(grid, phrase_format("%s_change_percent", kind).text,
		    isinf(ratio) ? "" : phrase_format("%.2f", 100 * ratio).text);
	grid_text(grid, phrase_format("%s_verdict", kind).text, verdict_name(change->verdict));
}

static void put_comparison_row(struct grid *grid, size_t number, const void *context)
{
	const struct table *table = context;
	struct comparison_row row = { &no_subject };

	if (number != GRID_HEADER)
		row = table->changes[number];
	if (table->style == GRID_TEXT) {
		put_change_for_people(grid, table, comparison_row_change(&row));
	} else {
		put_change_for_programs(grid, "self", &row.self);
		put_change_for_programs(grid, "total", &row.total);
	}
	if (table->style == GRID_CSV)
		grid_text(grid, "unit", profile_unit(table->profile));
	put_subject(grid, table, row.subject);
}

static void write_section(struct table *table, const char *title, size_t count, FILE *out)
{
	count = MIN(count, table->room);
	if (!count)
		return;
	fprintf(out, "%s\n", title);
	grid_write(GRID_TEXT, count, put_comparison_row, table, out);
	table->changes += count;
	table->room -= count;
}

static void note_no_change(const struct comparison *comparison, bool totals_changed, FILE *out)
{
	fprintf(out, "%s changed by more than sampling noise.\n",
		totals_changed ? "No self time" : "Nothing");
	/* A job that became slower also lasted longer, and scaling takes some of that away. */
	if (comparison->normalization == NORMALIZE_TIME && fabs(comparison->scale - 1) > 0.02)
		fputs("If these are two runs of one fixed job, --normalize none is the sharper "
		      "test.\n",
		      out);
}

static void write_comparison(struct table *table, FILE *out)
{
	const struct comparison *comparison = table->view->comparison;
	size_t in_itself = 0, in_callees = 0;

	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct comparison_row *row = &comparison->rows.items[i];

		in_itself += row->self.verdict != VERDICT_NOISE;
		in_callees += !row->self.verdict && row->total.verdict;
	}

	size_t noise = comparison->rows.count - in_itself - in_callees;

	table->room = MIN(comparison->rows.count, table->view->limit ?: SIZE_MAX);
	table->rows_left_out = comparison->rows.count - table->room;
	table->changes = comparison->rows.items;
	if (table->style == GRID_TEXT) {
		if (!in_itself)
			note_no_change(comparison, in_callees, out);
		write_section(table, "Changed (self):", in_itself, out);
		write_section(table, "\nChanged through what they call (total):", in_callees, out);
		write_section(table, "\nWithin sampling noise (self):", noise, out);
		return;
	}
	if (table->style == GRID_JSON) {
		for (enum side side = BEFORE; side <= AFTER; side++) {
			const struct slice *slice = &table->profile->slices.items[side];

			fputs(side == BEFORE ? "\"before\": {" : "\"after\": {", out);
			put_json_extent(comparison->totals[side], slice->wall_start,
					slice->duration, out);
			fputs("},\n  ", out);
		}
		fprintf(out, "\"normalize\": \"%s\", \"scale\": %.9g,\n  \"rows\": ",
			normalization_name(comparison->normalization), comparison->scale);
	}
	grid_write(table->style, table->room, put_comparison_row, table, out);
}

int table_write(const struct view *view, enum grid_style style, FILE *out)
{
	CLEANUP(table_release) struct table table = { view, view->profile, style };
	CLEANUP(freep) char *summary = view_summary(view);

	if (!summary)
		return -ENOMEM;
	if (style == GRID_TEXT)
		fprintf(out, "%s\n%s\n", summary, view->note ?: "");
	if (style == GRID_JSON)
		open_json(&table, out);
	if (view->comparison)
		write_comparison(&table, out);
	else if (write_profile(&table, out) < 0)
		return -ENOMEM;
	if (style == GRID_TEXT)
		note_rows_left_out(table.rows_left_out, out);
	if (style == GRID_JSON)
		fputs("\n}\n", out);
	return ferror(out) ? last_error() : 0;
}
