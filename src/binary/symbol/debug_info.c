/*
 * libdw decodes DWARF, but finds an address by walking a whole unit, and finds the unit only
 * through .debug_aranges, which clang leaves out. So there are two indexes here. The first, from
 * addresses to units, is built at once from each unit's own ranges. The second, from addresses to
 * the innermost function, is built for a unit when it is first asked about.
 *
 * libdw keeps every line table that it has decoded. When those and the indexes outgrow their
 * budget, all are dropped together, and the hot ones are soon built again.
 */
#include "binary/symbol/debug_info.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/text.h"
#include "binary/symbol/debug_sections.h"
#include "binary/symbol/qualified.h"
#include "binary/symbol/spans.h"
#include "binary/symbol/split_dwarf.h"

#define MAX_DEPTH 256 /* of the tree of entries */
#define MAX_SPANS (4 * MIB)
#define NO_SCOPE UINT32_MAX

/* What libdw holds, roughly, in bytes. */
#define LIBDW_UNIT_COST (1 * KIB)
#define LIBDW_ABBREVIATIONS_COST (8 * KIB)
#define LIBDW_LINE_COST 56
#define LIBDW_FILE_COST 96

/* A function, or one place where a function was inlined. */
struct scope {
	Dwarf_Off entry;
	uint32_t caller; /* the scope that it was inlined into, or NO_SCOPE */
	uint32_t depth;	 /* the number of its callers */
};

struct unit {
	Dwarf_Off entry;
	uint64_t split_id;		     /* 0 unless the entry is only a skeleton */
	const struct split_file *split_file; /* or NULL */

	/* The index, which may be dropped. */
	bool indexed;
	struct split_unit *split; /* or NULL. The scopes' entries are in it */
	ARRAY(struct scope) scopes;
	span_array spans; /* to the innermost scope */
};

struct debug_info {
	struct layout layout;
	struct debug_sections own;
	struct debug_sections shared;
	ARRAY(struct split_file *) split_files;
	size_t split_size;
	size_t split_next; /* the files of the units before this one have had their turn */
	size_t budget;
	size_t index_size;

	ARRAY(struct unit) units;
	span_array spans; /* to units */
	struct qualified_names qualified;
	struct buffer paths[SYMBOLS_MAX_INLINED];
};

/* Linkers leave the entries of discarded code in place, and move them to address 0 or -1. */
static int collect_spans(const struct debug_info *info, Dwarf_Die *entry, Dwarf_Addr split_base,
			 uint32_t number, span_array *out)
{
	bool is_list = split_base && dwarf_hasattr(entry, DW_AT_ranges);
	Dwarf_Addr base = 0, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		if (is_list && base == 0) {
			start += split_base;
			end += split_base;
		}
		if (start == 0 || start >= end || !layout_at_address(&info->layout, start))
			continue;
		if (out->count == MAX_SPANS)
			return -E2BIG;
		if (array_push(out, (struct span){ start, end, number }))
			return -ENOMEM;
	}
	return 0;
}

static int index_units(struct debug_info *info)
{
	CLEANUP(spans_release) span_array spans = { 0 };
	Dwarf_Die entry;

	/* Asking for the unit's second entry as well would have libdw open a .dwo file. */
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(info->own.dwarf, cu, &cu, NULL, NULL, &entry, NULL) == 0;) {
		size_t before = spans.count;
		int error = collect_spans(info, &entry, 0, info->units.count, &spans);

		if (!error && spans.count > before)
			error = array_push(&info->units,
					   (struct unit){ .entry = dwarf_dieoffset(&entry),
							  .split_id = split_unit_id(&entry) });
		if (error)
			return error;
	}

	/* Of the units that claim one inline function, the first has the copy that was linked. */
	for (size_t i = 0; i < spans.count / 2; i++) {
		struct span first = spans.items[i];

		spans.items[i] = spans.items[spans.count - 1 - i];
		spans.items[spans.count - 1 - i] = first;
	}
	return spans.count ? spans_overlay(&info->spans, spans.items, spans.count) : -ENODATA;
}

/* A walk over one unit. Callers come before what they inline, so the last span is innermost. */
struct walk {
	const struct debug_info *info;
	struct unit *unit;
	Dwarf_Addr split_base; /* see split_unit_root() */
	span_array spans;
};

