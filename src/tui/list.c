#include "tui/list.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "tui/screen.h"

#define MIN_WIDTH_FOR_DETAILS 70
#define MAX_MODULE_WIDTH 24

static int add_entry(struct listing *listing, struct entry entry, const char *search)
{
	if (!strcasestr(entry.name, search) && !strcasestr(entry.module, search))
		return 0;
	return array_push(&listing->entries, entry);
}

static int compare_totals(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(a->self, b->self) ?: strcmp(a->name, b->name);
}

static void listing_begin(struct listing *listing, const struct profile *profile,
			  const struct breakdown_options *rows, bool is_calls)
{
	listing->profile = profile;
	listing->by = rows->by;
	listing->heading = phrase_format("%s", breakdown_key(rows));
	for (char *letter = listing->heading.text; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	listing->is_calls = is_calls;
	listing->entries.count = listing->numbers.count = listing->centre = 0;
}

/* `numbers` has room for every row, so those that are in it stay where they are. */
static const char *name_of(struct listing *listing, const struct subject *subject)
{
	struct phrase *number = &listing->numbers.items[listing->numbers.count];

	if (*subject->name || !breakdown_by_label(listing->by))
		return subject->name;
	*number = phrase_format("%" PRId64, subject->number);
	listing->numbers.count++;
	return number->text;
}

int listing_rank(struct listing *listing, const struct profile *profile,
		 const struct breakdown_options *rows, const char *search)
{
	CLEANUP(breakdown_release) struct breakdown breakdown = { 0 };
	int r = breakdown_build(&breakdown, profile, rows);

	listing_begin(listing, profile, rows, false);
	if (r == 0)
		r = array_reserve(&listing->numbers, breakdown.rows.count);
	for (size_t i = 0; r == 0 && i < breakdown.rows.count; i++) {
		const struct breakdown_row *row = &breakdown.rows.items[i];
		const struct subject *subject = &breakdown.subjects.items[row->subject];

		r = add_entry(listing,
			      (struct entry){ name_of(listing, subject), subject->module,
					      row->self.value, row->total.value },
			      search);
	}
	if (listing->by_total && listing->entries.count)
		qsort(listing->entries.items, listing->entries.count, sizeof(struct entry),
		      compare_totals);
	return r;
}

static struct entry entry_of(struct neighbour neighbour, const char *role)
{
	return (struct entry){ neighbour.frame->name, neighbour.frame->module, 0, neighbour.value,
			       role };
}

/* The largest caller and the largest callee lie next to the function, and so on the screen. */
int listing_calls(struct listing *listing, const struct profile *profile, const struct graph *graph,
		  const char *function, const char *search)
{
	CLEANUP(neighbourhood_release) struct neighbourhood around = { .module = "" };
	int r = graph_find_neighbours(graph, function, &around);
	struct entry itself = { function, around.module, around.self, around.total, "" };

	listing_begin(listing, profile, &(struct breakdown_options){ BY_FUNCTION }, true);
	for (size_t i = around.callers.count; r == 0 && i--;)
		r = add_entry(listing, entry_of(around.callers.items[i], "caller"), search);
	if (r == 0)
		r = add_entry(listing, itself, "");
	if (r == 0)
		listing->centre = listing->entries.count - 1;
	for (size_t i = 0; r == 0 && i < around.callees.count; i++)
		r = add_entry(listing, entry_of(around.callees.items[i], "callee"), search);
	return r;
}

void listing_release(struct listing *listing)
{
	free(listing->entries.items);
	free(listing->numbers.items);
}

static uint64_t mark_of(const struct entry *entry)
{
	return hash_bytes(entry->name, strlen(entry->name)) ^
	       (entry->role ? hash_bytes(entry->role, strlen(entry->role)) : 0);
}

static size_t cursor_of(const struct listing *listing)
{
	for (size_t i = 0; listing->mark && i < listing->entries.count; i++)
		if (mark_of(&listing->entries.items[i]) == listing->mark)
			return i;
	return listing->centre;
}

const struct entry *listing_selection(const struct listing *listing)
{
	return listing->entries.count ? &listing->entries.items[cursor_of(listing)] : NULL;
}

void listing_key(struct listing *listing, int key, int row_count)
{
	size_t cursor = cursor_of(listing), page = (size_t)MAX(row_count - 1, 1);

	if (key == SCREEN_UP || key == SCREEN_PAGE_UP)
		cursor -= MIN(cursor, key == SCREEN_UP ? 1 : page);
	else if (key == SCREEN_DOWN || key == SCREEN_PAGE_DOWN)
		cursor += key == SCREEN_DOWN ? 1 : page;
	else if (key == SCREEN_HOME || key == SCREEN_END)
		cursor = key == SCREEN_HOME ? 0 : SIZE_MAX;
	else
		return;
	if (listing->entries.count)
		listing->mark =
			mark_of(&listing->entries.items[MIN(cursor, listing->entries.count - 1)]);
}

/* One line of the list, or its heading. */
struct cells {
	struct phrase self_share, self, total_share, total, cpus;
	const char *role, *module, *name;
};

static struct cells heading_cells(const struct listing *listing)
{
	bool has_order = !listing->is_calls && !breakdown_by_label(listing->by);

	return (struct cells){
		.self_share = phrase_format("%sSELF%%", has_order && !listing->by_total ? "*" : ""),
		.total_share =
			phrase_format("%sTOTAL%%", has_order && listing->by_total ? "*" : ""),
		.self = { "SELF" },
		.total = { "TOTAL" },
		.cpus = { "CPUS" },
		.role = "",
		.module = "MODULE",
		.name = listing->heading.text,
	};
}

static struct cells entry_cells(const struct listing *listing, const struct entry *entry)
{
	const struct profile *profile = listing->profile;
	const char *unit = profile_unit(profile);
	double percent = (double)MAX(profile->totals[profile->main_type], 1) / 100;
	struct cells cells = {
		.total_share = phrase_format("%.1f%%", (double)entry->total / percent),
		.total = phrase_amount((double)entry->total, unit),
		.role = entry->role,
		.module = entry->module,
		.name = entry->name,
	};

	if (!entry->role || !*entry->role) {
		cells.self_share = phrase_format("%.1f%%", (double)entry->self / percent);
		cells.self = phrase_amount((double)entry->self, unit);
	}
	if (profile->duration && text_equal(unit, UNIT_NANOSECONDS))
		cells.cpus =
			phrase_format("%.2f", (double)entry->total / (double)profile->duration);
	return cells;
}

static int put_number(int row, int column, enum style style, const struct phrase *number)
{
	return screen_append(row, column, style, phrase_format("%8s", number->text).text);
}

static void draw_line(const struct listing *listing, int row, enum style style,
		      const struct cells *cells, int module_width)
{
	bool by_label = breakdown_by_label(listing->by);
	bool is_wide = screen_width() >= MIN_WIDTH_FOR_DETAILS;
	int column = 0;

	screen_put(row, 0, screen_width(), style, "");
	if (listing->is_calls)
		column = screen_append(row, 0, style, phrase_format(" %-6s", cells->role).text);
	if (!by_label)
		column = put_number(row, column, style, &cells->self_share);
	if (!by_label && is_wide)
		column = put_number(row, column, style, &cells->self);
	column = put_number(row, column, style, &cells->total_share);
	if (is_wide)
		column = put_number(row, column, style, &cells->total);
	if (by_label)
		column = put_number(row, column, style, &cells->cpus);
	if (listing->by == BY_FUNCTION && is_wide) {
		screen_put(row, column + 2, module_width, style, cells->module);
		column += 2 + module_width;
	}
	screen_put(row, column + 2, screen_width(), style, cells->name);
}

void listing_draw(struct listing *listing, int first_row, int row_count)
{
	size_t count = listing->entries.count, cursor = cursor_of(listing);
	size_t page = (size_t)MAX(row_count - 1, 1);
	/* It depends on no entry, so that names do not jump about from one refresh to the next. */
	int module_width = MIN(screen_width() / 5, MAX_MODULE_WIDTH);
	struct cells cells = heading_cells(listing);

	if (!listing->mark)
		listing->scroll = cursor - MIN(cursor, page / 2);
	listing->scroll = MIN(listing->scroll, count - MIN(count, page));
	listing->scroll = CLAMP(listing->scroll, cursor - MIN(cursor, page - 1), cursor);
	draw_line(listing, first_row, STYLE_HEADING, &cells, module_width);
	for (size_t i = listing->scroll; i < MIN(count, listing->scroll + page); i++) {
		bool is_centre = listing->is_calls && i == listing->centre;

		cells = entry_cells(listing, &listing->entries.items[i]);
		draw_line(listing, ++first_row,
			  i == cursor ? STYLE_SELECTED
			  : is_centre ? STYLE_STRONG
				      : STYLE_PLAIN,
			  &cells, module_width);
	}
}
