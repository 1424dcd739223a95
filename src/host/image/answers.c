#include "host/image/answers.h"

#include "base/clock.h"
#include "binary/symbol/part.h"

#define BUDGET (24 * MIB)

struct name_line {
	int strings[3]; /* name, system name and file; negative for none */
	uint32_t line;
	uint32_t start_line;
};

struct names *names_get(struct hashmap *all, const struct digest *key, bool is_cached,
			struct names *parent, const char *path)
{
	struct names *known = hashmap_get(all, key);

	if (known) {
		known->references++;
		return known;
	}

	CLEANUP(freep) struct names *names = malloc(sizeof(*names) + strlen(path) + 1);

	if (!names)
		return NULL;
	*names = (struct names){ all, *key, is_cached, parent, .references = 1 };
	memcpy(names->path, path, strlen(path) + 1);
	list_init(&names->waiters);
	if (hashmap_put(all, names) < 0)
		return NULL;
	if (parent)
		parent->references++;
	return TAKE(names);
}

#define array_zero(array) memset(array, 0, sizeof(*(array)))
#define array_forget(array) (free((array)->items), array_zero(array))

static void forget_answers(struct names *names)
{
	intern_release(&names->places);
	intern_release(&names->strings);
	array_forget(&names->answers);
	array_forget(&names->lines);
	array_forget(&names->queue);
}

void names_unref(struct names *names)
{
	while (names && --names->references == 0) {
		struct names *parent = names->parent;

		hashmap_remove(names->all, names);
		forget_answers(names);
		buffer_release(&names->wanted);
		free(names);
		names = parent;
	}
}

void names_enqueue(struct names *names, struct name *name)
{
	if (!name->queued && array_push(&names->queue, name - names->answers.items) == 0)
		name->queued = true;
}

struct name *names_entry(struct names *names, uint64_t place)
{
	int number = array_reserve(&names->answers, 1)
			     ?: intern_add(&names->places, &place, sizeof(place));

	if (number < 0)
		return NULL;
	if ((size_t)number == names->answers.count) {
		names->answers.items[names->answers.count++] = (struct name){ 0 };
		names_enqueue(names, &names->answers.items[number]);
	}
	names->answers.items[number].is_needed = true;
	return &names->answers.items[number];
}

void names_refresh(struct names *names)
{
	names->stale_before = clock_now();
	for (size_t i = 0; i < names->answers.count; i++)
		names_enqueue(names, &names->answers.items[i]);
}

static int add_string(struct names *names, const char *text)
{
	return text ? intern_add(&names->strings, text, strnlen(text, PART_MAX_NAME)) : -1;
}

void names_store(struct names *names, struct name *name, const struct symbol_answer *answer)
{
	struct name_line lines[SYMBOLS_MAX_INLINED];
	size_t count = 0;

	for (const struct symbol_line *line = answer->lines; line < answer->lines + answer->count;
	     line++) {
		lines[count] = (struct name_line){ { add_string(names, line->name),
						     add_string(names, line->system_name),
						     add_string(names, line->file) },
						   line->line,
						   line->start_line };
		count += lines[count].strings[0] >= 0;
	}
	name->kind = answer->is_fleeting ? NAME_FLEETING : NAME_LASTING;
	if (!count || array_reserve(&names->lines, count) < 0)
		return;
	if (count > name->line_count) {
		name->first_line = names->lines.count;
		names->lines.count += count;
	}
	memcpy(&names->lines.items[name->first_line], lines, count * sizeof(*lines));
	name->line_count = count;
	name->address = answer->address;
}

static const char *string_at(const struct names *names, int number)
{
	return number < 0 ? NULL : intern_data(&names->strings, number);
}

static void read_answer(const struct names *names, const struct name *name,
			struct symbol_answer *ret)
{
	ret->address = name->address;
	for (ret->count = 0; ret->count < name->line_count; ret->count++) {
		const struct name_line *line = &names->lines.items[name->first_line + ret->count];

		ret->lines[ret->count] = (struct symbol_line){ string_at(names, line->strings[0]),
							       string_at(names, line->strings[1]),
							       string_at(names, line->strings[2]),
							       line->line, line->start_line };
	}
}

bool names_find(const struct names *names, uint64_t place, struct symbol_answer *ret)
{
	for (; names; names = names->parent) {
		int number = intern_find(&names->places, &place, sizeof(place));
		const struct name *name = number < 0 ? NULL : &names->answers.items[number];

		if (!name || !name->line_count)
			continue;
		read_answer(names, name, ret);
		return true;
	}
	return false;
}

/* If memory runs out, the place is asked for again. */
static void carry_over(struct names *to, const struct names *from, size_t number)
{
	const struct name *name = &from->answers.items[number];
	struct name *copy = names_entry(to, *(const uint64_t *)intern_data(&from->places, number));
	struct symbol_answer answer = { .is_fleeting = false };

	if (!copy)
		return;
	read_answer(from, name, &answer);
	names_store(to, copy, &answer);
	copy->asked_at = name->asked_at;
	copy->kind = copy->line_count == name->line_count ? name->kind : NAME_MISSED;
	copy->is_needed = false;
	if (copy->queued && !name->queued) {
		copy->queued = false;
		to->queue.count--;
	}
}

void names_age(struct names *names)
{
	if (names->in_batch)
		return;

	struct names old = *names;

	names->places = names->strings = (struct intern){ 0 };
	array_zero(&names->answers);
	array_zero(&names->lines);
	array_zero(&names->queue);
	for (size_t i = 0; i < old.answers.count; i++)
		if (old.answers.items[i].is_needed || old.answers.items[i].queued)
			carry_over(names, &old, i);
	forget_answers(&old);
}

static size_t footprint(const struct names *names)
{
	return intern_footprint(&names->places) + intern_footprint(&names->strings) +
	       names->answers.capacity * sizeof(struct name) +
	       names->queue.capacity * sizeof(uint32_t) +
	       names->lines.capacity * sizeof(struct name_line);
}

void names_trim(struct hashmap *all)
{
	for (;;) {
		struct names *coldest = NULL;
		size_t total = 0;

		hashmap_for_each(struct names, names, all) {
			size_t size = footprint(names);

			total += size;
			if (size && !names->in_batch &&
			    (!coldest || names->used_at < coldest->used_at))
				coldest = names;
		}
		if (total <= BUDGET || !coldest)
			return;
		forget_answers(coldest);
	}
}
