/*
 * Where the user is, is a place: a page, and the names that narrow it. Going deeper leaves a trail
 * of places, and Escape goes back along it. All that is drawn is derived from the place and the
 * profile, and made afresh when either changes.
 */
#include "tui/browser.h"

#include <limits.h>
#include <wctype.h>

#include "base/log.h"
#include "base/text.h"
#include "format/phrase.h"
#include "profile/merge.h"
#include "tui/list.h"
#include "tui/screen.h"

#define MAX_TRAIL 64
#define BODY_ROW 3
#define FOOTER_ROWS 2

enum page {
	PAGE_FUNCTIONS,
	PAGE_PROCESSES,
	PAGE_MODULES,
	PAGE_FLAME,
	PAGE_CALLS, /* the one without a tab */
};

static const struct {
	const char *tab;
	enum breakdown_by by;
	const char *keys;
} pages[] = {
	[PAGE_FUNCTIONS] = { " 1 Functions ", BY_FUNCTION, "Enter calls  s sort" },
	[PAGE_PROCESSES] = { " 2 Processes ", BY_PROCESS, "Enter functions" },
	[PAGE_MODULES] = { " 3 Modules ", BY_MODULE, "Enter functions  s sort" },
	[PAGE_FLAME] = { " 4 Flame ", .keys = "Enter zoom  c calls" },
	[PAGE_CALLS] = { .keys = "Enter follow" },
};

static const char *const help[][2] = {
	{ "1 2 3 4, Tab", "functions, processes, modules, the flame graph" },
	{ "arrows, h j k l", "move; also Page Up, Page Down, Home and End" },
	{ "Enter", "a function's callers and callees; the functions of a" },
	{ "", "process or a module; in the flame graph, zoom" },
	{ "c", "callers and callees, from the flame graph too" },
	{ "Esc, Backspace", "end a search, zoom out, or go back" },
	{ "/", "search for a part of a name" },
	{ "s", "sort by self or by total" },
	{ "t, i", "CPU, waiting or wall time; with threads at rest, or not" },
	{ "f, Space", "freeze the screen, or thaw it; sampling goes on" },
	{ "Ctrl-L", "draw the screen again" },
	{ "q", "quit" },
	{ "", "" },
	{ "SELF", "time in the function or the module itself" },
	{ "TOTAL", "the same, with all that it calls; for a caller or a" },
	{ "", "callee, the part that goes through that call" },
};

struct place {
	enum page page;
	char search[128];
	uint64_t mark; /* of the listing, once the place has been left */
	/* What Enter was pressed on, here or earlier on the trail; or NULL. */
	const char *owner; /* a process, or a value of the label that stands in its place */
	const char *module;
	const char *function;
	char *own; /* the one of those three that this place added */
};

struct browser {
	void (*quit)(void *context);
	void *context;
	struct view choices;
	struct time_choice time;

	struct profile *profile;
	struct profile *waiting; /* the latest, while the screen is frozen */
	struct phrase state;
	bool is_frozen;
	bool is_typing;
	bool shows_help;
	struct place trail[MAX_TRAIL];
	struct place *place; /* the last of the trail */

	struct profile *chosen;	  /* its one kind of time, if it has waits */
	struct profile *narrowed; /* to the place's owner and module, if it has either */
	char *summary;
	struct listing listing;
	struct graph graph;
};

static const struct profile *shown_profile(const struct browser *browser)
{
	return browser->narrowed ?: browser->chosen ?: browser->profile;
}

static int narrow(struct browser *browser)
{
	const struct place *place = browser->place;
	const struct breakdown_options *owners = &browser->choices.rows;
	struct label_rule rule = { owners->by == BY_SERVICE ? LABEL_SERVICE : breakdown_key(owners),
				   place->owner && text_equal(place->owner, UNKNOWN_SUBJECT)
					   ? ""
					   : place->owner };
	struct filter filter = { &rule, !!place->owner, &place->module, !!place->module };

	profile_free(TAKE(browser->narrowed));
	if (!place->owner && !place->module)
		return 0;
	return profile_merge(&browser->narrowed, shown_profile(browser),
			     &(struct merge_options){ &filter });
}