/* Makes `entry` the current scope if it has code, and otherwise leaves none. */
static int walk_enter(struct walk *walk, Dwarf_Die *entry, uint32_t caller, uint32_t *current)
{
	struct unit *unit = walk->unit;
	struct scope scope = { .entry = dwarf_dieoffset(entry), .caller = caller };
	size_t before = walk->spans.count;
	int error = collect_spans(walk->info, entry, walk->split_base, unit->scopes.count,
				  &walk->spans);

	*current = NO_SCOPE;
	if (error || walk->spans.count == before)
		return error;
	if (caller != NO_SCOPE)
		scope.depth = unit->scopes.items[caller].depth + 1;
	*current = unit->scopes.count;
	return array_push(&unit->scopes, scope);
}

static int walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
	Dwarf_Die entry;
	int error = 0;

	if (depth == MAX_DEPTH || dwarf_child(parent, &entry) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&entry);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram)
			error = walk_enter(walk, &entry, NO_SCOPE, &inner);
		else if (tag == DW_TAG_inlined_subroutine && scope != NO_SCOPE)
			error = walk_enter(walk, &entry, scope, &inner);
		if (!error)
			error = walk_children(walk, &entry, inner, depth + 1);
	} while (!error && dwarf_siblingof(&entry, &entry) == 0);
	return error;
}

static void unit_forget(struct unit *unit)
{
	free(unit->scopes.items);
	spans_release(&unit->spans);
	split_unit_free(unit->split);
	*unit = (struct unit){ unit->entry, unit->split_id, unit->split_file };
}

/* A unit that cannot be indexed keeps its lines, and is not tried again. */
static void unit_index(struct debug_info *info, struct unit *unit, Dwarf_Die *root)
{
	struct walk walk = { .info = info, .unit = unit };
	size_t line_count = 0, file_count = 0;
	Dwarf_Lines *lines;
	Dwarf_Files *files;

	if (unit->split_file)
		unit->split = split_unit_open(unit->split_file, &info->own, root);
	if (unit->split)
		dwarf_lowpc(root, &walk.split_base);

	Dwarf_Die top = unit->split ? split_unit_root(unit->split) : *root;

	if (walk_children(&walk, &top, NO_SCOPE, 0) ||
	    spans_overlay(&unit->spans, walk.spans.items, walk.spans.count))
		unit_forget(unit);
	spans_release(&walk.spans);
	unit->indexed = true;

	dwarf_getsrclines(root, &lines, &line_count);
	dwarf_getsrcfiles(root, &files, &file_count);
	info->index_size += unit->scopes.capacity * sizeof(struct scope) +
			    unit->spans.capacity * sizeof(struct span) + LIBDW_ABBREVIATIONS_COST +
			    line_count * LIBDW_LINE_COST + file_count * LIBDW_FILE_COST;
}

static void forget_indexes(struct debug_info *info)
{
	for (size_t i = 0; i < info->units.count; i++)
		unit_forget(&info->units.items[i]);
	info->index_size = 0;
	qualified_names_clear(&info->qualified);
	debug_sections_rewind(&info->own);
	if (info->own.dwarf && info->shared.dwarf)
		dwarf_setalt(info->own.dwarf, info->shared.dwarf);
}

static const char *text_attribute(const void *context, Dwarf_Die *entry, unsigned name)
{
	const struct debug_info *info = context;
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));

	if (!text || debug_sections_overrun(&info->own, text) ||
	    debug_sections_overrun(&info->shared, text))
		return NULL;
	return *text ? text : NULL;
}

int debug_info_read(int fd, const struct layout *layout, size_t budget, struct debug_info **ret)
{
	struct debug_info *info = calloc(1, sizeof(*info));
	int error = info ? debug_sections_read(fd, budget, &info->own) : -ENOMEM;

	if (!error) {
		info->layout = *layout;
		info->budget = budget;
		info->qualified = qualified_names_with(text_attribute, info);
		error = index_units(info);
	}
	if (error) {
		debug_info_free(info);
		return error;
	}
	forget_indexes(info); /* libdw has begun to decode every unit, and few will be wanted */
	*ret = info;
	return 0;
}

