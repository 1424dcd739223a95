#pragma once

#include "binary/unwind/derive/graph.h"

/* Gives a state to each node for which there is evidence. Returns 0 or -ENOMEM. */
int graph_solve(struct graph *graph);
