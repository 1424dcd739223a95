#include "binary/unwind/derive/graph.h"

#include "base/intern.h"

#define MAX_NODES (96 * 1024)
#define SLOTS (1U << 18)
#define MAX_PROBES 256
#define MAX_WAY_TO_AMOUNT 24 /* instructions */
#define BYTES_TO_FALL_IN_STEP \
	48 /* decoding that starts within an instruction soon finds the next */

/* Code that lies together has its slots together. Returns NULL if there are too many there. */
static uint32_t *slot_of(const struct graph *graph, uint64_t address)
{
	uint32_t slot = address % 64 + 64 * (uint32_t)(address / 64 * 0x9e3779b97f4a7c15 >> 40);

	for (int i = 0; graph->slots && i < MAX_PROBES; i++, slot += 67) {
		uint32_t *number = &graph->slots[slot % SLOTS];

		if (!*number || graph_node(graph, *number)->address == address)
			return number;
	}
	return NULL;
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
	const uint32_t *slot = slot_of(graph, address);

	return slot ? *slot : 0;
}

/* The caller has made room. Gives 0 if the graph is as large as it may be. */
static uint32_t add(struct graph *graph, uint64_t address, const struct instruction *instruction)
{
	uint32_t *slot = slot_of(graph, address);

	if (!slot || graph->nodes.count >= MAX_NODES)
		return 0;
	*slot = graph->nodes.count++;
	*graph_node(graph, *slot) = (struct node){ address, *instruction };
	return *slot;
}

static uint32_t find_or_add(struct graph *graph, struct code_source *source, uint64_t address)
{
	uint32_t number = graph_find(graph, address);

	if (number)
		return number;

	struct reader code = source->read(source, address);
	struct instruction instruction = instruction_decode(code, address);

	return reader_left(&code) ? add(graph, address, &instruction) : 0;
}

static int add_swept(struct graph *graph, uint64_t address, const struct instruction *instruction)
{
	graph->slots = graph->slots ?: calloc(SLOTS, sizeof(*graph->slots));
	if (!graph->slots || array_reserve(&graph->nodes, 1) < 0)
		return -ENOMEM;
	graph->swept = add(graph, address, instruction) ?: graph->swept;
	return 0;
}

/*
 * Padding becomes a node only if something leads to it. What follows data may start within the
 * data's last "instruction", most likely where functions are aligned.
 */
static int sweep(struct graph *graph, struct code_source *source, uint64_t start, uint64_t end,
		 size_t unsure)
{
	uint64_t in_data_until = 0;
	bool runs_on = false;

	for (uint64_t at = start, next; at >= start && at < end && graph->nodes.count < MAX_NODES;
	     at = next) {
		struct reader code = source->read(source, at);
		struct instruction instruction = instruction_decode(code, at);
		bool is_filler = CODE_ALIGNMENT == 1 && !runs_on && reader_u8(&code) == 0;

		next = at + instruction.length;
		runs_on = !is_filler &&
			  (instruction.flow == FLOW_ON || instruction.flow == FLOW_BRANCH);
		if (is_filler || instruction.flow == FLOW_INVALID) {
			next = ROUND_UP(at + 1, CODE_ALIGNMENT);
			in_data_until = is_filler ? in_data_until : next + FUNCTION_ALIGNMENT;
		} else if (at < in_data_until && next > ROUND_UP(at + 1, FUNCTION_ALIGNMENT)) {
			next = ROUND_UP(at + 1, FUNCTION_ALIGNMENT);
		} else if (!instruction.is_padding && at - start >= unsure &&
			   add_swept(graph, at, &instruction) < 0) {
			return -ENOMEM;
		}
	}
	return 0;
}

static int follow(struct graph *graph, struct code_source *source, uint64_t start, uint64_t end)
{
	graph_for_each(number, graph) {
		if (array_reserve(&graph->nodes, EXITS) < 0)
			return -ENOMEM;

		struct node *node = graph_node(graph, number);
		enum flow flow = node->instruction.flow;
		uint64_t target = node->instruction.target;

		if (flow == FLOW_ON || flow == FLOW_CALL || flow == FLOW_BRANCH)
			node->exits[EXIT_ON] = find_or_add(
				graph, source, node->address + node->instruction.length);
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			node->exits[EXIT_TARGET] = find_or_add(graph, source, target);
		if (flow == FLOW_CALL && target && target >= start && target < end)
			find_or_add(graph, source, target);
	}
	return 0;
}

/* Makes the lists of entries, without the edges that touch data. */
static void link_entries(struct graph *graph)
{
	graph_for_each(number, graph)
		graph_node(graph, number)->first_entry = 0;

	graph_for_each(number, graph) {
		struct node *node = graph_node(graph, number);

		for (int exit = 0; exit < EXITS; exit++) {
			struct node *next = graph_node(graph, node->exits[exit]);

			if (!node->exits[exit] || node->is_data || next->is_data) {
				node->exits[exit] = 0;
				continue;
			}
			node->next_entry[exit] = next->first_entry;
			next->first_entry = EXITS * number + exit;
		}
	}
}

/* Marks whatever leads to a marked node. Returns 0 or -ENOMEM. */
static int mark_back(struct graph *graph, bool crosses_calls)
{
	CLEANUP(freep) uint32_t *stack = malloc(graph->nodes.count * sizeof(*stack));
	size_t count = 0;

	if (!stack)
		return -ENOMEM;
	graph_for_each(number, graph)
		if (graph_node(graph, number)->is_marked)
			stack[count++] = number;
	while (count) {
		const struct node *node = graph_node(graph, stack[--count]);

		graph_for_each_entry(edge, graph, node) {
			struct node *earlier = graph_node(graph, edge / EXITS);

			if (!earlier->is_marked && (crosses_calls || !node_is_call(earlier))) {
				earlier->is_marked = true;
				stack[count++] = edge / EXITS;
			}
		}
	}
	return 0;
}

