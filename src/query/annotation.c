#include "query/annotation.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "format/phrase.h"
#include "query/source_file.h"

#define CONTEXT 3	  /* lines around a function's samples */
#define MAX_UNSAMPLED 100 /* lines in a row; more are left out */

static int compare_places(const void *left, const void *right, void *subjects)
{
	const struct subject *a =
		(const struct subject *)subjects + ((const struct breakdown_row *)left)->subject;
	const struct subject *b =
		(const struct subject *)subjects + ((const struct breakdown_row *)right)->subject;

	return strcmp(a->name, b->name) ?: strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

static int compare_functions(const void *left, const void *right)
{
	const struct annotated_function *a = left, *b = right;

	return COMPARE(b->self.value, a->self.value) ?: COMPARE(a->first_line, b->first_line);
}

/* Leaves the rows that have a line of a matching function, in order of function and of line. */
static int choose_rows(struct breakdown *breakdown, const regex_t *functions)
{
	size_t count = 0;
	bool has_match = false;

	for (size_t i = 0; i < breakdown->rows.count; i++) {
		const struct subject *subject =
			&breakdown->subjects.items[breakdown->rows.items[i].subject];

		if (regexec(functions, subject->name, 0, NULL, 0) != 0)
			continue;
		has_match = true;
		if (subject->number > 0 && *subject->file)
			breakdown->rows.items[count++] = breakdown->rows.items[i];
	}
	breakdown->rows.count = count;
	if (!count)
		return log_error(
			-ENODATA, "%s",
			has_match ? "the functions that match --source have no line numbers: they "
				    "were built without "
				    "-g, or their debug information was not found (see --debug-dir)"
				  : "no sampled function matches --source");
	qsort_r(breakdown->rows.items, count, sizeof(struct breakdown_row), compare_places,
		breakdown->subjects.items);
	return 0;
}

/* Until add_lines(), a function's lines are rows of the breakdown. */
static int find_functions(struct annotation *annotation, const struct breakdown *breakdown)
{
	struct annotated_function *last = NULL;

	for (size_t i = 0; i < breakdown->rows.count; i++) {
		const struct subject *subject =
			&breakdown->subjects.items[breakdown->rows.items[i].subject];

		if (!last || last->name != subject->name || last->file != subject->file) {
			if (array_push(&annotation->functions,
				       (struct annotated_function){ subject->name, subject->file,
								    .first_line = i }) < 0)
				return -ENOMEM;
			last = &annotation->functions.items[annotation->functions.count - 1];
		}
		amount_add(&last->self, breakdown->rows.items[i].self);
		last->line_count++;
	}
	qsort(annotation->functions.items, annotation->functions.count, sizeof(*last),
	      compare_functions);
	return 0;
}

static int add_line(struct annotation *annotation, const struct source_file *file, size_t number)
{
	struct source_line line = source_file_line(file, number);
	int text = intern_add(&annotation->texts, line.text, strlen(line.text));

	return text < 0 ? text
			: array_push(&annotation->lines, (struct annotated_line){ number, text });
}

/* Those after `last` and up to `end`, as far as the file has them. */
static int add_unsampled(struct annotation *annotation, const struct source_file *file, size_t last,
			 size_t end)
{
	int r = 0;

	while (r == 0 && last < MIN(end, file->lines.count))
		r = add_line(annotation, file, ++last);
	return r;
}

static int add_lines(struct annotation *annotation, struct annotated_function *function,
		     const struct breakdown *breakdown, const struct source_file *file)
{
	const struct breakdown_row *rows = &breakdown->rows.items[function->first_line];
	size_t last = 0;

	function->first_line = annotation->lines.count;
	for (size_t i = 0; i < function->line_count; i++) {
		size_t number = breakdown->subjects.items[rows[i].subject].number;
		size_t from = !i || number - last > MAX_UNSAMPLED
				      ? number - MIN(number, CONTEXT + 1)
				      : last;

		/* A line has a row for each module that holds it. */
		if (number != last && (add_unsampled(annotation, file, from, number - 1) < 0 ||
				       add_line(annotation, file, number) < 0))
			return -ENOMEM;
		amount_add(&annotation->lines.items[annotation->lines.count - 1].self,
			   rows[i].self);
		amount_add(&annotation->lines.items[annotation->lines.count - 1].total,
			   rows[i].total);
		last = number;
	}
	if (file->lines.count && last > file->lines.count)
		log_warning(0, "%s has no line %zu, so it is not the source that was built",
			    function->file, last);

	int r = add_unsampled(annotation, file, last, last + CONTEXT);

	function->line_count = annotation->lines.count - function->first_line;
	return r;
}

static int read_sources(struct annotation *annotation, const struct breakdown *breakdown,
			const char *folder)
{
	for (size_t i = 0; i < annotation->functions.count; i++) {
		struct annotated_function *function = &annotation->functions.items[i];
		CLEANUP(source_file_release) struct source_file file = { 0 };
		int r = source_file_load(&file, function->file, folder);

		if (r < 0)
			log_warning(r, "cannot read %s: %m; --source-dir can say where it is",
				    function->file);
		if (add_lines(annotation, function, breakdown, &file) < 0)
			return -ENOMEM;
	}
	return 0;
}

int annotation_build(struct annotation *annotation, const struct profile *profile,
		     const struct annotation_options *options)
{
	CLEANUP(breakdown_release) struct breakdown breakdown = { 0 };
	int r = breakdown_build(&breakdown, profile, &(struct breakdown_options){ BY_LINE })
			?: choose_rows(&breakdown, options->functions) ?: find_functions(annotation, &breakdown);

	annotation->profile = profile;
	annotation->functions.count = MIN(annotation->functions.count, options->limit ?: SIZE_MAX);
	if (r == 0)
		r = read_sources(annotation, &breakdown, options->folder);
	return r == -ENOMEM ? log_error(r, "cannot list the source: %m") : r;
}

struct page {
	const struct annotation *annotation;
	const struct annotated_function *function; /* in text, which has a table for each */
};

static void put_amount(struct grid *grid, const char *column, struct amount amount,
		       const struct profile *profile)
{
	grid_number(grid, column,
		    amount.value ? phrase_amount((double)amount.value, profile_unit(profile)).text
				 : "");
}

static void put_line_for_people(struct grid *grid, size_t row, const void *context)
{
	const struct page *page = context;
	const struct annotation *annotation = page->annotation;
	const struct annotated_line *line =
		&annotation->lines
			 .items[page->function->first_line + (row == GRID_HEADER ? 0 : row)];

	put_amount(grid, "self", line->self, annotation->profile);
	put_amount(grid, "total", line->total, annotation->profile);
	grid_number(grid, "line", phrase_format("%" PRIu32, line->number).text);
	grid_text(grid, "source", intern_data(&annotation->texts, line->text));
}

static int compare_row_to_function(const void *row, const void *element)
{
	const struct annotated_function *function = element;
	size_t number = *(const size_t *)row;

	return number < function->first_line
		       ? -1
		       : number >= function->first_line + function->line_count;
}

static void put_line_for_programs(struct grid *grid, size_t row, const void *context)
{
	const struct annotation *annotation = context;
	size_t number = row == GRID_HEADER ? 0 : row;
	const struct annotated_line *line = &annotation->lines.items[number];
	const struct annotated_function *function =
		bsearch(&number, annotation->functions.items, annotation->functions.count,
			sizeof(*function), compare_row_to_function);

	grid_number(grid, "self", phrase_format("%" PRId64, line->self.value).text);
	grid_number(grid, "total", phrase_format("%" PRId64, line->total.value).text);
	grid_number(grid, "self_samples", phrase_format("%" PRId64, line->self.samples).text);
	grid_number(grid, "total_samples", phrase_format("%" PRId64, line->total.samples).text);
	grid_text(grid, "unit", profile_unit(annotation->profile));
	grid_text(grid, "function", function->name);
	grid_text(grid, "file", function->file);
	grid_number(grid, "line", phrase_format("%" PRIu32, line->number).text);
	grid_text(grid, "source", intern_data(&annotation->texts, line->text));
}

int annotation_write(const struct annotation *annotation, enum grid_style style, FILE *out)
{
	const struct profile *profile = annotation->profile;

	if (style != GRID_TEXT) {
		grid_write(style, annotation->lines.count, put_line_for_programs, annotation, out);
		fputs(style == GRID_JSON ? "\n" : "", out);
	}
	for (size_t i = 0; style == GRID_TEXT && i < annotation->functions.count; i++) {
		const struct annotated_function *function = &annotation->functions.items[i];
		double self = (double)function->self.value;

		fprintf(out, "%s%s, in %s: %s of its own, %.2f%% of the profile\n", i ? "\n" : "",
			function->name, function->file,
			phrase_amount(self, profile_unit(profile)).text,
			100 * self / (double)profile->totals[profile->main_type]);
		grid_write(style, function->line_count, put_line_for_people,
			   &(struct page){ annotation, function }, out);
	}
	return ferror(out) ? last_error() : 0;
}

void annotation_release(struct annotation *annotation)
{
	free(annotation->functions.items);
	free(annotation->lines.items);
	intern_release(&annotation->texts);
}
