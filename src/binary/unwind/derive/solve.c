/*
 * The rule at a return is known, and so is the one at the target of a call. From those, rules flood
 * the graph. Backwards is the stronger way: it needs no function's start, reaches the cases of a
 * switch without reading its table, and learns of a realigned stack from the code that undoes it.
 * Forwards reaches what never returns.
 *
 * Every edge is certain but one kind: a call may not return, and then what follows it belongs to
 * something else. So a flood stops at calls. They are crossed afterwards, the likeliest first, each
 * by a flood that is taken back if it meets a contradiction. What is still left may be functions
 * that nothing here calls and that never return, or leave by an indirect jump. That is tried too.
 */
#include "binary/unwind/derive/solve.h"

#include "binary/unwind/rows.h"

#define MAX_STEPS (1 << 21)
#define STACK_ALIGNMENT 16
#define REACH_OF_A_SWITCH (8 * KIB)

/* How much speaks against a call's return. */
enum doubt {
	DOUBT_LITTLE,	  /* nothing else leads to the next instruction */
	DOUBT_SOME,	  /* something does */
	DOUBT_MISALIGNED, /* no compiler would call so, though assembly does */
	DOUBTS,
};

typedef ARRAY(uint32_t) node_list;

struct solver {
	struct graph *graph;
	node_list flooded;	 /* by the flood under way */
	node_list calls[DOUBTS]; /* that have a rule on one side */
	size_t steps;
	bool lacks_memory;
};

/* What a flood came across. */
struct findings {
	bool contradiction;
	bool misaligned_call;
	bool aligned_call;
	bool dispatch;
};

static void note(struct solver *solver, node_list *list, uint32_t number)
{
	solver->lacks_memory |= array_push(list, number) < 0;
}

static bool is_misaligned(const struct rule *rule)
{
	return rule_is_by_sp(rule) && rule->cfa_offset % STACK_ALIGNMENT;
}

static void reach(struct solver *solver, uint32_t number, const struct frame_state *state,
		  struct findings *findings)
{
	struct node *node = graph_node(solver->graph, number);

	solver->steps++;
	if (!node_has_rule(node)) {
		node->state = *state;
		note(solver, &solver->flooded, number);
	} else if (rules_contradict(&node->state.rule, &state->rule)) {
		findings->contradiction = true;
	}
}

/* Failing to follow the stack pointer proves nothing. Following it out of the frame does. */
static bool is_absurd(const struct frame_state *state, const struct instruction *instruction)
{
	return rule_is_by_sp(&state->rule) && !(instruction->clobbers & R_BIT(R_SP)) &&
	       (state->rule.cfa_offset < CALL_PUSHES || state->rule.ra_from == FROM_NOWHERE);
}

static void spread_back(struct solver *solver, uint32_t number, struct findings *findings)
{
	const struct node *node = graph_node(solver->graph, number);

	graph_for_each_entry(edge, solver->graph, node) {
		const struct node *earlier = graph_node(solver->graph, edge / EXITS);
		struct frame_state state = node->state;

		if (node_is_call(earlier))
			continue;
		if (state_before(&state, &earlier->instruction))
			reach(solver, edge / EXITS, &state, findings);
		else if (is_absurd(&state, &earlier->instruction))
			findings->contradiction = true;
	}
}

static void spread_on(struct solver *solver, uint32_t number, struct findings *findings)
{
	const struct node *node = graph_node(solver->graph, number);
	struct frame_state state = node->state;

	if (node_is_call(node)) {
		/* A function that calls has put its own return address somewhere safe. */
		bool is_odd = is_misaligned(&state.rule) || state.rule.ra_from == R_RETURN;

		*(is_odd ? &findings->misaligned_call : &findings->aligned_call) = true;
	} else if (node->instruction.flow == FLOW_RETURN) {
		findings->contradiction |=
			rule_is_by_sp(&state.rule) && !rule_is_frameless(&state.rule);
	} else if (node->instruction.flow == FLOW_DISPATCH) {
		findings->dispatch = true;
	} else if (state_after(&state, &node->instruction)) {
		for (int exit = 0; exit < EXITS; exit++)
			if (node->exits[exit])
				reach(solver, node->exits[exit], &state, findings);
	} else if (is_absurd(&state, &node->instruction)) {
		findings->contradiction = true;
	}
}

