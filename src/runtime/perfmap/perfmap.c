#include "runtime/perfmap/perfmap.h"

#include "base/text.h"
#include "binary/symbol/speller.h"
#include "runtime/perfmap/jit.h"

#define MAX_ROUNDS 16 /* of 32 MiB */

struct list_copy {
	struct jit jit;
	struct speller speller;
	char name[JIT_MAX_NAME + 1];
};

/* The names before any damage still serve. */
static int follow(void **state, const struct name_input *input)
{
	struct list_copy *copy = *state = *state ?: calloc(1, sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	copy->speller.style = input->style;
	for (int i = 0; i < MAX_ROUNDS && jit_update(&copy->jit, input->file) > 0; i++)
		continue;
	return 0;
}

/*
 * V8 writes "JS:*handle /app.js:1:2", where the sign is the tier, after an "o" for code that took
 * over a running loop, and before a "'" for code that serves one closure. The word before
 * it may change with the tier too. A function should be one row, so all that is left out.
 */
static const char *without_tier(const char *name, char room[static JIT_MAX_NAME + 1])
{
	static const char *const tags[] = { "JS:", "LazyCompile:", "Function:", "Script:",
					    "Eval:" };

	for (size_t i = 0; name && i < ARRAY_SIZE(tags); i++) {
		const char *sign = text_after(name, tags[i]);

		if (sign && *sign == 'o')
			sign++;
		if (!sign || !*sign || !strchr("~^+*", *sign))
			continue;
		snprintf(room, JIT_MAX_NAME + 1, "JS:%s", sign + 1 + (sign[1] == '\''));
		return room;
	}
	return name;
}

static void find(void *state, uint64_t place, struct symbol_answer *ret)
{
	struct list_copy *copy = state;

	answer_with_name(ret, 0, without_tier(jit_names_find(&copy->jit.names, place), copy->name));
	ret->is_fleeting = true;
	speller_apply(&copy->speller, ret, false);
}

static size_t footprint(const void *state)
{
	const struct list_copy *copy = state;

	return sizeof(*copy) + jit_names_footprint(&copy->jit.names);
}

static void free_state(void *state)
{
	struct list_copy *copy = state;

	jit_names_release(&copy->jit.names);
	speller_release(&copy->speller);
	free(copy);
}

const struct runtime perf_map_runtime = {
	.kind = FRAME_JIT,
	.origin = ORIGIN_LIST,
	.module_path = "[jit]",
	.placeholder = "[jit]",
	.read = follow,
	.find = find,
	.footprint = footprint,
	.free = free_state,
};
