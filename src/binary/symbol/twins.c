/*
 * In a symbol table, folded functions look just like the aliases of one function. Mangled names
 * are told apart by what they spell. C has many aliases, so its names count only where the linker
 * is one that can fold, and only if they do not look like aliases.
 */
#include "binary/symbol/twins.h"

#include "base/text.h"
#include "binary/elf/section.h"
#include "binary/symbol/demangle.h"

#define MAX_NAMED 4
#define MAX_COMPARED 256 /* of the functions at one address */
#define MAX_CANDIDATES (8 * MIB)
#define THE_REST "other folded functions"

static bool names_folding_linker(Elf *elf, Elf_Scn *handle)
{
	CLEANUP(section_release) struct section text = { 0 };

	return section_load(elf, handle, MIB, &text) == 0 && text.size > 0 &&
	       (memmem(text.data, text.size, "LLD ", strlen("LLD ")) ||
		memmem(text.data, text.size, "mold ", strlen("mold ")));
}

struct twins twins_of(Elf *elf)
{
	struct twins twins = { 0 };

	for (Elf_Scn *handle = NULL; !twins.linker_folds && (handle = elf_nextscn(elf, handle));) {
		GElf_Shdr header;
		const char *name = section_name(elf, handle, &header);

		twins.linker_folds =
			text_equal(name, ".note.gnu.gold-version") ||
			(text_equal(name, ".comment") && names_folding_linker(elf, handle));
	}
	return twins;
}

static bool is_mangled(const char *name)
{
	return text_after(name, "_Z") || text_after(name, "_R");
}

int twins_consider(struct twins *twins, struct symbol function)
{
	bool is_alias = (function.flags & SYMBOL_OBSOLETE) ||
			text_ends_with(function.name, ".localalias") ||
			(!is_mangled(function.name) &&
			 (!twins->linker_folds || (function.flags & SYMBOL_WEAK)));

	if (is_alias || twins->candidates.count == MAX_CANDIDATES)
		return 0;
	return array_push(&twins->candidates, function);
}

void twins_release(struct twins *twins)
{
	free(twins->candidates.items);
}

static bool share_code(const struct symbol *a, const struct symbol *b)
{
	return a->start == b->start && a->size == b->size;
}

/* By place; then public names first, in an order that is the same in every build. */
static int candidate_compare(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;

	int order = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
	return order ? order : strcmp(a->name, b->name);
}

/* Whether `name` is `public` as a library spells it within: __libc_malloc, or __sync_impl. */
static bool is_private_spelling(const char *name, const char *public)
{
	const char *stem = public + strspn(public, "_");
	size_t length = strlen(stem);

	if (name[0] != '_' || !length)
		return false;
	for (const char *found = name; (found = strstr(found + 1, stem));)
		if (found[-1] == '_' && (found[length] == '_' || !found[length]))
			return true;
	return false;
}

/* The functions that will name one piece of code. */
struct choice {
	const struct symbol *named[MAX_NAMED];
	size_t count;
	struct buffer rooms[2];
};

static const char *spelling(const struct symbol *function, enum demangle_style style,
			    struct buffer *room)
{
	char name[SYMTAB_MAX_NAME + 1];

	snprintf(name, sizeof(name), "%.*s", (int)function->name_length, function->name);
	if (demangle(name, style, room) == name) {
		room->size = 0;
		buffer_append_string(room, name);
	}
	return room->failed ? "" : (const char *)room->data;
}

static bool choice_has(struct choice *choice, const struct symbol *function,
		       enum demangle_style style)
{
	const char *name = choice->count ? spelling(function, style, &choice->rooms[0]) : "";

	for (size_t i = 0; i < choice->count; i++) {
		const char *other = spelling(choice->named[i], style, &choice->rooms[1]);

		if (text_equal(name, other) || is_private_spelling(name, other))
			return true;
	}
	return false;
}

/* Takes those whose names are new in this style. Returns whether there was room for them all. */
static bool choice_fill(struct choice *choice, const struct symbol *group, size_t count,
			enum demangle_style style)
{
	for (size_t i = 0; i < MIN(count, MAX_COMPARED); i++) {
		if (choice_has(choice, &group[i], style))
			continue;
		if (choice->count == MAX_NAMED)
			return false;
		choice->named[choice->count++] = &group[i];
	}
	return true;
}

static int add_group(const struct symbol *group, size_t count, struct symtab *out)
{
	CLEANUP(buffer_release) struct buffer name = { 0 };
	struct choice choice = { 0 };
	bool is_all = choice_fill(&choice, group, count, DEMANGLE_SHORT);

	choice_fill(&choice, group, count, DEMANGLE_FULL);
	buffer_release(&choice.rooms[0]);
	buffer_release(&choice.rooms[1]);
	if (choice.count < 2)
		return 0;

	for (size_t i = 0; i < choice.count; i++) {
		if (i > 0)
			buffer_append(&name, SYMTAB_OR, strlen(SYMTAB_OR));
		buffer_append(&name, choice.named[i]->name, choice.named[i]->name_length);
	}
	if (!is_all)
		buffer_append(&name, SYMTAB_OR THE_REST, strlen(SYMTAB_OR THE_REST));
	if (name.failed)
		return -ENOMEM;
	return symtab_add(out, (struct symbol){ group->start, group->size, (const char *)name.data,
						name.size });
}

int twins_add_to(struct twins *twins, struct symtab *out)
{
	struct symbol *all = twins->candidates.items;
	size_t count = twins->candidates.count;
	int error = 0;

	if (count > 0)
		qsort(all, count, sizeof(*all), candidate_compare);
	for (size_t first = 0, end = 0; !error && first < count; first = end) {
		while (end < count && share_code(&all[first], &all[end]))
			end++;
		if (end - first > 1)
			error = add_group(&all[first], end - first, out);
	}
	return error;
}

bool twins_are_unrelated(const char *symbol)
{
	CLEANUP(buffer_release) struct buffer room = { 0 };

	return symbol && strstr(symbol, SYMTAB_OR) &&
	       strstr(demangle(symbol, DEMANGLE_SHORT, &room), SYMTAB_OR);
}