/* Goes backwards as far as it can before each step forwards. Marks where it is contradicted. */
static struct findings flood(struct solver *solver, uint32_t seed, const struct frame_state *state)
{
	node_list *flooded = &solver->flooded;
	struct findings findings = { 0 };
	bool is_contradicted = false;

	flooded->count = 0;
	reach(solver, seed, state, &findings);
	for (size_t back = 0, on = 0; on < flooded->count;) {
		bool goes_back = back < flooded->count;
		uint32_t number = flooded->items[goes_back ? back++ : on++];

		findings.contradiction = false;
		(goes_back ? spread_back : spread_on)(solver, number, &findings);
		graph_node(solver->graph, number)->is_disputed |= findings.contradiction;
		is_contradicted |= findings.contradiction;
	}
	findings.contradiction = is_contradicted;
	return findings;
}

static void take_back(struct solver *solver)
{
	for (size_t i = 0; i < solver->flooded.count; i++) {
		struct node *node = graph_node(solver->graph, solver->flooded.items[i]);

		node->state = (struct frame_state){ 0 };
		node->is_disputed = false;
	}
}

static void note_call(struct solver *solver, uint32_t number, const struct rule *rule)
{
	const struct node *call = graph_node(solver->graph, number);
	const struct node *next = graph_node(solver->graph, call->exits[EXIT_ON]);
	bool is_only_way = !next->is_jumped_to && !next->instruction.is_padding;

	if (!node_is_call(call) || !call->exits[EXIT_ON] ||
	    (node_has_rule(call) && node_has_rule(next)))
		return;
	if (is_misaligned(rule))
		note(solver, &solver->calls[DOUBT_MISALIGNED], number);
	else
		note(solver, &solver->calls[is_only_way ? DOUBT_LITTLE : DOUBT_SOME], number);
}

/* Lets the last flood stand, and notes the calls at its shore. */
static void keep(struct solver *solver)
{
	for (size_t i = 0; i < solver->flooded.count; i++) {
		const struct node *node = graph_node(solver->graph, solver->flooded.items[i]);

		note_call(solver, solver->flooded.items[i], &node->state.rule);
		graph_for_each_entry(edge, solver->graph, node)
			note_call(solver, edge / EXITS, &node->state.rule);
	}
}

static void cross(struct solver *solver, uint32_t number, enum doubt doubt)
{
	const struct node *call = graph_node(solver->graph, number);
	const struct node *next = graph_node(solver->graph, call->exits[EXIT_ON]);
	bool goes_on = node_has_rule(call);
	struct frame_state state = goes_on ? call->state : next->state;

	if (goes_on == node_has_rule(next) ||
	    (doubt == DOUBT_MISALIGNED && goes_on && !is_misaligned(&state.rule) &&
	     next->instruction.is_padding) ||
	    !(goes_on ? state_after : state_before)(&state, &call->instruction))
		return;

	struct findings findings = flood(solver, goes_on ? call->exits[EXIT_ON] : number, &state);

	if (findings.contradiction || (findings.misaligned_call && doubt < DOUBT_MISALIGNED))
		take_back(solver);
	else
		keep(solver);
	if (!findings.contradiction && findings.misaligned_call && doubt < DOUBT_MISALIGNED)
		note(solver, &solver->calls[DOUBT_MISALIGNED], number);
}

