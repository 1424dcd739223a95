/*
 * No tree is built. The flame's stacks are sorted, so a box is a depth and a run of stacks, and
 * sums over their values place it. The selection is kept as names, so that it stays on its frame
 * while the profile under it is replaced.
 */
#include "tui/graph.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "tui/screen.h"

/* The stacks from `first` up to `end` share `depth` frames. The root's depth is 0. */
struct box {
	size_t depth;
	size_t first;
	size_t end;
};

static void graph_clear(struct graph *graph)
{
	flame_release(&graph->flame);
	free(TAKE(graph->offsets));
}

int graph_build(struct graph *graph, const struct profile *profile)
{
	struct flame *flame = &graph->flame;

	graph_clear(graph);

	int r = flame_build(flame, &(struct view){ profile });

	if (r == 0)
		graph->offsets = calloc(flame->stacks.count + 1, sizeof(*graph->offsets));
	if (!graph->offsets) {
		graph_clear(graph);
		return r ?: -ENOMEM;
	}
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		graph->offsets[flame->sample_stacks[i] + 1] += profile_sample(profile, i).value;
	for (size_t i = 0; i < flame->stacks.count; i++)
		graph->offsets[i + 1] += graph->offsets[i];
	return 0;
}

void graph_release(struct graph *graph)
{
	graph_clear(graph);
	free(graph->path.items);
}

static int64_t value_between(const struct graph *graph, size_t first, size_t end)
{
	return first < end ? graph->offsets[end] - graph->offsets[first] : 0;
}

/* A frame's value as a caller or a callee. Recursion must not count a stack twice. */
struct edge {
	int64_t value;
	size_t last_stack; /* plus one */
};

static void edge_add(struct edge *edge, const struct graph *graph, size_t stack)
{
	if (edge->last_stack != stack + 1)
		*edge = (struct edge){ edge->value + value_between(graph, stack, stack + 1),
				       stack + 1 };
}

static int compare_neighbours(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: strcmp(a->frame->name, b->frame->name);
}

static int list_neighbours(const struct flame *flame, const struct edge *edges,
			   neighbour_list *list)
{
	for (size_t i = 0; i < flame->frames.count; i++) {
		struct neighbour neighbour = { &flame->frames.items[i], edges[i].value };

		if (neighbour.value && neighbour.frame->kind != FLAME_PROCESS &&
		    array_push(list, neighbour) < 0)
			return -ENOMEM;
	}
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_neighbours);
	return 0;
}

int graph_find_neighbours(const struct graph *graph, const char *function,
			  struct neighbourhood *neighbourhood)
{
	const struct flame *flame = &graph->flame;
	CLEANUP(freep) struct edge *callers = calloc(flame->frames.count + 1, sizeof(*callers));
	CLEANUP(freep) struct edge *callees = calloc(flame->frames.count + 1, sizeof(*callees));
	struct edge self = { 0 }, total = { 0 };

	if (!callers || !callees)
		return -ENOMEM;
	for (size_t i = 0; i < flame->stacks.count; i++) {
		struct flame_stack stack = flame->stacks.items[i];

		for (size_t j = 0; j < stack.depth; j++) {
			const struct flame_frame *frame = &flame->frames.items[stack.frames[j]];

			if (frame->kind == FLAME_PROCESS || !text_equal(frame->name, function))
				continue;
			neighbourhood->module =
				module_or_several(neighbourhood->module, frame->module);
			edge_add(&total, graph, i);
			edge_add(j + 1 < stack.depth ? &callees[stack.frames[j + 1]] : &self, graph,
				 i);
			if (j)
				edge_add(&callers[stack.frames[j - 1]], graph, i);
		}
	}
	neighbourhood->self = self.value;
	neighbourhood->total = total.value;
	return list_neighbours(flame, callers, &neighbourhood->callers)
		       ?: list_neighbours(flame, callees, &neighbourhood->callees);
}

void neighbourhood_release(struct neighbourhood *neighbourhood)
{
	free(neighbourhood->callers.items);
	free(neighbourhood->callees.items);
}

/* The frame at this depth above the box's first stack; NULL for the root. */
static const struct flame_frame *frame_of(const struct graph *graph, struct box box, size_t depth)
{
	const struct flame *flame = &graph->flame;

	return depth ? &flame->frames.items[flame->stacks.items[box.first].frames[depth - 1]]
		     : NULL;
}

static uint64_t frame_hash(const struct flame_frame *frame)
{
	return hash_bytes(frame->name, strlen(frame->name));
}

/* Steps to the next box of its depth that starts before `end`. */
static bool box_next(const struct graph *graph, struct box *box, size_t end)
{
	const struct flame_stack *stacks = graph->flame.stacks.items;
	size_t at = box->end;

	while (at < end && stacks[at].depth < box->depth)
		at++;
	if (at >= end)
		return false;
	box->first = at++;
	while (at < graph->flame.stacks.count && stacks[at].shared >= box->depth)
		at++;
	box->end = at;
	return true;
}

#define for_each_box(name, graph, at_depth, within)                          \
	for (struct box name = { at_depth, (within).first, (within).first }; \
	     box_next(graph, &(name), (within).end);)