/* Tables among the code decode too, but seldom for long. */
static int mark_data(struct graph *graph)
{
	graph_for_each(number, graph) {
		struct node *node = graph_node(graph, number);

		node->is_marked = node->instruction.flow == FLOW_INVALID;
	}

	int r = mark_back(graph, false);

	graph_for_each(number, graph)
		graph_node(graph, number)->is_data = graph_node(graph, number)->is_marked;
	return r;
}

static void mark_targets(struct graph *graph)
{
	graph_for_each(number, graph) {
		const struct node *node = graph_node(graph, number);
		uint64_t target = node->instruction.target;

		if (node->is_data)
			continue;
		graph_node(graph, node->exits[EXIT_TARGET])->is_jumped_to = true;
		if (node->instruction.flow == FLOW_CALL && target)
			graph_node(graph, graph_find(graph, target))->is_called = true;
	}
}

/* What follows a call, after any padding. */
static struct node *sequel_of(const struct graph *graph, const struct node *call)
{
	struct node *next = graph_node(graph, call->exits[EXIT_ON]);

	for (int i = 0; i < MAX_PADDING && next->instruction.is_padding && !next->is_jumped_to; i++)
		next = graph_node(graph, next->exits[EXIT_ON]);
	return next;
}

/* Padding aligns a function or the target of a jump. A single nop may be unoptimised code's. */
static bool ends_its_function(const struct graph *graph, const struct node *call)
{
	const struct node *next = sequel_of(graph, call);

	return !next->is_data &&
	       (next->is_called ||
		(!next->is_jumped_to && next->address % 8 == 0 &&
		 next->address - call->address - call->instruction.length > CODE_ALIGNMENT));
}

static void cut_call(struct graph *graph, struct node *call)
{
	const struct node *next = sequel_of(graph, call);

	for (struct node *padding = graph_node(graph, call->exits[EXIT_ON]); padding != next;
	     padding = graph_node(graph, padding->exits[EXIT_ON]))
		padding->is_data = true;
	call->exits[EXIT_ON] = 0;
}

/* Whether control may go from here to a place that the graph does not have. */
static bool may_leave(const struct node *node)
{
	switch (node->instruction.flow) {
	case FLOW_CALL:
	case FLOW_TRAP:
		return false;
	case FLOW_ON:
		return !node->exits[EXIT_ON];
	case FLOW_BRANCH:
		return !node->exits[EXIT_ON] || !node->exits[EXIT_TARGET];
	default:
		return !node->exits[EXIT_TARGET];
	}
}

/* A callee does not return if it has no way out, or if any call to it ends a function. */
static int cut_final_calls(struct graph *graph)
{
	CLEANUP(intern_release) struct intern final = { 0 };
	int r = 0;

	graph_for_each(number, graph) {
		struct node *node = graph_node(graph, number);

		node->is_marked = may_leave(node);
		if (!node_is_call(node) || !ends_its_function(graph, node))
			continue;
		if (node->instruction.target && r >= 0)
			r = intern_add(&final, &node->instruction.target, sizeof(uint64_t));
		cut_call(graph, node);
	}
	link_entries(graph);
	if (r < 0 || mark_back(graph, true) < 0)
		return -ENOMEM;

	graph_for_each(number, graph) {
		struct node *node = graph_node(graph, number);
		uint64_t target = node_is_call(node) ? node->instruction.target : 0;
		const struct node *callee =
			graph_node(graph, target ? graph_find(graph, target) : 0);

		if ((!callee->is_data && !callee->is_marked) ||
		    (target && intern_find(&final, &target, sizeof(target)) >= 0))
			cut_call(graph, node);
	}
	graph_for_each(number, graph)
		graph_node(graph, number)->is_marked = false;
	link_entries(graph);
	return 0;
}

/* Turns the addition of a register to sp into a move, if the run before it has set the register. */
static void resolve_amount(const struct graph *graph, struct node *node)
{
	struct instruction *sum = &node->instruction;

	for (int i = 0; i < MAX_WAY_TO_AMOUNT && node->first_entry && !node->is_jumped_to; i++) {
		node = graph_node(graph, node->first_entry / EXITS);
		if (!instruction_writes(&node->instruction, sum->sp_amount))
			continue;
		if (node->instruction.constant) {
			sum->clobbers = 0;
			instruction_add(sum, MOVE_SET, R_SP, R_SP,
					(int64_t)sum->sp_sign * node->instruction.constant);
		}
		return;
	}
}

int graph_decode(struct graph *graph, struct code_source *source, uint64_t start, uint64_t end,
		 bool is_exact)
{
	*graph = (struct graph){ 0 };
	if (array_push(&graph->nodes, (struct node){ .is_data = true }) < 0 ||
	    sweep(graph, source, start, end, is_exact ? 0 : BYTES_TO_FALL_IN_STEP) < 0 ||
	    follow(graph, source, start, end) < 0)
		return -ENOMEM;

	link_entries(graph);
	if (mark_data(graph) < 0)
		return -ENOMEM;
	mark_targets(graph);
	graph_for_each(number, graph)
		if (graph_node(graph, number)->instruction.sp_sign)
			resolve_amount(graph, graph_node(graph, number));
	return cut_final_calls(graph);
}

void graph_clear(struct graph *graph)
{
	free(graph->nodes.items);
	free(graph->slots);
}
