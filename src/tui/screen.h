/*
 * The terminal of `top`: keys in, styled text out, and everything put back however the process
 * ends. There is one terminal, so there is one screen, and this is the only user of curses' state.
 */
#pragma once

#include <systemd/sd-event.h>

#include "format/flame.h"

/* A key is a character, or one of these. */
enum screen_key {
	SCREEN_ENTER = '\r',
	SCREEN_ESCAPE = '\033',
	SCREEN_BACKSPACE = 0x7f,
	SCREEN_UP = 0x110000, /* past Unicode */
	SCREEN_DOWN,
	SCREEN_LEFT,
	SCREEN_RIGHT,
	SCREEN_PAGE_UP,
	SCREEN_PAGE_DOWN,
	SCREEN_HOME,
	SCREEN_END,
	SCREEN_BACK_TAB,
	SCREEN_GONE, /* the terminal has hung up */
};

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_HEADING,
	STYLE_SELECTED,
	STYLE_NOTICE,
	STYLE_MATCH,
	STYLE_SELECTED_FRAME,
	STYLE_FRAME, /* plus twice an enum flame_kind, plus one for its other shade */
	STYLE_COUNT = STYLE_FRAME + 2 * (FLAME_PROCESS + 1),
};

struct screen_client {
	void (*key)(void *context, int key);
	/* Fills a blank screen. */
	void (*draw)(void *context);
	void *context;
};

/* Whether standard output is a terminal that can be drawn on, with a keyboard to go with it. */
bool screen_is_possible(void);
/* From here on, log lines are held back until screen_close(). Logs why it fails. */
int screen_open(sd_event *loop, const struct screen_client *client);
/* Accepts a screen that is not open. */
void screen_close(void);
/* Has the client draw, and shows the result. */
void screen_update(void);

int screen_width(void);
int screen_height(void);
/* The latest log line, until a key is pressed; or NULL. */
const char *screen_message(void);

/* How many columns the text takes. */
int screen_measure(const char *text);
/* Fills exactly `width` columns, with text padded or cut. What is off the screen is lost. */
void screen_put(int row, int column, int width, enum style style, const char *text);
/* Writes the text, and returns the column after it. */
int screen_append(int row, int column, enum style style, const char *text);
