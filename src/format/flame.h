/*
 * A profile's stacks as a flame graph shows them: from the process down, with inlined calls as
 * frames of their own, and with addresses and lines forgotten. Stacks that share a beginning are
 * neighbours, so each box of the graph is a run of them.
 */
#pragma once

#include "format/view.h"

/* What a frame's colour says. Each has a row in flame_colours.c, and one in tui/screen.c. */
enum flame_kind {
	FLAME_NATIVE,
	FLAME_INLINED,
	FLAME_NAMELESS,
	FLAME_KERNEL,
	FLAME_JIT,
	FLAME_PYTHON,
	FLAME_PHP,
	FLAME_RUBY,
	FLAME_JAVA,
	FLAME_JAVASCRIPT,
	FLAME_MARKER,
	FLAME_PROCESS,
};

#define FLAME_KIND_COUNT (FLAME_PROCESS + 1)

struct flame_frame {
	const char *name;
	const char *module; /* or "" */
	enum flame_kind kind;
};

struct flame_stack {
	const uint32_t *frames; /* root first */
	uint32_t depth;
	uint32_t shared; /* how many of them the stack before this one has too */
};

/* Its strings are the profile's. */
struct flame {
	ARRAY(struct flame_frame) frames;
	ARRAY(struct flame_stack) stacks; /* distinct, in order of their frames' names */
	uint32_t *sample_stacks;	  /* for each of the profile's samples */
	struct intern paths;		  /* holds the stacks' frames */
};

/*
 * Fills a zeroed flame, which must be released also after a failure. Returns 0, -ENOMEM, or
 * -E2BIG for more frames than any graph could show.
 */
int flame_build(struct flame *flame, const struct view *view);
void flame_release(struct flame *flame);

/* An interactive page, and a picture. Each is one file that needs no other. */
int flame_write_html(const struct view *view, FILE *out);
int flame_write_svg(const struct view *view, FILE *out);
