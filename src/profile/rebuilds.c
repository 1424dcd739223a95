#include "profile/rebuilds.h"

#include "base/text.h"

struct rebuilt {
	size_t names[2]; /* of unnamed functions, by side */
	size_t shared_names;
	bool has_ids[2];
	bool ids_differ;
};

static bool has_string(const struct profile *profile, const char *text)
{
	return intern_find(&profile->strings, text, strlen(text)) >= 0;
}

/* Folded stacks have no mappings, so only their names tell. */
static int count_names(struct rebuilds *rebuilds, const struct profile *const sides[2], size_t side)
{
	const struct profile *profile = sides[side];

	for (size_t i = 0; i < intern_count(&profile->functions); i++) {
		const char *name = profile_string(profile, profile_function(profile, i)->name);
		size_t length = stand_in_module_length(name);
		int number = length ? intern_add(&rebuilds->modules, name, length) : 0;

		if (!length)
			continue;
		if (number < 0 || ((size_t)number == rebuilds->known.count &&
				   array_push(&rebuilds->known, (struct rebuilt){ 0 }) < 0))
			return -ENOMEM;
		rebuilds->known.items[number].names[side]++;
		rebuilds->known.items[number].shared_names += side && has_string(sides[0], name);
	}
	return 0;
}

static void compare_ids(struct rebuilds *rebuilds, const struct profile *const sides[2],
			size_t side)
{
	const struct profile *profile = sides[side];

	for (size_t i = 0; i < intern_count(&profile->mappings); i++) {
		const char *id = profile_string(profile, profile_mapping(profile, i)->build_id);
		const char *module = profile_module(profile, i);
		int number = intern_find(&rebuilds->modules, module, strlen(module));

		if (number >= 0 && *id) {
			rebuilds->known.items[number].has_ids[side] = true;
			rebuilds->known.items[number].ids_differ |= !has_string(sides[!side], id);
		}
	}
}

int rebuilds_find(struct rebuilds *rebuilds, const struct profile *const sides[2])
{
	int error = count_names(rebuilds, sides, 0) ?: count_names(rebuilds, sides, 1);

	for (size_t side = 0; !error && side < 2; side++)
		compare_ids(rebuilds, sides, side);
	return error;
}

static bool is_rebuilt(const struct rebuilt *module)
{
	if (module->has_ids[0] && module->has_ids[1])
		return module->ids_differ;
	return 2 * module->shared_names < MIN(module->names[0], module->names[1]);
}

const char *rebuilds_rename(void *context, const char *name, UNUSED const char *raw)
{
	struct rebuilds *rebuilds = context;
	size_t length = stand_in_module_length(name);
	int number = length ? intern_find(&rebuilds->modules, name, length) : -ENOENT;

	if (number < 0 || !is_rebuilt(&rebuilds->known.items[number]))
		return name;
	snprintf(rebuilds->name, sizeof(rebuilds->name), "%.*s+0x?", (int)MIN(length, NAME_MAX),
		 name);
	return rebuilds->name;
}

void rebuilds_release(struct rebuilds *rebuilds)
{
	intern_release(&rebuilds->modules);
	free(rebuilds->known.items);
}
