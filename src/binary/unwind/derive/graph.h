/* Instructions, and the ways from one to another. Nodes are numbered from 1, and 0 is none. */
#pragma once

#include "base/array.h"
#include "binary/unwind/derive/source.h"
#include "binary/unwind/derive/state.h"

#define FUNCTION_ALIGNMENT 16 /* the usual one */
#define MAX_PADDING 64	      /* bytes */

enum {
	EXIT_ON,
	EXIT_TARGET,
	EXITS
}; /* a call has only the first */

struct node {
	uint64_t address;
	struct instruction instruction;
	uint32_t exits[EXITS];

	/* The edges that lead here are a list. An edge is EXITS * its source + which exit it is. */
	uint32_t first_entry;
	uint32_t next_entry[EXITS];

	bool is_data; /* it leads to something that is no instruction. Such nodes have no edges */
	bool is_called;
	bool is_jumped_to;
	bool is_marked; /* by a pass over the graph, which clears it again */

	/* The solver's. */
	bool is_disputed;
	struct frame_state
		state; /* as the instruction starts; of no kind while that is not known */
};

struct graph {
	ARRAY(struct node) nodes;
	uint32_t swept; /* the nodes up to this one are those of the sweep, in order of address */
	uint32_t *slots;
};

/*
 * Decodes [start, end) from end to end, and then whatever that can reach but by calls. Unless
 * `is_exact`, the start may lie within an instruction. Returns 0 or -ENOMEM.
 */
int graph_decode(struct graph *graph, struct code_source *source, uint64_t start, uint64_t end,
		 bool is_exact);
void graph_clear(struct graph *graph);
uint32_t graph_find(const struct graph *graph, uint64_t address);

static inline struct node *graph_node(const struct graph *graph, uint32_t number)
{
	return &graph->nodes.items[number];
}

static inline bool node_is_call(const struct node *node)
{
	return node->instruction.flow == FLOW_CALL;
}

static inline bool node_has_rule(const struct node *node)
{
	return node->state.rule.kind != RULE_NONE;
}

#define graph_for_each(number, graph) \
	for (uint32_t number = 1; number < (graph)->nodes.count; number++)

#define graph_for_each_entry(edge, graph, node)         \
	for (uint32_t edge = (node)->first_entry; edge; \
	     edge = graph_node(graph, edge / EXITS)->next_entry[edge % EXITS])