static size_t budget_left(const struct debug_info *info)
{
	return info->budget - info->own.size - info->shared.size - info->split_size;
}

int debug_info_read_shared(struct debug_info *info, int fd)
{
	int error = info->shared.elf ? -EEXIST
				     : debug_sections_read(fd, budget_left(info), &info->shared);

	if (!error)
		forget_indexes(info);
	return error;
}

int debug_info_read_split(struct debug_info *info, int fd)
{
	CLEANUP(split_file_freep) struct split_file *file = NULL;
	size_t served = 0;

	int error = array_reserve(&info->split_files, 1)
			    ?: split_file_read(fd, budget_left(info), &file);
	if (error)
		return error;

	for (size_t i = 0; i < info->units.count; i++) {
		struct unit *unit = &info->units.items[i];

		if (unit->split_file || !split_file_has(file, unit->split_id))
			continue;
		unit_forget(unit);
		unit->split_file = file;
		if (served++ == 0)
			info->split_next = MAX(info->split_next, i + 1);
	}
	if (served == 0)
		return -ESTALE;
	info->split_size += split_file_size(file);
	return array_push(&info->split_files, TAKE(file));
}

/* Appends a line with the path of a unit's .dwo, if there is room. */
static bool list_split_path(const struct debug_info *info, const struct unit *unit,
			    struct debug_link *link)
{
	size_t length = strlen(link->name), room = sizeof(link->name) - length;
	Dwarf_Die root;

	if (!dwarf_offdie(info->own.dwarf, unit->entry, &root))
		return true;

	const char *name = text_attribute(info, &root, DW_AT_dwo_name)
				   ?: text_attribute(info, &root, DW_AT_GNU_dwo_name);
	const char *folder =
		name && name[0] != '/' ? text_attribute(info, &root, DW_AT_comp_dir) : NULL;

	if (!name || (size_t)snprintf(link->name + length, room, "%s%s%s\n", folder ?: "",
				      folder ? "/" : "", name) < room)
		return true;
	link->name[length] = '\0';
	return false;
}

/* It lists as many as fit, so that a missing file does not cost those after it. */
void debug_info_link_to_split(const struct debug_info *info, struct debug_link *ret)
{
	*ret = (struct debug_link){ .crc = info->split_files.count };
	for (size_t i = info->split_next; i < info->units.count; i++) {
		const struct unit *unit = &info->units.items[i];

		if (!unit->split_id || unit->split_file)
			continue;
		ret->kind = DEBUG_LINK_SPLIT;
		if (!list_split_path(info, unit, ret))
			break;
	}
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; i < info->units.count; i++)
		unit_forget(&info->units.items[i]);
	for (size_t i = 0; i < ARRAY_SIZE(info->paths); i++)
		buffer_release(&info->paths[i]);
	qualified_names_clear(&info->qualified);
	for (size_t i = 0; i < info->split_files.count; i++)
		split_file_free(info->split_files.items[i]);
	free(info->split_files.items);
	free(info->units.items);
	spans_release(&info->spans);
	debug_sections_release(&info->own);
	debug_sections_release(&info->shared);
	free(info);
}

static bool number_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Word *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), ret) == 0;
}

static void line_set_names(struct debug_info *info, struct symbol_line *line, Dwarf_Die *entry)
{
	line->system_name = text_attribute(info, entry, DW_AT_linkage_name);
	if (!line->system_name)
		line->system_name = text_attribute(info, entry, DW_AT_MIPS_linkage_name);
	line->name = text_attribute(info, entry, DW_AT_name);
	if (line->name && !line->system_name)
		line->name = qualified_name(&info->qualified, entry) ?: line->name;
}

static struct symbol_line line_at_address(Dwarf_Die *root, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(root, address);
	int number;

	if (!row || dwarf_lineno(row, &number) != 0)
		return (struct symbol_line){ 0 };
	return (struct symbol_line){ .file = dwarf_linesrc(row, NULL, NULL), .line = number };
}

static struct symbol_line line_of_call(Dwarf_Die *root, Dwarf_Die *inlined)
{
	struct symbol_line line = { 0 };
	Dwarf_Files *files;
	Dwarf_Word number;