/* Follows the selection's path for `depth` frames, or as far as this profile has them. */
static struct box follow_path(const struct graph *graph, size_t depth)
{
	struct box found = { 0, 0, graph->flame.stacks.count };

	for (size_t i = 0; i < depth && found.depth == i; i++)
		for_each_box(child, graph, i + 1,
			     found) if (frame_hash(frame_of(graph, child, child.depth)) ==
					graph->path.items[i])
		{
			found = child;
			break;
		}
	return found;
}

static void select_box(struct graph *graph, struct box box)
{
	if (array_reserve(&graph->path, box.depth) < 0)
		return;
	for (graph->path.count = 0; graph->path.count < box.depth; graph->path.count++)
		graph->path.items[graph->path.count] =
			frame_hash(frame_of(graph, box, graph->path.count + 1));
	graph->zoom = MIN(graph->zoom, box.depth);
}

/* Where a stack starts, when `zoomed` fills the screen. */
static int column_of(const struct graph *graph, struct box zoomed, size_t stack)
{
	double before = (double)value_between(graph, zoomed.first, MIN(stack, zoomed.end));
	double whole = (double)value_between(graph, zoomed.first, zoomed.end);

	return (int)lround(before / MAX(whole, 1) * screen_width());
}

static int box_width(const struct graph *graph, struct box zoomed, struct box box)
{
	return column_of(graph, zoomed, box.end) - column_of(graph, zoomed, box.first);
}

static struct box widest_child(const struct graph *graph, struct box parent)
{
	struct box widest = parent;
	int64_t most = 0;

	for_each_box(child, graph, parent.depth + 1,
		     parent) if (value_between(graph, child.first, child.end) > most)
	{
		most = value_between(graph, child.first, child.end);
		widest = child;
	}
	return widest;
}

/* The nearest visible box to the left or the right, or else `from`. */
static struct box box_beside(const struct graph *graph, struct box from, bool to_the_right)
{
	struct box zoomed = follow_path(graph, graph->zoom), nearest = from;

	for_each_box(box, graph, from.depth, zoomed)
	{
		if (!box_width(graph, zoomed, box))
			continue;
		if (to_the_right && box.first > from.first)
			return box;
		if (!to_the_right && box.first < from.first)
			nearest = box;
	}
	return nearest;
}

void graph_key(struct graph *graph, int key)
{
	struct box selected = follow_path(graph, graph->path.count);

	if (key == SCREEN_ENTER)
		graph->zoom = selected.depth;
	else if (key == SCREEN_HOME)
		select_box(graph, follow_path(graph, 0));
	else if (key == SCREEN_UP)
		select_box(graph, follow_path(graph, MAX(selected.depth, 1) - 1));
	else if (key == SCREEN_DOWN)
		select_box(graph, widest_child(graph, selected));
	else if (key == SCREEN_LEFT || key == SCREEN_RIGHT)
		select_box(graph, box_beside(graph, selected, key == SCREEN_RIGHT));
}

const struct flame_frame *graph_selection(const struct graph *graph, int64_t *value)
{
	struct box selected = follow_path(graph, graph->path.count);

	*value = value_between(graph, selected.first, selected.end);
	return frame_of(graph, selected, selected.depth);
}

int64_t graph_matched(const struct graph *graph, const char *search)
{
	const struct flame *flame = &graph->flame;
	CLEANUP(freep) bool *matches = calloc(flame->frames.count + 1, sizeof(*matches));
	struct edge matched = { 0 };

	for (size_t i = 0; matches && i < flame->frames.count; i++)
		matches[i] = strcasestr(flame->frames.items[i].name, search);
	for (size_t i = 0; matches && i < flame->stacks.count; i++)
		for (size_t j = 0; j < flame->stacks.items[i].depth; j++)
			if (matches[flame->stacks.items[i].frames[j]])
				edge_add(&matched, graph, i);
	return matched.value;
}

static enum style style_of(const struct flame_frame *frame, size_t depth, const char *search)
{
	if (frame && *search && strcasestr(frame->name, search))
		return STYLE_MATCH;
	return STYLE_FRAME + 2 * (frame ? frame->kind : FLAME_PROCESS) + depth % 2;
}

void graph_draw(struct graph *graph, int first_row, int row_count, const char *search)
{
	struct box zoomed = follow_path(graph, graph->zoom);
	struct box selected = follow_path(graph, graph->path.count);
	size_t below = (size_t)row_count * 2 / 3; /* the selection leaves room for its callees */

	graph->scroll = CLAMP(graph->scroll, selected.depth - MIN(selected.depth, below),
			      MAX(selected.depth, 1) - 1);
	for (int row = 0; row < row_count; row++)
		for_each_box(box, graph, graph->scroll + row, zoomed)
		{
			const struct flame_frame *frame = frame_of(graph, box, box.depth);
			bool is_selected = box.depth == selected.depth &&
					   box.first <= selected.first && selected.first < box.end;
			int column = column_of(graph, zoomed, box.first);
			int width = box_width(graph, zoomed, box);

			/* The last column is left open, to part it from the next. */
			if (width)
				screen_put(first_row + row, column, MAX(width - 1, 1),
					   is_selected ? STYLE_SELECTED_FRAME
						       : style_of(frame, box.depth, search),
					   width <= 3 ? ""
					   : frame    ? frame->name
						      : "all");
		}
}
