#include "module/names.h"

#include "base/log.h"
#include "module/file.h"

#define MAX_BATCH 4096
#define NAMES_BUDGET (24 * MIB)
#define MAX_NAME_LENGTH 4096

struct name {
	uint64_t address;
	uint32_t first_line;
	uint32_t line_count;
};

struct name_line {
	int strings[3]; /* name, system name and file; negative for none */
	uint32_t line;
};

void module_names_release(struct module *module)
{
	struct module_names *names = &module->names;

	list_remove(&names->link);
	intern_release(&names->places);
	intern_release(&names->strings);
	free(names->answers.items);
	free(names->lines.items);
	*names = (struct module_names){ .health = names->health == NAMES_BROKEN ? NAMES_BROKEN
										: NAMES_SOUND };
}

static bool can_be_named(const struct module *module)
{
	return !module->file.unreachable && module->names.health != NAMES_BROKEN;
}

bool module_name_want(struct module *module, uint64_t place)
{
	struct module_names *names = &module->names;

	if (!can_be_named(module))
		return true;
	/* Some places were given up for want of the file, and now it is back. */
	if (names->health == NAMES_MISSED && module->file.envelope >= 0 && !names->in_flight)
		module_names_release(module);

	int number = intern_add(&names->places, &place, sizeof(place));

	if (number < 0 || (size_t)number < names->answers.count)
		return true;
	if (!list_linked(&names->link))
		list_append(&module->registry->unnamed, &names->link);
	return false;
}

/* What can be published of a place without any help from the file's symbols. */
static uint64_t plain_address(const struct module *module, uint64_t place)
{
	const struct code_segment *segment = layout_at_offset(&module->layout, place);

	if (module->kind != FRAME_NATIVE)
		return 0;
	return segment ? place - segment->offset + segment->address : place;
}

static const char *string_at(const struct module_names *names, int number)
{
	return number < 0 ? NULL : intern_data(&names->strings, number);
}

void module_name(struct module *module, uint64_t place, struct symbol_answer *ret)
{
	const struct module_names *names = &module->names;
	int number = intern_find(&names->places, &place, sizeof(place));
	const struct name *name = number >= 0 && (size_t)number < names->answers.count
					  ? &names->answers.items[number]
					  : NULL;

	ret->count = name ? name->line_count : 0;
	ret->address = ret->count ? name->address : plain_address(module, place);
	for (size_t i = 0; i < ret->count; i++) {
		const struct name_line *line = &names->lines.items[name->first_line + i];

		ret->lines[i] =
			(struct symbol_line){ string_at(names, line->strings[0]),
					      string_at(names, line->strings[1]),
					      string_at(names, line->strings[2]), line->line };
	}
	/* Run-time addresses stay private, so such code has one name for want of a better. */
	if (!ret->count && module->kind != FRAME_NATIVE)
		ret->lines[ret->count++] =
			(struct symbol_line){ module->kind == FRAME_JIT ? "[jit]" : "[kernel]" };
}

static bool read_line(struct module_names *names, struct reader *reply)
{
	struct name_line line = { .line = reader_u32(reply) };

	for (size_t i = 0; i < ARRAY_SIZE(line.strings); i++) {
		const char *text = reader_string(reply);

		line.strings[i] =
			*text ? intern_add(&names->strings, text, strnlen(text, MAX_NAME_LENGTH))
			      : -1;
	}
	return line.strings[0] >= 0 && array_push(&names->lines, line) == 0;
}

/* Answers `count` more places. Whatever the reply lacks has no name. */
static void read_answers(struct module_names *names, struct reader *reply, size_t count)
{
	while (count--) {
		struct name name = { .first_line = names->lines.count };
		struct names_entry entry;

		reader_copy(reply, &entry, sizeof(entry));
		if (entry.line_count > SYMBOLS_MAX_INLINED)
			reader_fail(reply);
		name.address = entry.address;
		for (size_t i = 0; i < entry.line_count && !reply->failed; i++)
			name.line_count += read_line(names, reply);
		if (array_push(&names->answers, name) < 0)
			names->health = NAMES_BROKEN;
	}
}

static void give_up(struct module *module, int error, size_t count)
{
	bool passing = module_failure_passes(error);

	if (!passing)
		log_warning(error, "the code of %s will have no names: %m", module->path);
	module->names.health = passing ? NAMES_MISSED : NAMES_BROKEN;
	read_answers(&module->names, &(struct reader){ 0 }, count);
}

static void on_names(void *context, struct message *reply)
{
	struct module *module = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	size_t count = module->names.in_flight;

	module->names.in_flight = 0;
	if (reply->code == 0 && module_set_layout(module, &body))
		read_answers(&module->names, &body, count);
	else
		give_up(module, reply->code ? reply->code : -EBADMSG, count);
	if (count == MAX_BATCH)
		module_ask_names(module);
}

void module_ask_names(struct module *module)
{
	struct module_names *names = &module->names;
	size_t left = intern_count(&names->places) - names->answers.count;
	struct names_request request = { module->id, module->kind == FRAME_KERNEL };
	struct module_question question = { module->registry->name_worker, REQUEST_NAMES,
					    .try_without_file = true, .handler = on_names,
					    .context = module };

	if (names->in_flight)
		return;
	if (left <= MAX_BATCH || !can_be_named(module))
		list_remove(&names->link);
	if (!left || !can_be_named(module))
		return;

	size_t count = MIN(left, MAX_BATCH);

	buffer_append(&question.body, &request, sizeof(request));
	for (size_t i = 0; i < count; i++)
		buffer_append(&question.body, intern_data(&names->places, names->answers.count + i),
			      sizeof(uint64_t));

	int r = module_ask(module, &question);

	if (r < 0)
		give_up(module, r, count);
	else
		names->in_flight = count;
}

void modules_ask_names(struct modules *registry)
{
	list_for_each(struct module, module, &registry->unnamed, names.link)
		module_ask_names(module);
}

static size_t footprint(const struct module_names *names)
{
	return intern_footprint(&names->places) + intern_footprint(&names->strings) +
	       names->answers.capacity * sizeof(struct name) +
	       names->lines.capacity * sizeof(struct name_line);
}

/* A module in use may still have samples to name, so it is the last resort. */
static bool is_colder(const struct module *a, const struct module *b)
{
	if ((a->references == 0) != (b->references == 0))
		return a->references == 0;
	return a->sampled_at < b->sampled_at;
}

void modules_trim_names(struct modules *registry)
{
	for (;;) {
		struct module *coldest = NULL;
		size_t total = 0;

		hashmap_for_each(struct module, module, &registry->by_identity) {
			size_t size = footprint(&module->names);

			total += size;
			if (size && !module->names.in_flight &&
			    (!coldest || is_colder(module, coldest)))
				coldest = module;
		}
		if (total <= NAMES_BUDGET || !coldest)
			return;
		module_names_release(coldest);
	}
}
