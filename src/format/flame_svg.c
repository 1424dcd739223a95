/*
 * A picture with no script in it, so that it shows in a README or a ticket. One pass over the
 * sorted stacks finds the boxes: a frame opens where a stack parts from the one before it, and
 * closes where the next parts from that.
 */
#include "format/flame.h"

#include <math.h>

#include "base/text.h"
#include "format/embed.h"
#include "format/escape.h"
#include "format/flame_colours.h"
#include "format/flame_top.h"

EMBED(flame_picture_style, EMBEDDED("src/format/page/picture.css"));

/* In pixels. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define TOP 76
#define ROW_HEIGHT 18
#define COLUMN_WIDTH 70
#define MIN_WIDTH 0.5
#define CHARACTER_WIDTH 6.7 /* of the style sheet's font */

#define MAX_DEPTH 2048 /* rows */
#define NAME_ROOM 110  /* characters, in the list under the graph */
#define REMARK_ROOM 28

struct sums {
	struct amount sides[2]; /* without a comparison, all is BEFORE */
};

struct box {
	uint32_t frame;
	uint32_t depth;
	uint32_t first; /* its stacks */
	uint32_t end;
};

struct picture {
	const struct view *view;
	struct flame flame;
	struct sums *running; /* for each stack, the sums of those before it; then of all */
	ARRAY(struct box) boxes;
	uint32_t depth;
};

static void picture_release(struct picture *picture)
{
	flame_release(&picture->flame);
	free(picture->running);
	free(picture->boxes.items);
}

static int sum_stacks(struct picture *picture)
{
	const struct profile *profile = picture->view->profile;
	size_t count_type = profile_count_type(profile);
	struct sums *running = calloc(picture->flame.stacks.count + 1, sizeof(*running));

	if (!running)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		enum side side = picture->view->comparison ? sample.stored.slice : BEFORE;

		amount_add(&running[picture->flame.sample_stacks[i] + 1].sides[side],
			   (struct amount){ sample.value, sample.values[count_type] });
	}
	for (size_t i = 0; i < picture->flame.stacks.count; i++)
		for (enum side side = BEFORE; side <= AFTER; side++)
			amount_add(&running[i + 1].sides[side], running[i].sides[side]);
	picture->running = running;
	return 0;
}

/* A comparison's boxes are as wide as both sides together, so that what has gone still shows. */
static double weight_before(const struct picture *picture, size_t stack)
{
	const struct comparison *comparison = picture->view->comparison;
	const struct amount *sides = picture->running[stack].sides;

	return (comparison ? comparison->scale : 1) * (double)sides[BEFORE].value +
	       (double)sides[AFTER].value;
}

static double left_edge(const struct picture *picture, size_t stack)
{
	double whole = weight_before(picture, picture->flame.stacks.count);

	return MARGIN + (whole > 0 ? GRAPH_WIDTH * weight_before(picture, stack) / whole : 0);
}

static int find_boxes(struct picture *picture)
{
	const struct flame *flame = &picture->flame;
	uint32_t opened[MAX_DEPTH] = { 0 }; /* the first stack of the open box at each depth */

	for (uint32_t i = 0; i < flame->stacks.count; i++) {
		const struct flame_stack *stack = &flame->stacks.items[i];
		uint32_t depth = MIN(stack->depth, MAX_DEPTH);
		uint32_t staying = i + 1 < flame->stacks.count ? stack[1].shared : 0;

		for (uint32_t j = stack->shared; j < depth; j++)
			opened[j] = i;
		for (uint32_t j = staying; j < depth; j++) {
			struct box box = { stack->frames[j], j, opened[j], i + 1 };

			if (left_edge(picture, box.end) - left_edge(picture, box.first) < MIN_WIDTH)
				break;
			if (array_push(&picture->boxes, box) < 0)
				return -ENOMEM;
			picture->depth = MAX(picture->depth, j + 1);
		}
	}
	return 0;
}

static struct change change_of(const struct picture *picture, const struct box *box)
{
	struct change change = { 0 };

