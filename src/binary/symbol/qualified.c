#include "binary/symbol/qualified.h"

#include <dwarf.h>

#include "base/text.h"
#include "binary/symbol/demangle.h"

#define MAX_DEPTH 32 /* of scopes in scopes, and of references from entry to entry */
#define MAX_NAME (16 * KIB)

struct known {
	const void *entry; /* its bytes in the section */
	char name[];
};

struct qualified_names qualified_names_with(entry_text *text, const void *context)
{
	return (struct qualified_names){ text, context, HASHMAP_OF(struct known, entry) };
}

void qualified_names_clear(struct qualified_names *names)
{
	hashmap_for_each(struct known, known, &names->known)
		free(known);
	hashmap_clear(&names->known);
	names->size = 0;
}

static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	for (int i = 0; i < MAX_DEPTH; i++) {
		Dwarf_Attribute link;
		Dwarf_Die next;

		if ((!dwarf_attr(&entry, DW_AT_abstract_origin, &link) &&
		     !dwarf_attr(&entry, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &next))
			break;
		entry = next;
	}
	return entry;
}

static bool is_type(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Entries do not point at their parents, so this descends from the unit. Blocks are no scopes. */
static bool find_scope(Dwarf_Die *entry, Dwarf_Die *ret)
{
	Dwarf_Die at, next;
	bool found = false;

	if (!dwarf_diecu(entry, &at, NULL, NULL) || dwarf_srclang(&at) == DW_LANG_C11 ||
	    dwarf_srclang(&at) == DW_LANG_C99)
		return false;
	while (dwarf_child(&at, &at) == 0) {
		while (at.addr < entry->addr && dwarf_siblingof(&at, &next) == 0 &&
		       next.addr <= entry->addr)
			at = next;
		if (at.addr >= entry->addr)
			return found && at.addr == entry->addr;
		if (is_type(&at) || dwarf_tag(&at) == DW_TAG_namespace ||
		    dwarf_tag(&at) == DW_TAG_subprogram) {
			*ret = at;
			found = true;
		}
	}
	return false;
}

static bool is_lambda(const struct qualified_names *names, Dwarf_Die *entry)
{
	Dwarf_Die member;

	if (!is_type(entry) || dwarf_hasattr(entry, DW_AT_name) || dwarf_child(entry, &member) != 0)
		return false;
	do {
		const char *name = names->text(names->context, &member, DW_AT_name);

		if (name && text_after(name, "operator()"))
			return true;
	} while (dwarf_siblingof(&member, &member) == 0);
	return false;
}

static uint64_t place_in_source(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0, column = 0;

	dwarf_formudata(dwarf_attr(entry, DW_AT_decl_line, &attribute), &line);
	dwarf_formudata(dwarf_attr(entry, DW_AT_decl_column, &attribute), &column);
	return line << 32 | column;
}

static unsigned lambdas_before(const struct qualified_names *names, Dwarf_Die *scope,
			       Dwarf_Die *lambda, unsigned depth)
{
	unsigned count = 0;
	Dwarf_Die entry;

	if (depth == MAX_DEPTH || dwarf_child(scope, &entry) != 0)
		return 0;
	do {
		if (dwarf_tag(&entry) == DW_TAG_lexical_block)
			count += lambdas_before(names, &entry, lambda, depth + 1);
		else if (is_lambda(names, &entry))
			count += place_in_source(&entry) < place_in_source(lambda);
	} while (dwarf_siblingof(&entry, &entry) == 0);
	return count;
}

/* The last part of an entry's name. `scope` may be NULL. */
static void append_own_name(const struct qualified_names *names, Dwarf_Die *entry, Dwarf_Die *scope,
			    struct buffer *out)
{
	const char *name = names->text(names->context, entry, DW_AT_name);
	char lambda[32];
	Dwarf_Die unit;

	if (!name && is_lambda(names, entry)) {
		scope = scope ? scope : dwarf_diecu(entry, &unit, NULL, NULL);
		snprintf(lambda, sizeof(lambda), "{lambda#%u}",
			 1 + lambdas_before(names, scope, entry, 0));
		name = lambda;
	} else if (!name) {
		name = dwarf_tag(entry) == DW_TAG_namespace ? "(anonymous namespace)"
							    : "{unnamed type}";
	}
	buffer_append_string(out, name);
}

static const char *remember(struct qualified_names *names, const Dwarf_Die *entry, const char *name)
{
	size_t size = strlen(name) + 1;
	CLEANUP(freep)
	struct known *known = size <= MAX_NAME ? malloc(sizeof(*known) + size) : NULL;

	if (!known)
		return NULL;
	known->entry = entry->addr;
	memcpy(known->name, name, size);
	if (hashmap_put(&names->known, known) < 0)
		return NULL;
	names->size += size + 4 * sizeof(*known);
	return TAKE(known)->name;
}

static const char *name_of(struct qualified_names *names, Dwarf_Die *use, unsigned depth)
{
	CLEANUP(buffer_release) struct buffer name = { 0 };
	Dwarf_Die entry = declaration_of(*use);
	const struct known *known = hashmap_get(&names->known, &entry.addr);
	Dwarf_Die scope;

	if (known)
		return known->name;

	const char *mangled = dwarf_tag(&entry) == DW_TAG_subprogram
				      ? names->text(names->context, use, DW_AT_linkage_name)
				      : NULL;
	if (mangled)
		return remember(names, &entry, demangle(mangled, DEMANGLE_SHORT, &name));

	bool has_scope = depth < MAX_DEPTH && find_scope(&entry, &scope);
	const char *outer = has_scope ? name_of(names, &scope, depth + 1) : NULL;
	if (outer) {
		buffer_append(&name, outer, strlen(outer));
		buffer_append(&name, "::", 2);
	}
	append_own_name(names, &entry, has_scope ? &scope : NULL, &name);
	return name.failed ? NULL : remember(names, &entry, (const char *)name.data);
}

const char *qualified_name(struct qualified_names *names, Dwarf_Die *function)
{
	return name_of(names, function, 0);
}
