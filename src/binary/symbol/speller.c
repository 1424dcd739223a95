#include "binary/symbol/speller.h"

#include "base/text.h"

static typeof(demangle) *const demanglers[] = {
	[DIALECT_PLAIN] = demangle,
	[DIALECT_GO] = demangle_go_name,
	[DIALECT_ADA] = demangle_ada_name,
};

/* An inlined C function may have a linker's name too, such as __GI_strlen; its own is better. */
static const char *readable_name(struct speller *speller, const char *raw, const char *source,
				 enum name_dialect dialect)
{
	enum demangle_style style = speller->style;
	const char *name = demanglers[dialect](raw, style, &speller->room);

	if (name == raw && source && style != DEMANGLE_NONE)
		return demangle_source_name(source, style, &speller->room);
	return name;
}

static bool is_same(const struct buffer *a, const struct buffer *b)
{
	return !a->failed && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

static void spell(struct speller *speller, struct spelling *last, struct symbol_line *line,
		  enum name_dialect dialect)
{
	const char *raw = line->system_name ?: line->name;
	struct buffer given = speller->given;

	given.size = 0;
	buffer_append(&given, (uint8_t[]){ speller->style, dialect }, 2);
	buffer_append_string(&given, raw);
	buffer_append_string(&given, line->name);
	speller->given = given;
	if (!is_same(&given, &last->given)) {
		speller->given = last->given;
		last->given = given;
		last->readable.size = 0;
		buffer_append_string(&last->readable,
				     readable_name(speller, raw, line->name, dialect));
	}
	line->name = last->readable.failed ? raw : (const char *)last->readable.data;
	line->system_name = text_equal(line->name, raw) ? NULL : raw;
}

void speller_apply(struct speller *speller, struct symbol_answer *answer, enum name_dialect dialect)
{
	for (size_t i = 0; i < answer->count; i++)
		spell(speller, &speller->last[answer->count - 1 - i], &answer->lines[i], dialect);
}

void speller_release(struct speller *speller)
{
	for (size_t i = 0; i < ARRAY_SIZE(speller->last); i++) {
		buffer_release(&speller->last[i].given);
		buffer_release(&speller->last[i].readable);
	}
	buffer_release(&speller->given);
	buffer_release(&speller->room);
}
