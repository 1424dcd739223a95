/* Solves a graph, strikes out what is not to be trusted, and makes rows of the rest. */
#include "binary/unwind/derive/derive.h"

#include <string.h>

#include "binary/unwind/derive/solve.h"
#include "binary/unwind/rows.h"

#define MAX_PROLOGUE 24 /* instructions */

/* Nodes whose neighbours have yet to be looked at. Each is taken in only once. */
struct worklist {
	struct graph *graph;
	uint32_t *items;
	size_t count;
};

static void take_in(struct worklist *list, uint32_t number)
{
	struct node *node = graph_node(list->graph, number);

	if (node_has_rule(node) && !node->is_marked) {
		node->is_marked = true;
		list->items[list->count++] = number;
	}
}

static void strike_out(struct graph *graph, bool marked)
{
	graph_for_each(number, graph) {
		struct node *node = graph_node(graph, number);

		if (node->is_marked == marked)
			node->state = (struct frame_state){ 0 };
		node->is_marked = false;
	}
}

static void take_in_if_framed(struct worklist *list, uint32_t number)
{
	if (!rule_is_frameless(&graph_node(list->graph, number)->state.rule))
		take_in(list, number);
}

/* Where certain edges disagree, as in a loop that pushes, the whole frame is unknown. */
static void strike_out_disputed(struct worklist *list)
{
	graph_for_each(number, list->graph)
		if (graph_node(list->graph, number)->is_disputed)
			take_in(list, number);
	while (list->count) {
		const struct node *node = graph_node(list->graph, list->items[--list->count]);

		for (int exit = 0; exit < EXITS; exit++)
			take_in_if_framed(list, node->exits[exit]);
		graph_for_each_entry(edge, list->graph, node)
			take_in_if_framed(list, edge / EXITS);
	}
	strike_out(list->graph, true);
}

/*
 * Code that switches stacks returns on one that it was given, so going backwards finds the CFA in
 * an argument. A register that calls do not preserve counts only if it is seen to come from sp,
 * perhaps by way of a switch, or if its origin lies before the sweep.
 */
static void strike_out_other_stacks(struct worklist *list, bool starts_midway)
{
	uint64_t bases = R_BIT(R_SP) | CALLEE_SAVED;

	if (starts_midway && list->graph->swept && node_has_rule(graph_node(list->graph, 1)))
		bases |= R_BIT(graph_node(list->graph, 1)->state.rule.cfa_reg);
	for (int round = 0; round < 2; round++) {
		graph_for_each(number, list->graph)
			if (bases & R_BIT(graph_node(list->graph, number)->state.rule.cfa_reg))
				take_in(list, number);
		while (list->count) {
			const struct node *node =
				graph_node(list->graph, list->items[--list->count]);

			if (node->instruction.flow == FLOW_DISPATCH)
				bases |= R_BIT(node->state.rule.cfa_reg);
			for (int exit = 0; exit < EXITS; exit++)
				take_in(list, node->exits[exit]);
		}
	}
	strike_out(list->graph, false);
}

static bool sets_frame_pointer(const struct instruction *instruction)
{
	return instruction->move_count == 1 && instruction->moves[0].kind == MOVE_SET &&
	       instruction->moves[0].reg == R_FP && instruction->moves[0].base == R_SP;
}

static bool denies_frame(const struct node *node)
{
	return node_has_rule(node) && node->state.rule.fp_from == R_FP;
}

static void take_in_successors(struct worklist *list, const struct node *node)
{
	for (int exit = 0; exit < EXITS; exit++) {
		struct node *next = graph_node(list->graph, node->exits[exit]);
		bool may_be_other =
			node_is_call(node) && node_has_rule(node) && !denies_frame(node);

		if (!node->exits[exit] || next->is_marked || next->is_called ||
		    next->instruction.is_padding || (may_be_other && denies_frame(next)))
			continue;
		next->is_marked = true;
		list->items[list->count++] = node->exits[exit];
	}
}

/*
 * A function that pops its own arguments defeats the solver, which may then take its middle for
 * another. But once the frame pointer has been set, no rule can say that it is the caller's.
 */
static void strike_out_denied_frames(struct worklist *list)
{
	graph_for_each(number, list->graph)
		if (sets_frame_pointer(&graph_node(list->graph, number)->instruction))
			take_in_successors(list, graph_node(list->graph, number));
	while (list->count) {
		const struct node *node = graph_node(list->graph, list->items[--list->count]);

		if (!instruction_writes(&node->instruction, R_FP))
			take_in_successors(list, node);
	}
	graph_for_each(number, list->graph)
		graph_node(list->graph, number)->is_marked &=
			denies_frame(graph_node(list->graph, number));
	strike_out(list->graph, true);
}

/* Going backwards overlooks what a prologue stores once it has copied sp. Forwards sees that. */
static void retrace_prologue(struct graph *graph, const struct node *node)
{
	struct frame_state state = node->state;

	for (int i = 0; i < MAX_PROLOGUE && node->instruction.flow == FLOW_ON; i++) {
		struct node *next = graph_node(graph, node->exits[EXIT_ON]);

		if (!node_has_rule(next) || next->is_jumped_to ||
		    rule_is_frameless(&next->state.rule) ||
		    !state_after(&state, &node->instruction))
			return;
		if (!rule_is_by_sp(&next->state.rule))
			next->state = state;
		node = next;
	}
}

