/*
 * The page is page/page.html, with each {{NAME}} in it replaced. The data is JSON, and the
 * comment at the top of page/model.js describes it.
 */
#include "format/flame.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/embed.h"
#include "format/escape.h"

EMBED(flame_page, "src/format/page/page.html");
EMBED(flame_page_colours, "src/format/page/colours.css");
EMBED(flame_page_style, "src/format/page/page.css");
EMBED(flame_page_model, "src/format/page/model.js");
EMBED(flame_page_graph, "src/format/page/graph.js");
EMBED(flame_page_strip, "src/format/page/strip.js");
EMBED(flame_page_main, "src/format/page/main.js");

/* Samples that the page cannot tell apart are summed into one entry. */
struct entry_key {
	uint32_t stack;
	uint32_t slice;
	uint32_t owner;
};

struct page {
	const struct view *view;
	char *summary;
	struct flame flame;
	struct intern owners; /* pairs of strings: service and process */
	struct intern entry_keys;
	ARRAY(struct amount) entries;
};

static void page_release(struct page *page)
{
	free(page->summary);
	flame_release(&page->flame);
	intern_release(&page->owners);
	intern_release(&page->entry_keys);
	free(page->entries.items);
}

static int gather_entries(struct page *page)
{
	const struct profile *profile = page->view->profile;
	size_t count_type = profile_count_type(profile);

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const char *names[] = { profile_label_text(profile, &sample, LABEL_SERVICE),
					profile_label_text(profile, &sample, LABEL_PROCESS) };
		int owner = intern_add(&page->owners, names, sizeof(names));
		struct entry_key key = { page->flame.sample_stacks[i], sample.stored.slice, owner };
		int entry = intern_add(&page->entry_keys, &key, sizeof(key));

		if (owner < 0 || entry < 0 ||
		    ((size_t)entry == page->entries.count &&
		     array_push(&page->entries, (struct amount){ 0 }) < 0))
			return -ENOMEM;
		page->entries.items[entry].value += sample.value;
		page->entries.items[entry].samples += sample.values[count_type];
	}
	return 0;
}

static void put_frames(const struct flame *flame, FILE *out)
{
	fputs(",\n\"frames\":[", out);
	for (size_t i = 0; i < flame->frames.count; i++) {
		const struct flame_frame *frame = &flame->frames.items[i];

		fputs(i ? ",\n[" : "[", out);
		escape_json(frame->name, out);
		fputc(',', out);
		escape_json(frame->module, out);
		fprintf(out, ",\"%s\"]", flame_kind_name(frame->kind));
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

static void put_entries(const struct page *page, FILE *out)
{
	fputs(",\n\"owners\":[", out);
	for (size_t i = 0; i < intern_count(&page->owners); i++) {
		const char *const *names = intern_data(&page->owners, i);

		fputs(i ? ",[" : "[", out);
		escape_json(names[0] ? names[0] : "", out);
		fputc(',', out);
		escape_json(names[1] ? names[1] : "", out);
		fputc(']', out);
	}
	fputs("],\n\"entries\":[", out);
	for (size_t i = 0; i < page->entries.count; i++) {
		const struct entry_key *key = intern_data(&page->entry_keys, i);

		fprintf(out, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRId64 ",%" PRId64,
			i ? ",\n" : "", key->stack, key->slice, key->owner,
			page->entries.items[i].value, page->entries.items[i].samples);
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

static void put_data(const struct page *page, FILE *out)
{
	const struct view *view = page->view;

	fprintf(out, "{\"utc\":%s,\"unit\":", view->utc ? "true" : "false");
	escape_json(profile_unit(view->profile), out);
	if (view->comparison)
		put_comparison(view->comparison, out);
	put_slices(view->profile, out);
	put_frames(&page->flame, out);
	put_stacks(&page->flame, out);
	put_entries(page, out);
	fputc('}', out);
}

/* Writes what the name at the start of `field` stands for. */
static void put_field(const struct page *page, const char *field, FILE *out)
{
	if (text_after(field, "title"))
		escape_xml(page->view->title ? page->view->title : "Flame graph", SIZE_MAX, out);
	else if (text_after(field, "summary"))
		escape_xml(page->summary, SIZE_MAX, out);
	else if (text_after(field, "style"))
		fprintf(out, "%s%s", flame_page_colours, flame_page_style);
	else if (text_after(field, "data"))
		put_data(page, out);
	else if (text_after(field, "script"))
		fprintf(out, "%s%s%s%s", flame_page_model, flame_page_graph, flame_page_strip,
			flame_page_main);
}

int flame_write_html(const struct view *view, FILE *out)
{
	CLEANUP(page_release) struct page page = { view, view_summary(view) };
	int error = page.summary ? flame_build(&page.flame, view) : -ENOMEM;
	const char *rest = flame_page;

	if (!error)
		error = gather_entries(&page);
	if (error)
		return error;
	for (const char *field; (field = strstr(rest, "{{")); rest = strchr(field, '}') + 2) {
		fwrite(rest, 1, field - rest, out);
		put_field(&page, field + 2, out);
	}
	fputs(rest, out);
	return ferror(out) ? last_error() : 0;
}
