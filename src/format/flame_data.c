#include "format/flame_data.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/escape.h"
#include "format/flame_colours.h"

/* Samples that the page cannot tell apart are summed into one entry. */
struct entry {
	uint32_t stack;
	uint32_t slice;
	uint32_t owner;
};

static int add_sample(struct flame_data *data, size_t number)
{
	const struct profile *profile = data->measures.profile;
	struct profile_sample sample = profile_sample(profile, number);
	const char *names[] = { profile_label_text(profile, &sample, LABEL_SERVICE),
				profile_label_text(profile, &sample, LABEL_PROCESS) };
	int owner = intern_add(&data->owners, names, sizeof(names));
	struct entry key = { data->flame.sample_stacks[number], sample.stored.slice, owner };
	int entry = intern_add(&data->entries, &key, sizeof(key));

	if (owner < 0 || entry < 0)
		return -ENOMEM;
	for (size_t i = 0; i < data->measures.count; i++) {
		size_t place = (size_t)entry * data->measures.count + i;

		if (place == data->amounts.count &&
		    array_push(&data->amounts, (struct amount){ 0 }) < 0)
			return -ENOMEM;
		amount_add(&data->amounts.items[place],
			   flame_measures_apply(&data->measures, i, &sample));
	}
	return 0;
}

int flame_data_build(struct flame_data *data, const struct view *view)
{
	struct view whole = *view;
	int error = flame_measures_find(&data->measures, view);

	data->view = view;
	whole.profile = data->measures.profile;
	if (!error)
		error = flame_build(&data->flame, &whole);
	for (size_t i = 0; !error && i < profile_sample_count(whole.profile); i++)
		error = add_sample(data, i);
	return error;
}

void flame_data_release(struct flame_data *data)
{
	flame_release(&data->flame);
	flame_measures_release(&data->measures);
	intern_release(&data->owners);
	intern_release(&data->entries);
	free(data->amounts.items);
}

/* One item of a list, which is left open. */
static void open_pair(size_t number, const char *first, const char *second, FILE *out)
{
	fputs(number ? ",\n[" : "[", out);
	escape_json(first, out);
	fputc(',', out);
	escape_json(second, out);
}

static void put_measures(const struct flame_measures *measures, FILE *out)
{
	fprintf(out, "\"shown\":%zu,\"measures\":[", measures->shown);
	for (size_t i = 0; i < measures->count; i++) {
		const struct flame_measure *measure = &measures->items[i];

		open_pair(i, measure->name, measure->unit, out);
		fputc(',', out);
		escape_json(measure->title, out);
		fputc(',', out);
		escape_json(measure->summary, out);
		fputs(measure->time.kind == TIME_CPU ? ",\"CPUs\"]" : ",\"threads\"]", out);
	}
	fputc(']', out);
}

static void put_frames(const struct flame *flame, FILE *out)
{
	fputs(",\n\"kinds\":[", out);
	for (size_t i = 0; i < ARRAY_SIZE(flame_colours); i++) {
		open_pair(i, flame_colours[i].name, flame_colours[i].meaning, out);
		fputc(']', out);
	}
	fputs("],\n\"frames\":[", out);
	for (size_t i = 0; i < flame->frames.count; i++) {
		const struct flame_frame *frame = &flame->frames.items[i];

		open_pair(i, frame->name, frame->module, out);
		fprintf(out, ",%u]", frame->kind);
	}
	fputc(']', out);
}

static void put_stacks(const struct flame *flame, FILE *out)
{
	fputs(",\n\"stacks\":[", out);
	for (size_t i = 0; i < flame->stacks.count; i++) {
		const struct flame_stack *stack = &flame->stacks.items[i];

		fprintf(out, "%s%" PRIu32 ",%" PRIu32, i ? ",\n" : "", stack->depth, stack->shared);
		for (size_t j = stack->shared; j < stack->depth; j++)
			fprintf(out, ",%" PRIu32, stack->frames[j]);
	}
	fputc(']', out);
}

static void put_entries(const struct flame_data *data, FILE *out)
{
	const struct amount *amount = data->amounts.items;

	fputs(",\n\"owners\":[", out);
	for (size_t i = 0; i < intern_count(&data->owners); i++) {
		const char *const *names = intern_data(&data->owners, i);

		open_pair(i, names[0] ?: "", names[1] ?: "", out);
		fputc(']', out);
	}
	fputs("],\n\"entries\":[", out);
	for (size_t i = 0; i < intern_count(&data->entries); i++) {
		const struct entry *entry = intern_data(&data->entries, i);

		fprintf(out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu32, i ? ",\n" : "", entry->stack,
			entry->slice, entry->owner);
		for (size_t j = 0; j < data->measures.count; j++, amount++)
			fprintf(out, ",%" PRId64 ",%" PRId64, amount->value, amount->samples);
	}
	fputc(']', out);
}

static void put_slices(const struct profile *profile, FILE *out)
{
	fputs(",\n\"slices\":[", out);
	for (size_t i = 0; i < profile->slices.count; i++) {
		const struct slice *slice = &profile->slices.items[i];

		fprintf(out, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", i ? "," : "",
			slice->wall_start / MILLISECOND, slice->wall_end / MILLISECOND,
			slice->duration);
	}
	fputc(']', out);
}

/* The page tells the time as its summary does, wherever it is read. */
static void put_zones(const struct view *view, FILE *out)
{
	struct tm last = { 0 };

	fputs(",\n\"zones\":[", out);
	for (size_t i = 0; i < 2 * view->profile->slices.count; i++) {
		const struct slice *slice = &view->profile->slices.items[i / 2];
		uint64_t wall = i % 2 ? slice->wall_end : slice->wall_start;
		time_t seconds = (time_t)(wall / SECOND);
		struct tm parts;

		if (!(view->utc ? gmtime_r : localtime_r)(&seconds, &parts) ||
		    (last.tm_zone && parts.tm_gmtoff == last.tm_gmtoff))
			continue;
		fprintf(out, "%s[%" PRIu64 ",%ld,", last.tm_zone ? "," : "", wall / MILLISECOND,
			parts.tm_gmtoff * 1000);
		escape_json(view->utc ? "UTC" : parts.tm_zone, out);
		fputc(']', out);
		last = parts;
	}
	fputc(']', out);
}

static void put_comparison(const struct comparison *comparison, FILE *out)
{
	const struct amount *totals = comparison->totals;

	fprintf(out,
		",\n\"comparison\":{\"scale\":%.17g,\"comparesShares\":%s,\"chanceOfAfter\":%.17g,"
		"\"threshold\":%g,\"minChange\":%g,\"minShare\":%g,"
		"\"values\":[%" PRId64 ",%" PRId64 "],\"samples\":%" PRId64 "}",
		comparison->scale, comparison->compares_shares ? "true" : "false",
		comparison->chance_of_after, comparison->threshold, COMPARISON_MIN_CHANGE,
		COMPARISON_MIN_SHARE, totals[BEFORE].value, totals[AFTER].value,
		totals[BEFORE].samples + totals[AFTER].samples);
}

void flame_data_write(const struct flame_data *data, FILE *out)
{
	const struct view *view = data->view;

	fputc('{', out);
	put_measures(&data->measures, out);
	if (view->comparison)
		put_comparison(view->comparison, out);
	put_slices(view->profile, out);
	put_zones(view, out);
	put_frames(&data->flame, out);
	put_stacks(&data->flame, out);
	put_entries(data, out);
	fputc('}', out);
}