	if (number_attribute(inlined, DW_AT_call_line, &number))
		line.line = number;
	if (number_attribute(inlined, DW_AT_call_file, &number) &&
	    dwarf_getsrcfiles(root, &files, NULL) == 0)
		line.file = dwarf_filesrc(files, number, NULL, NULL);
	return line;
}

/* Each inlined function is at the place where it called the one before it in the answer. */
static void answer_with_scopes(struct debug_info *info, const struct unit *unit, Dwarf_Die *root,
			       struct symbol_answer *answer)
{
	const struct span *innermost = spans_find(&unit->spans, answer->address);
	struct symbol_line line = line_at_address(root, answer->address);
	Dwarf *dwarf =
		unit->split ? dwarf_cu_getdwarf(split_unit_root(unit->split).cu) : info->own.dwarf;

	for (uint32_t number = innermost ? innermost->number : NO_SCOPE; number != NO_SCOPE;) {
		const struct scope *scope = &unit->scopes.items[number];
		Dwarf_Die entry;

		if (!dwarf_offdie(dwarf, scope->entry, &entry))
			break;
		line_set_names(info, &line, &entry);
		if (scope->caller == NO_SCOPE)
			break;
		/* A function has no name while the shared file is missing: its caller stands in. */
		if ((line.name || line.system_name) && scope->depth < SYMBOLS_MAX_INLINED)
			answer->lines[answer->count++] = line;
		line = line_of_call(root, &entry);
		number = scope->caller;
	}
	answer->lines[answer->count++] = line;
}

static void answer_complete_paths(struct debug_info *info, Dwarf_Die *root,
				  struct symbol_answer *answer)
{
	const char *directory = text_attribute(info, root, DW_AT_comp_dir);

	for (size_t i = 0; i < answer->count; i++) {
		struct symbol_line *line = &answer->lines[i];
		struct buffer *path = &info->paths[i];

		if (line->file && text_equal(line->file, "???")) /* libdw's word for none */
			line->file = NULL;
		if (!line->file || line->file[0] == '/' || !directory || directory[0] != '/')
			continue;
		path->size = 0;
		buffer_append(path, directory, strlen(directory));
		if (!text_ends_with(directory, "/"))
			buffer_append(path, "/", 1);
		buffer_append_string(path, line->file);
		if (!path->failed)
			line->file = (const char *)path->data;
	}
}

/* libdw keeps a unit's rows in order of address. */
static uint64_t next_row(Dwarf_Die *root, uint64_t address)
{
	Dwarf_Addr next = UINT64_MAX;
	Dwarf_Lines *rows;
	size_t low = 0, high;

	if (dwarf_getsrclines(root, &rows, &high) != 0)
		return next;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr start = 0;

		dwarf_lineaddr(dwarf_onesrcline(rows, middle), &start);
		if (start <= address) {
			low = middle + 1;
		} else {
			high = middle;
			next = start;
		}
	}
	return next;
}

void debug_info_find(struct debug_info *info, struct symbol_answer *answer)
{
	const struct span *span = spans_find(&info->spans, answer->address);
	struct unit *unit = span ? &info->units.items[span->number] : NULL;
	Dwarf_Die root;

	answer->count = 0;
	answer_ends_at(answer, spans_next_edge(&info->spans, answer->address));
	if (!unit)
		return;
	if ((!unit->indexed && info->index_size > info->budget / 4) ||
	    info->qualified.size > info->budget / 8)
		forget_indexes(info);
	if (!dwarf_offdie(info->own.dwarf, unit->entry, &root))
		return;
	if (!unit->indexed)
		unit_index(info, unit, &root);
	answer_with_scopes(info, unit, &root, answer);
	answer_complete_paths(info, &root, answer);
	answer_ends_at(answer, spans_next_edge(&unit->spans, answer->address));
	answer_ends_at(answer, next_row(&root, answer->address));
}

uint64_t debug_info_coverage(const struct debug_info *info)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < info->spans.count; i++)
		bytes += info->spans.items[i].end - info->spans.items[i].start;
	return bytes;
}

size_t debug_info_footprint(const struct debug_info *info)
{
	return info->own.size + info->shared.size + info->split_size + info->index_size +
	       info->qualified.size + info->units.count * LIBDW_UNIT_COST +
	       info->spans.capacity * sizeof(struct span);
}
