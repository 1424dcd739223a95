/*
 * Where the windows of `top` go. A terminal shows the sum of the latest ones. Anything else gets
 * tables of each window alone, so that they add up.
 */
#pragma once

#include "base/array.h"
#include "tui/browser.h"

/* Starts zeroed but for `owners`, and then prints tables. */
struct display {
	const struct filter *filter;	 /* or NULL */
	struct breakdown_options owners; /* the label that is listed beside functions and modules */
	struct time_choice time;
	bool utc;
	struct browser *browser;
	bool keeps_history; /* there is, or was, a browser */
	ARRAY(struct profile *) history;
	uint64_t lost; /* samples; the source keeps it up to date */
};

/* Takes over the terminal. See browser_open(). */
int display_open(struct display *display, sd_event *loop, void (*quit)(void *context),
		 void *context);
/* Gives the terminal back, if it was taken. From now on a window is printed with its history. */
void display_close(struct display *display);
void display_release(struct display *display);

/* Logs its failures, but for -EPIPE. */
int display_add(struct display *display, const struct profile *window, const char *state);