static int fill_page(struct browser *browser)
{
	const struct place *place = browser->place;
	const struct profile *profile = shown_profile(browser);

	if (place->page == PAGE_PROCESSES)
		return listing_rank(&browser->listing, profile, &browser->choices.rows,
				    place->search);
	if (place->page < PAGE_FLAME)
		return listing_rank(&browser->listing, profile,
				    &(struct breakdown_options){ pages[place->page].by },
				    place->search);

	int r = graph_build(&browser->graph, profile);

	if (r < 0 || place->page == PAGE_FLAME)
		return r;
	return listing_calls(&browser->listing, profile, &browser->graph, place->function,
			     place->search);
}

static int choose_time(struct browser *browser)
{
	profile_free(TAKE(browser->chosen));
	return profile_has_waits(browser->profile)
		       ? profile_copy_time(browser->profile, browser->time, &browser->chosen)
		       : 0;
}

/* Without a summary, nothing that was derived may be looked at. */
static void derive(struct browser *browser)
{
	free(TAKE(browser->summary));
	if (!browser->profile)
		return;

	int r = choose_time(browser) ?: narrow(browser) ?: fill_page(browser);

	if (r < 0)
		log_warning(r, "cannot show the profile: %m");
	else
		browser->summary = view_summary(
			&(struct view){ shown_profile(browser), .utc = browser->choices.utc });
}

static void take_waiting_profile(struct browser *browser)
{
	if (browser->is_frozen || !browser->waiting)
		return;
	profile_free(browser->profile);
	browser->profile = TAKE(browser->waiting);
	derive(browser);
}

static void turn_to(struct browser *browser, enum page page)
{
	browser->place->page = page;
	browser->listing.mark = 0;
	derive(browser);
}

/* Opens a function, a process or a module. */
static void go_into(struct browser *browser, enum breakdown_by what, const char *name)
{
	struct place next = *browser->place;
	bool is_full = browser->place == &browser->trail[MAX_TRAIL - 1];
	const char **field = what == BY_FUNCTION	? &next.function
			     : breakdown_by_label(what) ? &next.owner
							: &next.module;
	enum page page = what == BY_FUNCTION ? PAGE_CALLS : PAGE_FUNCTIONS;

	if (page == next.page && *field && text_equal(*field, name))
		return;
	if (is_full) {
		log_info("that is as deep as it goes; Esc goes back");
		return;
	}
	*field = next.own = strdup(name);
	if (!next.own)
		return;
	next.search[0] = '\0';
	browser->place->mark = browser->listing.mark;
	*++browser->place = next;
	turn_to(browser, page);
}

static void go_back(struct browser *browser)
{
	struct place *place = browser->place;

	if (place->search[0]) {
		place->search[0] = '\0';
	} else if (place->page == PAGE_FLAME && browser->graph.zoom) {
		browser->graph.zoom = 0;
	} else if (place > browser->trail) {
		free(place->own);
		browser->listing.mark = (--browser->place)->mark;
	}
	derive(browser);
}

static void type_search(struct browser *browser, int key)
{
	char *search = browser->place->search;
	size_t length = strlen(search);

	browser->is_typing = key != SCREEN_ENTER && key != SCREEN_ESCAPE;
	if (key == SCREEN_ESCAPE) {
		length = 0;
	} else if (key == SCREEN_BACKSPACE) {
		while (length && (search[--length] & 0xc0) == 0x80)
			continue;
	} else if (iswprint(key) && length + MB_LEN_MAX < sizeof(browser->place->search)) {
		int size = wctomb(search + length, key);

		length += MAX(size, 0);
	}
	search[length] = '\0';
	derive(browser);
}

static int body_rows(void)
{
	return MAX(screen_height() - BODY_ROW - FOOTER_ROWS, 0);
}

static void page_key(struct browser *browser, int key)
{
	if (browser->place->page == PAGE_FLAME) {
		int64_t value;
		const struct flame_frame *frame = graph_selection(&browser->graph, &value);

		if (key == 'c' && frame && frame->kind != FLAME_PROCESS)
			go_into(browser, BY_FUNCTION, frame->name);
		else
			graph_key(&browser->graph, key);
		return;
	}

	const struct entry *entry = listing_selection(&browser->listing);
	enum breakdown_by by = browser->listing.by;

	if (entry &&
	    (key == SCREEN_ENTER || key == SCREEN_RIGHT || (key == 'c' && by == BY_FUNCTION)))
		go_into(browser, by, entry->name);
	else if (key == SCREEN_LEFT)
		go_back(browser);
	else
		listing_key(&browser->listing, key, body_rows());
}

