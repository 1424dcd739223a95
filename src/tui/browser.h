/* The pages of `top`, and what its keys do. */
#pragma once

#include <systemd/sd-event.h>

#include "format/view.h"
#include "profile/waits.h"

struct browser;

/* Takes over the terminal. `quit` is called when the user has had enough, and may free it. Of
 * `choices`, the rows give the label of the second page, and `utc` the zone. */
int browser_open(sd_event *loop, const struct view *choices, struct time_choice time,
		 void (*quit)(void *context), void *context, struct browser **ret);
/* Puts the terminal back. Accepts NULL. */
void browser_free(struct browser *browser);

/* Takes over a profile, which may have waits, and shows it now or when the screen is thawed. */
void browser_show(struct browser *browser, struct profile *profile);
/* A few words on the source, such as "live". */
void browser_set_state(struct browser *browser, const char *state);
