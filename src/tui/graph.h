/* The call tree of `top`: a flame graph to move about in, and each function's neighbours in it. */
#pragma once

#include "format/flame.h"

/* Starts zeroed. Borrows the profile that it was last built from. */
struct graph {
	struct flame flame;
	int64_t *offsets; /* stack i lies between offsets[i] and offsets[i + 1] */

	/* These outlast a rebuild. */
	ARRAY(uint64_t) path; /* the hashed names of the frames down to the selected one */
	size_t zoom;	      /* how many of those fill the width */
	size_t scroll;	      /* the depth of the first row */
};

/* What a function's caller or callee has to do with it. */
struct neighbour {
	const struct flame_frame *frame;
	int64_t value;
};

typedef ARRAY(struct neighbour) neighbour_list; /* the largest first */

struct neighbourhood {
	const char *module; /* of the function itself */
	int64_t self;
	int64_t total;
	neighbour_list callers;
	neighbour_list callees;
};

/* After a failure the graph is empty. */
int graph_build(struct graph *graph, const struct profile *profile);
void graph_release(struct graph *graph);

/* Fills a zeroed neighbourhood, which must be released also after a failure. */
int graph_find_neighbours(const struct graph *graph, const char *function,
			  struct neighbourhood *neighbourhood);
void neighbourhood_release(struct neighbourhood *neighbourhood);

/* Moves or zooms, if the key is for that. */
void graph_key(struct graph *graph, int key);
/* The selected frame, or NULL for the root, and its value. */
const struct flame_frame *graph_selection(const struct graph *graph, int64_t *value);
/* The value of the stacks that have a frame whose name holds `search`. */
int64_t graph_matched(const struct graph *graph, const char *search);
void graph_draw(struct graph *graph, int first_row, int row_count, const char *search);
