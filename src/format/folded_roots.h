/*
 * Some tools begin a folded stack with the process, and others with the outermost function. Nothing
 * in the format says which, so each first frame is judged by its name and by what follows it.
 */
#pragma once

#include "base/intern.h"
#include "format/span.h"

/* A zeroed one is empty. */
struct folded_roots {
	struct intern names;
	ARRAY(uint8_t) signs; /* for each name */
};

void folded_roots_release(struct folded_roots *roots);
/* Learns from the frames of one line. Returns 0 or -ENOMEM. */
int folded_roots_add(struct folded_roots *roots, struct span frames);
/* Once every line has been added: cuts the process off the frames, if they begin with one. */
struct span folded_roots_take_process(const struct folded_roots *roots, struct span *frames);