	for (enum side side = BEFORE; side <= AFTER; side++) {
		struct amount first = picture->running[box->first].sides[side];
		struct amount end = picture->running[box->end].sides[side];

		change.amounts[side] =
			(struct amount){ end.value - first.value, end.samples - first.samples };
	}
	if (picture->view->comparison)
		comparison_judge(picture->view->comparison, &change);
	return change;
}

/* Neighbours differ a little, and a name keeps its shade from one picture to the next. */
static double shade_of(const char *name)
{
	unsigned sum = 0;

	for (; *name; name++)
		sum = (sum * 31 + (uint8_t)*name) % 1009;
	return 0.7 + 0.3 * (sum % 16) / 15;
}

static void put_tooltip(const struct picture *picture, const struct flame_frame *frame,
			const struct change *change, double width, FILE *out)
{
	const char *unit = profile_unit(picture->view->profile);

	fputs("<title>", out);
	escape_xml(frame->name, SIZE_MAX, out);
	if (picture->view->comparison)
		fprintf(out, " (%s before, %s after)", phrase_amount(change->before, unit).text,
			phrase_amount(change->after, unit).text);
	else
		fprintf(out, " (%s, %.2f%%)",
			phrase_amount((double)change->amounts[BEFORE].value, unit).text,
			100 * width / GRAPH_WIDTH);
	fputs("</title>", out);
}

/* The size in bytes of the first `count` characters. */
static size_t prefix_size(const char *text, size_t count)
{
	size_t size = 0;

	while (text[size] && ((text[size] & 0xc0) == 0x80 || count--))
		size++;
	return size;
}

static void put_label(const char *name, double x, uint32_t y, double width, FILE *out)
{
	size_t room = (size_t)fmax((width - 6) / CHARACTER_WIDTH, 0);
	bool fits = !name[prefix_size(name, room)];

	if (!fits && room < 3)
		return;
	fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + ROW_HEIGHT - 6);
	escape_xml(name, fits ? SIZE_MAX : prefix_size(name, room - 1), out);
	fputs(fits ? "</text>" : "&#8230;</text>", out);
}

static void put_box(const struct picture *picture, const struct box *box, FILE *out)
{
	const struct flame_frame *frame = &picture->flame.frames.items[box->frame];
	struct change change = change_of(picture, box);
	const char *colour = flame_colours[frame->kind].name;
	double x = left_edge(picture, box->first), width = left_edge(picture, box->end) - x;
	double shade = shade_of(frame->name);
	uint32_t y = TOP + box->depth * ROW_HEIGHT;

	if (picture->view->comparison && frame->kind != FLAME_MARKER) {
		colour = verdict_name(change.verdict);
		shade = change.verdict ? 0.5 + fmin(fabs(change_ratio(&change)), 0.5) : 1;
	}
	fputs("<g>", out);
	put_tooltip(picture, frame, &change, width, out);
	fprintf(out,
		"<rect class=\"%s\" x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" "
		"fill-opacity=\"%.2f\"/>",
		colour, x, y, width - fmin(width / 4, 1), ROW_HEIGHT - 1, shade);
	put_label(frame->name, x, y, width, out);
	fputs("</g>\n", out);
}

/* Returns where the next key goes. */
static double put_key(const char *colour, const char *meaning, double x, FILE *out)
{
	fprintf(out,
		"<rect class=\"%s\" x=\"%.0f\" y=\"%d\" width=\"10\" height=\"10\"/>"
		"<text class=\"key\" x=\"%.0f\" y=\"%d\">%s</text>\n",
		colour, x, TOP - 20, x + 14, TOP - 11, meaning);
	return x + 28 + CHARACTER_WIDTH * (double)strlen(meaning);
}

static void put_legend(const struct picture *picture, FILE *out)
{
	unsigned kinds = 0;
	double x = MARGIN;

	for (size_t i = 0; i < picture->boxes.count; i++)
		kinds |= 1U << picture->flame.frames.items[picture->boxes.items[i].frame].kind;
	if (picture->view->comparison) {
		x = put_key("grew", "grew", x, out);
		x = put_key("shrank", "shrank", x, out);
		x = put_key("noise", "within sampling noise", x, out);
		kinds &= 1U << FLAME_MARKER;
	}
	for (enum flame_kind kind = 0; kind < FLAME_KIND_COUNT; kind++)
		if (kinds & 1U << kind)
			x = put_key(flame_colours[kind].name, flame_colours[kind].meaning, x, out);
}