static bool loads_sp(const struct instruction *instruction)
{
	const struct move *move = instruction_move_to(instruction, R_SP);

	return move && move->base != R_SP;
}

/* Between a change of stacks and its jump, as in longjmp(), even a frame pointer would mislead. */
static void close_off_change_of_stacks(struct graph *graph, const struct node *change)
{
	struct node *node = graph_node(graph, change->exits[EXIT_ON]);

	while (!node->is_data && !node_has_rule(node) && !node->is_jumped_to) {
		node->state.rule = rule_without_caller();
		node = graph_node(graph, node_is_call(node) ? 0 : node->exits[EXIT_ON]);
	}
}

/* A record that is made after realigning the stack lies on a copy, and would mislead a guess. */
static void close_off_realigned_prologue(struct graph *graph, const struct node *realignment)
{
	struct node *prologue[MAX_PROLOGUE], *node = graph_node(graph, realignment->exits[EXIT_ON]);

	for (int i = 0;
	     i < MAX_PROLOGUE && node->instruction.flow == FLOW_ON && !node_has_rule(node); i++) {
		prologue[i] = node;
		if (sets_frame_pointer(&node->instruction)) {
			for (; i >= 0; i--)
				prologue[i]->state.rule = rule_without_caller();
			return;
		}
		node = graph_node(graph, node->exits[EXIT_ON]);
	}
}

static int review(struct graph *graph, bool starts_midway)
{
	CLEANUP(freep) uint32_t *items = malloc(graph->nodes.count * sizeof(*items));
	struct worklist list = { graph, items };

	if (!items)
		return -ENOMEM;
	strike_out_disputed(&list);
	strike_out_other_stacks(&list, starts_midway);
	strike_out_denied_frames(&list);
	graph_for_each(number, graph)
		if (rule_is_frameless(&graph_node(graph, number)->state.rule))
			retrace_prologue(graph, graph_node(graph, number));
	graph_for_each(number, graph)
		if (loads_sp(&graph_node(graph, number)->instruction))
			close_off_change_of_stacks(graph, graph_node(graph, number));
		else if (graph_node(graph, number)->instruction.clobbers & R_BIT(R_SP))
			close_off_realigned_prologue(graph, graph_node(graph, number));
	return 0;
}

/* Where the padding at an address ends, as far as nothing leads to it. */
static uint64_t end_of_padding(struct code_source *source, const struct graph *graph,
			       uint64_t start)
{
	uint64_t end = start;

	while (end - start < MAX_PADDING && graph_node(graph, graph_find(graph, end))->is_data) {
		struct instruction next = instruction_decode(source->read(source, end), end);

		if (!next.is_padding)
			break;
		end += next.length;
	}
	return end;
}

/* A function may open with one, as _init does on arm64. */
static bool follows_nop(struct code_source *source, uint64_t address)
{
	address -= CODE_ALIGNMENT;
	return instruction_decode(source->read(source, address), address).is_padding;
}

/* A subroutine of assembly may count in these registers. That is no caller's value. */
static void forget_if_computed(__u8 *from, __s32 *offset)
{
	if (!(*from & FROM_MEMORY) && *offset) {
		*from = FROM_NOWHERE;
		*offset = 0;
	}
}

/* Instructions may overlap, since data decodes too. The later one then cuts the earlier short. */
static int add_row(derived_rows *out, size_t first, struct derived_row row)
{
	struct derived_row *last = out->count > first ? &out->items[out->count - 1] : NULL;

	row.rule.kind = row.rule.kind == RULE_DEREF ? RULE_DERIVED_DEREF : RULE_DERIVED;
	forget_if_computed(&row.rule.fp_from, &row.rule.fp_offset);
	forget_if_computed(&row.rule.bx_from, &row.rule.bx_offset);
	if (last && last->end >= row.start && !memcmp(&last->rule, &row.rule, sizeof(row.rule))) {
		last->end = MAX(last->end, row.end);
		return 0;
	}
	if (last)
		last->end = MIN(last->end, row.start);
	if (last && last->start == last->end)
		out->count--;
	return array_push(out, row);
}

int derive_rows(struct code_source *source, uint64_t start, uint64_t end, size_t lead,
		derived_rows *out)
{
	CLEANUP(graph_clear) struct graph graph = { 0 };
	size_t first = out->count;
	uint64_t painted = start;

	lead = MIN(lead, start);

	int r = graph_decode(&graph, source, start - lead, end, lead == 0) ?:
			graph_solve(&graph) ?: review(&graph, lead > 0);

	for (uint64_t at = start - MIN(lead, MAX_PADDING); r == 0 && at < end; at++) {
		const struct node *node = graph_node(&graph, graph_find(&graph, at));

		if (!node_has_rule(node))
			continue;

		/* Padding is never run, so it may as well share the row before it. */
		struct derived_row row = {
			MAX(at, start),
			MIN(end_of_padding(source, &graph, at + node->instruction.length), end),
			node->state.rule
		};

		if (at >= painted + CODE_ALIGNMENT && follows_nop(source, at))
			row.start -= CODE_ALIGNMENT;
		painted = MAX(painted, row.end);
		if (row.start < row.end)
			r = add_row(out, first, row);
	}
	return r;
}