static void cross_calls(struct solver *solver, enum doubt most)
{
	for (enum doubt doubt = 0; doubt <= most && solver->steps < MAX_STEPS;) {
		node_list *calls = &solver->calls[doubt];

		if (calls->count) {
			cross(solver, calls->items[--calls->count], doubt);
			doubt = 0;
		} else {
			doubt++;
		}
	}
}

static void flood_from_what_is_known(struct solver *solver)
{
	graph_for_each(number, solver->graph) {
		const struct node *node = graph_node(solver->graph, number);
		struct frame_state state = { .rule = rule_at_depth(0) };

		if (node->instruction.flow != FLOW_RETURN || node_has_rule(node))
			continue;
		if (HAS_LINK_REGISTER)
			state.rule.ra_from = node->instruction.link;
		flood(solver, number, &state);
		keep(solver);
	}
	cross_calls(solver, DOUBT_LITTLE);

	graph_for_each(number, solver->graph) {
		const struct node *node = graph_node(solver->graph, number);

		if (!node->is_called || node->is_data || node_has_rule(node) ||
		    solver->steps >= MAX_STEPS)
			continue;
		if (flood(solver, number, &(struct frame_state){ rule_at_depth(0) }).contradiction)
			take_back(solver);
		else
			keep(solver);
	}
	cross_calls(solver, DOUBT_SOME);
}

/* Whether nothing runs on into it, and any jump to it might be a tail call. */
static bool may_be_entry(const struct graph *graph, const struct node *node)
{
	graph_for_each_entry(edge, graph, node) {
		const struct node *earlier = graph_node(graph, edge / EXITS);

		if (!node_is_call(earlier) &&
		    (node->address % FUNCTION_ALIGNMENT ||
		     (edge % EXITS == EXIT_ON && !earlier->instruction.is_padding)))
			return false;
	}
	return true;
}

/*
 * An aligned call shows that code has built its own frame. Without one it might as well be a case
 * of a switch, so it must lie where a function would, and not dispatch just after a switch in a
 * frame.
 */
static bool is_function(const struct solver *solver, uint32_t number,
			const struct findings *findings, uint64_t last_switch)
{
	const struct node *node = graph_node(solver->graph, number);

	if (findings->contradiction || findings->misaligned_call)
		return false;
	if (findings->aligned_call || number == 1)
		return true;
	return node->address % FUNCTION_ALIGNMENT == 0 && node_has_rule(node - 1) &&
	       !node->is_jumped_to &&
	       !(findings->dispatch && last_switch &&
		 node->address - last_switch < REACH_OF_A_SWITCH);
}

static void flood_from_likely_entries(struct solver *solver)
{
	uint64_t last_switch = 0; /* since the last function began */

	for (uint32_t number = 1; number <= solver->graph->swept; number++) {
		const struct node *node = graph_node(solver->graph, number);

		if (node->instruction.flow == FLOW_DISPATCH && node_has_rule(node) &&
		    !rule_is_frameless(&node->state.rule))
			last_switch = node->address;
		else if (rule_is_frameless(&node->state.rule) && may_be_entry(solver->graph, node))
			last_switch = 0;
		if (node->is_data || node_has_rule(node) || solver->steps >= MAX_STEPS ||
		    !may_be_entry(solver->graph, node))
			continue;

		struct findings findings =
			flood(solver, number, &(struct frame_state){ rule_at_depth(0) });

		if (is_function(solver, number, &findings, last_switch)) {
			keep(solver);
			cross_calls(solver, DOUBT_SOME);
		} else {
			take_back(solver);
		}
	}
}

int graph_solve(struct graph *graph)
{
	struct solver solver = { .graph = graph };

	flood_from_what_is_known(&solver);
	flood_from_likely_entries(&solver);
	cross_calls(&solver, DOUBT_MISALIGNED);

	free(solver.flooded.items);
	for (int doubt = 0; doubt < DOUBTS; doubt++)
		free(solver.calls[doubt].items);
	return solver.lacks_memory ? -ENOMEM : 0;
}
