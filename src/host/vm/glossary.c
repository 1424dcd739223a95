#include "host/vm/glossary.h"

#include "base/clock.h"
#include "runtime/vm/vm.h"

/* However small, a volume may hold a gap from a read that a collection has torn. */
#define STALE_VOLUME (5 * MINUTE)

static void drop_volume(struct glossary_volume *volume)
{
	volume_release(&volume->names);
	intern_release(&volume->keys);
	free(volume->ends.items);
	free(volume->places.items);
	*volume = (struct glossary_volume){ 0 };
}

void glossary_release(struct glossary *glossary)
{
	for (size_t i = 0; i < ARRAY_SIZE(glossary->volumes); i++)
		drop_volume(&glossary->volumes[i]);
}

static void begin_volume(struct glossary *glossary, uint64_t now)
{
	drop_volume(&glossary->volumes[1]);
	glossary->volumes[1] = glossary->volumes[0];
	glossary->volumes[0] = (struct glossary_volume){ .names.begun_at = now };
}

void glossary_tick(struct glossary *glossary, uint64_t now)
{
	uint64_t begun_at = glossary->volumes[0].names.begun_at;

	if (begun_at && begun_at + STALE_VOLUME < now)
		begin_volume(glossary, now);
}

static bool make_room(struct glossary *glossary, uint64_t now)
{
	static const struct volume_limits limits = { 8 * MIB, 5 * SECOND, MINUTE };
	struct glossary_volume *volume = &glossary->volumes[0];
	size_t bytes = intern_footprint(&volume->keys) +
		       volume->ends.capacity * sizeof(*volume->ends.items) +
		       volume->places.capacity * sizeof(*volume->places.items);
	enum volume_state state = volume_state(&volume->names, &limits, bytes, now);

	if (state == VOLUME_DONE)
		begin_volume(glossary, now);
	return state != VOLUME_FULL;
}

/* Without a module, it only passes over the function. */
static uint64_t read_function(struct module *module, struct reader *answers)
{
	uint32_t line = reader_u32(answers), size = reader_u32(answers);
	const void *bytes = reader_take(answers, size);
	struct reader function = reader_of(bytes, bytes ? size : 0);

	reader_u32(&function);
	reader_string(&function);
	reader_string(&function);
	if (!module || function.failed || size > 2 * MAX_VM_TEXT + 6)
		return GLOSSARY_GAP;

	int number = intern_add(&module->functions, bytes, size);

	return number < 0 ? GLOSSARY_GAP : DESCRIBED_PLACE(number, line);
}

void glossary_add(struct glossary *glossary, struct modules *modules,
		  const struct glossary_key *key, struct reader *answers)
{
	struct glossary_volume *volume = &glossary->volumes[0];
	uint32_t count = reader_u32(answers);
	uint64_t places[MAX_VM_INLINED];

	if (count > MAX_VM_INLINED)
		return;

	bool has_room = make_room(glossary, modules->files.now);
	struct module *module = volume_module(&volume->names, modules, key->language);

	for (size_t i = 0; i < count; i++)
		places[i] = read_function(has_room ? module : NULL, answers);
	if (!has_room || !module || answers->failed || array_reserve(&volume->ends, 1) < 0 ||
	    array_reserve(&volume->places, count + 1) < 0 ||
	    intern_add(&volume->keys, key, sizeof(*key)) != (int)volume->ends.count)
		return;
	memcpy(volume->places.items + volume->places.count, places, count * sizeof(*places));
	volume->places.count += count;
	volume->ends.items[volume->ends.count++] = volume->places.count;
}

bool glossary_is_current(const struct glossary *glossary, const struct glossary_key *key)
{
	return intern_find(&glossary->volumes[0].keys, key, sizeof(*key)) >= 0;
}

static bool volume_find(const struct glossary_volume *volume, const struct glossary_key *key,
			struct glossary_entry *ret)
{
	int number = intern_find(&volume->keys, key, sizeof(*key));

	if (number < 0)
		return false;

	size_t start = number ? volume->ends.items[number - 1] : 0;

	*ret = (struct glossary_entry){ volume->names.modules[key->language],
					volume->places.items + start,
					volume->ends.items[number] - start };
	return true;
}

static bool has_gap(const struct glossary_entry *entry)
{
	for (size_t i = 0; i < entry->count; i++)
		if (entry->places[i] == GLOSSARY_GAP)
			return true;
	return false;
}

bool glossary_find(const struct glossary *glossary, const struct glossary_key *key,
		   struct glossary_entry *ret)
{
	bool is_found = volume_find(&glossary->volumes[0], key, ret);

	/* The second reading may have come after the process's end. */
	return (is_found && !has_gap(ret)) || volume_find(&glossary->volumes[1], key, ret) ||
	       is_found;
}