/* A name that is too long loses its middle: the end tells it from its neighbours. */
static void put_long_name(const char *name, size_t room, FILE *out)
{
	size_t head = prefix_size(name, room / 3), tail = strlen(name);

	if (!name[prefix_size(name, room)]) {
		escape_xml(name, SIZE_MAX, out);
		return;
	}
	for (size_t count = room - room / 3 - 1; count && tail > head;)
		count -= (name[--tail] & 0xc0) != 0x80;
	escape_xml(name, head, out);
	fputs("&#8230;", out);
	escape_xml(name + tail, SIZE_MAX, out);
}

static void put_top_row(const struct flame_top_row *row, const char *style, uint32_t y, FILE *out)
{
	int x = MARGIN;

	fprintf(out, "<text class=\"%s\" y=\"%u\">", style, y + ROW_HEIGHT - 6);
	for (size_t i = 0; i < FLAME_TOP_COLUMNS; i++) {
		x += COLUMN_WIDTH;
		fprintf(out, "<tspan x=\"%.1f\">%s</tspan>",
			x - CHARACTER_WIDTH * (double)strlen(row->cells[i].text),
			row->cells[i].text);
	}
	fprintf(out, "<tspan x=\"%d\">", x + 28);
	put_long_name(row->name, NAME_ROOM, out);
	fputs("</tspan><tspan class=\"key\" dx=\"12\">", out);
	put_long_name(row->remark, REMARK_ROOM, out);
	fputs("</tspan></text>\n", out);
	if (row->verdict)
		fprintf(out, "<rect class=\"%s\" x=\"%d\" y=\"%u\" width=\"10\" height=\"10\"/>\n",
			verdict_name(row->verdict), x + 12, y + 3);
}

static void put_head(const struct view *view, const char *summary, size_t height, FILE *out)
{
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\">\n<style>\n",
		WIDTH, height, WIDTH, height);
	flame_put_colours(out);
	fputs(flame_picture_style, out);
	for (size_t i = 0; i < ARRAY_SIZE(flame_colours); i++)
		fprintf(out, ".%s { fill: %s; fill: var(--%s); }\n", flame_colours[i].name,
			flame_colours[i].light, flame_colours[i].name);
	fprintf(out,
		"</style>\n<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text class=\"title\" x=\"%d\" y=\"24\">",
		MARGIN);
	escape_xml(view->title ?: "Flame graph", SIZE_MAX, out);
	fprintf(out, "</text>\n<text class=\"summary\" x=\"%d\" y=\"44\">", MARGIN);
	escape_xml(summary, SIZE_MAX, out);
	fputs("</text>\n", out);
}

int flame_write_svg(const struct view *view, FILE *out)
{
	CLEANUP(picture_release) struct picture picture = { view };
	CLEANUP(freep) char *summary = view_summary(view);
	struct flame_top top;
	int error = flame_build(&picture.flame, view) ?: flame_top_find(view, &top);

	if (error)
		return error;
	if (!summary || sum_stacks(&picture) < 0 || find_boxes(&picture) < 0)
		return -ENOMEM;

	uint32_t bottom = TOP + picture.depth * ROW_HEIGHT + MARGIN;

	put_head(view, summary, bottom + (top.count ? (top.count + 1) * ROW_HEIGHT + MARGIN : 0),
		 out);
	put_legend(&picture, out);
	for (size_t i = 0; i < picture.boxes.count; i++)
		put_box(&picture, &picture.boxes.items[i], out);
	if (top.count)
		put_top_row(&top.heading, "heading", bottom, out);
	for (size_t i = 0; i < top.count; i++)
		put_top_row(&top.rows[i], "row", bottom + (i + 1) * ROW_HEIGHT, out);
	fputs("</svg>\n", out);
	return ferror(out) ? last_error() : 0;
}
