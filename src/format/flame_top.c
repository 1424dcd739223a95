#include "format/flame_top.h"

#include <math.h>

static struct phrase share_of(const struct profile *profile, struct amount part)
{
	return phrase_format("%.1f%%", 100.0 * (double)part.value /
					       (double)profile->totals[profile->main_type]);
}

static int find_functions(const struct profile *profile, struct flame_top *top)
{
	CLEANUP(breakdown_release) struct breakdown functions = { 0 };
	int error =
		breakdown_build(&functions, profile, &(struct breakdown_options){ BY_FUNCTION });

	top->heading = (struct flame_top_row){ { { "self" }, { "self%" }, { "total%" } },
					       "top functions",
					       "" };
	for (size_t i = 0; !error && i < MIN(functions.rows.count, FLAME_TOP_ROWS); i++) {
		const struct breakdown_row *row = &functions.rows.items[i];
		const struct subject *subject = &functions.subjects.items[row->subject];

		if (!row->self.value)
			break;
		top->rows[top->count++] = (struct flame_top_row){
			{ phrase_amount((double)row->self.value, profile_unit(profile)),
			  share_of(profile, row->self), share_of(profile, row->total) },
			subject->name,
			subject->module,
		};
	}
	return error;
}

static void find_changes(const struct comparison *comparison, struct flame_top *top)
{
	const char *unit = profile_unit(comparison->profile);

	top->heading = (struct flame_top_row){ { { "before" }, { "after" }, { "change" } },
					       "top changes",
					       "" };
	for (size_t i = 0; i < MIN(comparison->rows.count, FLAME_TOP_ROWS); i++) {
		const struct comparison_row *row = &comparison->rows.items[i];
		const struct change *change = comparison_row_change(row);
		double ratio = change_ratio(change);

		if (!change->verdict)
			break;
		top->rows[top->count++] = (struct flame_top_row){
			{ phrase_amount(change->before, unit), phrase_amount(change->after, unit),
			  isinf(ratio) ? phrase_format("new")
				       : phrase_format("%+.1f%%", 100 * ratio) },
			row->subject->name,
			change == &row->total ? "through what it calls" : row->subject->module,
			change->verdict,
		};
	}
}

int flame_top_find(const struct view *view, struct flame_top *top)
{
	top->count = 0;
	if (!view->comparison)
		return find_functions(view->profile, top);
	if (view->rows.by == BY_FUNCTION) /* or the rows that were judged are of something else */
		find_changes(view->comparison, top);
	return 0;
}