/* Some keys have a second name. */
static int canonical(int key)
{
	static const int aliases[][2] = {
		{ 'h', SCREEN_LEFT },  { 'j', SCREEN_DOWN }, { 'k', SCREEN_UP },
		{ 'l', SCREEN_RIGHT }, { ' ', 'f' },	     { SCREEN_BACKSPACE, SCREEN_ESCAPE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (aliases[i][0] == key)
			return aliases[i][1];
	return key;
}

static void time_key(struct browser *browser, int key)
{
	if (!browser->chosen) {
		log_info("there is no time off the CPU here; that takes --off-cpu");
		return;
	}
	if (key == 't')
		browser->time.kind = (browser->time.kind + 1) % (TIME_WALL + 1);
	else
		browser->time.with_idle = !browser->time.with_idle;
	turn_to(browser, browser->place->page);
}

static void command_key(struct browser *browser, int key)
{
	enum page tab = browser->place->page % PAGE_CALLS;

	if (key >= '1' && key < '1' + PAGE_CALLS) {
		turn_to(browser, key - '1');
	} else if (key == '\t' || key == SCREEN_BACK_TAB) {
		turn_to(browser, (tab + (key == '\t' ? 1 : PAGE_CALLS - 1)) % PAGE_CALLS);
	} else if (key == SCREEN_ESCAPE) {
		go_back(browser);
	} else if (key == 's') {
		browser->listing.by_total = !browser->listing.by_total;
		turn_to(browser, browser->place->page);
	} else if (key == 't' || key == 'i') {
		time_key(browser, key);
	} else if (key == 'f') {
		browser->is_frozen = browser->profile && !browser->is_frozen;
		take_waiting_profile(browser);
	} else if (key == '/') {
		browser->is_typing = true;
	} else if (key == '?') {
		browser->shows_help = true;
	} else if (browser->summary) {
		page_key(browser, key);
	}
}

static void on_key(void *context, int key)
{
	struct browser *browser = context;

	if (key == SCREEN_GONE || (key == 'q' && !browser->is_typing))
		browser->quit(browser->context);
	else if (browser->shows_help)
		browser->shows_help = false;
	else if (browser->is_typing && key < SCREEN_UP)
		type_search(browser, key);
	else
		command_key(browser, canonical(key));
}

static int draw_condition(int row, int column, const char *what, const char *name)
{
	if (!name || !*name)
		return column;
	column = screen_append(row, column + 1, STYLE_FAINT, what);
	return screen_append(row, column + 1, STYLE_STRONG, name) + 1;
}

static struct phrase tab_of(const struct browser *browser, enum page page)
{
	if (page == PAGE_PROCESSES && browser->choices.rows.by != BY_PROCESS)
		return phrase_format(" 2 By %.20s ", breakdown_key(&browser->choices.rows));
	return phrase_format("%s", pages[page].tab);
}

static void draw_header(const struct browser *browser)
{
	const struct place *place = browser->place;
	const char *state = browser->is_frozen ? " FROZEN " : browser->state.text;
	int column = 0;

	for (enum page page = 0; page < PAGE_CALLS; page++)
		column = screen_append(
			0, column, page == place->page % PAGE_CALLS ? STYLE_SELECTED : STYLE_PLAIN,
			tab_of(browser, page).text);
	column = screen_width() - screen_measure(state);
	screen_append(0, MAX(column, 0), browser->is_frozen ? STYLE_NOTICE : STYLE_STRONG, state);
	screen_put(1, 1, screen_width(), STYLE_PLAIN,
		   browser->summary ?: "Waiting for the first samples.");
	column = draw_condition(2, 0, breakdown_key(&browser->choices.rows), place->owner);
	column = draw_condition(2, column, "stacks through", place->module);
	column = draw_condition(2, column, "calls of",
				place->page == PAGE_CALLS ? place->function : NULL);
	draw_condition(2, column, "search", place->search);
}

static struct phrase share_of(const struct profile *profile, int64_t value)
{
	return phrase_format("%.1f%% (%s)",
			     100.0 * (double)value /
				     (double)MAX(profile->totals[profile->main_type], 1),
			     phrase_amount((double)value, profile_unit(profile)).text);
}

/* The line below the graph names the selected frame, which may be too narrow to do so itself. */
static void draw_flame(struct browser *browser, int status_row)
{
	const struct profile *profile = shown_profile(browser);
	const char *search = browser->place->search;
	int64_t value;
	const struct flame_frame *frame = graph_selection(&browser->graph, &value);
	int column = 0;

	graph_draw(&browser->graph, BODY_ROW, body_rows(), search);
	if (*search)
		column = draw_condition(
			status_row, column, "matched",
			share_of(profile, graph_matched(&browser->graph, search)).text);
	column = draw_condition(status_row, column, "selected", share_of(profile, value).text);
	column = screen_append(status_row, column, STYLE_PLAIN, frame ? frame->name : "all");
	screen_append(status_row, column + 2, STYLE_FAINT, frame ? frame->module : "");
}

static void draw_list(struct browser *browser, int status_row)
{
	const struct entry *entry = listing_selection(&browser->listing);

	listing_draw(&browser->listing, BODY_ROW, body_rows());
	if (entry)
		screen_append(status_row, 1, STYLE_PLAIN, entry->name);
	else
		screen_append(BODY_ROW + 2, 1, STYLE_PLAIN,
			      browser->place->search[0] ? "No name matches the search."
			      : browser->time.kind == TIME_OFF_CPU
				      ? "Nothing here has waited lately."
				      : "Nothing here has used the CPU lately.");
}

static void draw_help(void)
{
	for (int i = 0; i < MIN((int)ARRAY_SIZE(help), body_rows()); i++) {
		screen_append(BODY_ROW + i, 1, STYLE_STRONG, help[i][0]);
		screen_append(BODY_ROW + i, 19, STYLE_PLAIN, help[i][1]);
	}
}

static void draw_keys(const struct browser *browser, int row)
{
	char keys[128];

	if (browser->is_typing) {
		int column = screen_append(row, 1, STYLE_STRONG, "Search: ");

		column = screen_append(row, column, STYLE_PLAIN, browser->place->search);
		screen_append(row, column, STYLE_SELECTED, " ");
		return;
	}
	snprintf(keys, sizeof(keys), " q quit  ? help  / search  f %s  %s  Esc back",
		 browser->is_frozen ? "thaw" : "freeze", pages[browser->place->page].keys);
	screen_put(row, 0, screen_width(), STYLE_HEADING,
		   browser->shows_help ? " Any key goes back." : keys);
}

static void draw(void *context)
{
	struct browser *browser = context;
	int status_row = screen_height() - FOOTER_ROWS;

	draw_header(browser);
	if (browser->shows_help)
		draw_help();
	else if (browser->summary && body_rows() > 1)
		(browser->place->page == PAGE_FLAME ? draw_flame : draw_list)(browser, status_row);
	if (screen_message())
		screen_put(status_row, 0, screen_width(), STYLE_NOTICE, screen_message());
	draw_keys(browser, status_row + 1);
}

int browser_open(sd_event *loop, const struct view *choices, struct time_choice time,
		 void (*quit)(void *context), void *context, struct browser **ret)
{
	CLEANUP(freep) struct browser *browser = calloc(1, sizeof(*browser));

	if (!browser)
		return log_error(-ENOMEM, "cannot use the terminal: %m");
	browser->choices = *choices;
	browser->time = time;
	browser->quit = quit;
	browser->context = context;
	browser->place = browser->trail;

	int r = screen_open(loop, &(struct screen_client){ on_key, draw, browser });

	if (r == 0)
		*ret = TAKE(browser);
	return r;
}

void browser_free(struct browser *browser)
{
	if (!browser)
		return;
	screen_close();
	for (struct place *place = browser->trail; place <= browser->place; place++)
		free(place->own);
	listing_release(&browser->listing);
	graph_release(&browser->graph);
	profile_free(browser->profile);
	profile_free(browser->waiting);
	profile_free(browser->chosen);
	profile_free(browser->narrowed);
	free(browser->summary);
	free(browser);
}

void browser_show(struct browser *browser, struct profile *profile)
{
	profile_free(browser->waiting);
	browser->waiting = profile;
	take_waiting_profile(browser);
	screen_update();
}

void browser_set_state(struct browser *browser, const char *state)
{
	browser->state = phrase_format(" %s ", state);
	screen_update();
}
