/*
 * A module has one batch of places under way at a time. For a file it may take several rounds: the
 * worker answers from what it has and says which debug file it wants, and answers again with each
 * candidate. The answers of every round are stored at once, so a profile that cannot wait for the
 * last has the best so far. A search for a debug file can stall, so places that are sampled during
 * a long one get interim answers, and keep their turn for the best.
 */
#include "host/image/names.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/file/file.h"
#include "host/image/debug_files.h"
#include "host/image/jit.h"

#define MAX_BATCH 4096
#define NAMES_BUDGET (24 * MIB)
#define MAX_NAME_LENGTH 4096
#define LONG_SEARCH (100 * MILLISECOND)

struct name {
	uint64_t address;
	uint64_t asked_at;
	uint32_t first_line;
	uint16_t line_count;
	bool queued;
	enum __attribute__((packed)) {
		NAME_MISSED, /* the file was out of reach */
		NAME_LASTING,
		NAME_FLEETING, /* other code may come to lie at this place */
	} kind;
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
	free(names->queue.items);
	*names = (struct module_names){ .broken = names->broken };
}

static bool can_be_named(const struct module *module)
{
	return !module->file.unreachable && !module->names.broken;
}

static void enqueue(struct module *module, struct name *name)
{
	struct module_names *names = &module->names;

	if (name->queued || array_push(&names->queue, name - names->answers.items) < 0)
		return;
	name->queued = true;
	if (!list_linked(&names->link))
		list_append(&module->registry->unnamed, &names->link);
}

/* A place's entry, which is made and queued if it is new. NULL if it can have no name. */
static struct name *entry_of(struct module *module, uint64_t place)
{
	struct module_names *names = &module->names;

	if (!can_be_named(module) || array_reserve(&names->answers, 1) < 0)
		return NULL;
	/* One question is enough to learn the build ID and the segments. */
	if (module_is_named_later(module))
		place = 0;

	int number = intern_add(&names->places, &place, sizeof(place));

	if (number < 0)
		return NULL;
	if ((size_t)number == names->answers.count) {
		names->answers.items[names->answers.count++] = (struct name){ 0 };
		enqueue(module, &names->answers.items[number]);
	}
	return &names->answers.items[number];
}

/* A BPF program's name is not doubted: if it has been unloaded since, the old one is right. */
static bool is_stale(const struct module *module, const struct name *name)
{
	bool doubted = name->asked_at < module->registry->names_doubted_at;

	if (name->asked_at < module->names.stale_before)
		return true;
	if (module->kind == FRAME_JIT)
		return doubted && module->runtime;
	if (module->kind == FRAME_KERNEL)
		return doubted && name->kind != NAME_LASTING && !name->line_count;
	return name->kind == NAME_MISSED && module->file.envelope >= 0 &&
	       name->asked_at < module->file.held_since;
}

void module_name_sampled(struct module *module, uint64_t place)
{
	struct name *name = entry_of(module, place);

	if (name && (name->kind == NAME_FLEETING || is_stale(module, name)))
		enqueue(module, name);
}

bool module_name_want(struct module *module, uint64_t place)
{
	struct name *name = entry_of(module, place);

	if (name && is_stale(module, name))
		enqueue(module, name);
	return !name || (!name->queued && !debug_files_awaited(module));
}

void module_names_refresh(struct module *module)
{
	module->names.stale_before = clock_now();
	for (size_t i = 0; i < module->names.answers.count; i++)
		enqueue(module, &module->names.answers.items[i]);
}

void modules_doubt_names(struct modules *registry)
{
	registry->names_doubted_at = clock_now();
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
	const struct name *name = number >= 0 ? &names->answers.items[number] : NULL;
	size_t count = name ? name->line_count : 0;

	ret->count = count;
	ret->address =
		count && module->kind != FRAME_JIT ? name->address : plain_address(module, place);
	for (size_t i = 0; i < count; i++) {
		const struct name_line *line = &names->lines.items[name->first_line + i];

		ret->lines[i] =
			(struct symbol_line){ string_at(names, line->strings[0]),
					      string_at(names, line->strings[1]),
					      string_at(names, line->strings[2]), line->line };
	}
	/* Run-time addresses stay private, so such code has one name for want of a better. */
	if (!count && module->kind != FRAME_NATIVE)
		ret->lines[ret->count++] =
			(struct symbol_line){ module->kind == FRAME_JIT ? "[jit]" : "[kernel]" };
}

static bool read_line(struct module_names *names, struct reader *reply, struct name_line *ret)
{
	ret->line = reader_u32(reply);
	for (size_t i = 0; i < ARRAY_SIZE(ret->strings); i++) {
		const char *text = reader_string(reply);

		ret->strings[i] =
			*text ? intern_add(&names->strings, text, strnlen(text, MAX_NAME_LENGTH))
			      : -1;
	}
	return ret->strings[0] >= 0;
}

/* An answer without a name leaves an earlier name standing: code can be gone, but was there. */
static void read_answer(struct module_names *names, struct reader *reply, struct name *name)
{
	struct name_line lines[SYMBOLS_MAX_INLINED];
	struct names_entry entry;
	size_t count = 0;

	reader_copy(reply, &entry, sizeof(entry));
	if (entry.line_count > SYMBOLS_MAX_INLINED)
		reader_fail(reply);
	for (size_t i = 0; i < entry.line_count && !reply->failed; i++)
		count += read_line(names, reply, &lines[count]);
	name->kind = entry.is_fleeting ? NAME_FLEETING : NAME_LASTING;
	if (!count || array_reserve(&names->lines, count) < 0)
		return;
	if (count > name->line_count) {
		name->first_line = names->lines.count;
		names->lines.count += count;
	}
	memcpy(&names->lines.items[name->first_line], lines, count * sizeof(*lines));
	name->line_count = count;
	name->address = entry.address;
}

/* Reads what comes before the answers. `wanted` is left alone unless a debug file is. */
static bool read_head(struct module *module, struct reader *reply, uint32_t *flags,
		      struct debug_link *wanted)
{
	if (!module_set_layout(module, reply))
		return false;
	*flags = reader_u32(reply);
	if (*flags & NAMES_WANT_FILE)
		reader_copy(reply, wanted, sizeof(*wanted));
	return true;
}

static struct name *in_batch(const struct module_names *names, size_t index)
{
	return &names->answers.items[names->queue.items[index]];
}

static void end_batch(struct module *module, int error)
{
	struct module_names *names = &module->names;

	if (error && !module_failure_passes(error)) {
		log_warning(error, "the code of %s will have no names: %m", module->path);
		names->broken = true;
	}

	size_t count = names->broken ? names->queue.count : names->in_flight;

	for (size_t i = 0; i < count; i++) {
		in_batch(names, i)->queued = false;
		in_batch(names, i)->asked_at = names->batch_time;
	}
	names->queue.count -= count;
	memmove(names->queue.items, names->queue.items + count,
		names->queue.count * sizeof(*names->queue.items));
	names->in_flight = names->asked = 0;
	if (names->batch_time < names->stale_before && !names->broken)
		module_names_refresh(module);
	debug_files_end_search(module);
	module_unref(module);
}

static const uint64_t *place_in_batch(const struct module_names *names, size_t index)
{
	return intern_data(&names->places, names->queue.items[index]);
}

static uint32_t kallsyms_version(struct module *kernel)
{
	struct bpf_programs *programs = &kernel->registry->bpf_programs;

	if (kernel->registry->config.recorded)
		return 0;
	bpf_programs_update(programs);
	for (size_t i = 0; i < kernel->names.in_flight; i++)
		bpf_programs_sampled(programs, *place_in_batch(&kernel->names, i));
	return programs->version;
}

/* For the places of the queue from `first` up to `end`. */
static struct buffer request_for(struct module *module, enum names_source source, size_t first,
				 size_t end)
{
	const struct module_names *names = &module->names;
	struct names_request request = {
		.module = module->id,
		.source = source,
		.style = module->registry->config.naming.style,
		.sought = debug_files_sought(module),
		.version = source == NAMES_KALLSYMS ? kallsyms_version(module) : 0,
	};
	struct buffer body = { 0 };

	buffer_append(&body, &request, sizeof(request));
	for (size_t i = first; i < end; i++)
		buffer_append(&body, place_in_batch(names, i), sizeof(uint64_t));
	return body;
}

static struct buffer batch_request(struct module *module, enum names_source source)
{
	return request_for(module, source, 0, module->names.in_flight);
}

/* It has its own copy of the places, since the batch may end before the reply. */
struct interim {
	struct module *module;
	size_t count;
	uint64_t places[];
};

static void on_interim_names(void *context, struct message *reply)
{
	CLEANUP(freep) struct interim *interim = context;
	struct module_names *names = &interim->module->names;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct debug_link wanted;
	uint32_t flags;

	if (reply->code < 0 || !read_head(interim->module, &body, &flags, &wanted))
		return;
	for (size_t i = 0; i < interim->count; i++) {
		int number = intern_find(&names->places, &interim->places[i], sizeof(uint64_t));

		if (number < 0 || !names->answers.items[number].queued)
			return; /* the next batch was quicker */
		read_answer(names, &body, &names->answers.items[number]);
	}
}

static void ask_interim(struct module *module)
{
	struct module_names *names = &module->names;
	size_t first = names->asked, count = MIN(names->queue.count - first, MAX_BATCH);
	struct interim *interim =
		count ? malloc(sizeof(*interim) + count * sizeof(uint64_t)) : NULL;

	if (!interim)
		return;
	*interim = (struct interim){ module, count };
	for (size_t i = 0; i < count; i++)
		interim->places[i] = *place_in_batch(names, first + i);
	names->asked += count;
	if (module_ask(module, &(struct module_question){
				       module->registry->name_worker, REQUEST_NAMES,
				       request_for(module, NAMES_ELF, first, first + count),
				       .try_without_file = true, .handler = on_interim_names,
				       .context = interim }) < 0)
		free(interim);
}

static source_handler on_source;

static void on_names(void *context, struct message *reply)
{
	struct module *module = context;
	struct module_names *names = &module->names;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct debug_link wanted = { 0 };
	bool was_full = names->in_flight == MAX_BATCH;
	uint32_t flags;

	if (reply->code < 0 || !read_head(module, &body, &flags, &wanted)) {
		end_batch(module, reply->code ? reply->code : -EBADMSG);
		return;
	}
	for (size_t i = 0; i < names->in_flight; i++)
		read_answer(names, &body, in_batch(names, i));
	if ((flags & NAMES_LIST_DELETED) && module->runtime)
		jit_module_list_deleted(module);
	if ((flags & NAMES_TOOK_FILE) && module->debug.search && debug_files_accepted(module))
		names->stale_before = names->batch_time = clock_now();

	if (wanted.kind != DEBUG_LINK_NONE && module->kind == FRAME_NATIVE) {
		debug_files_find(module, &wanted, on_source);
		return;
	}
	end_batch(module, 0);
	if (was_full)
		module_ask_names(module);
}

static void ask_with_own_file(struct module *module)
{
	enum names_source source = module->kind == FRAME_KERNEL	   ? NAMES_KALLSYMS
				   : module_is_named_later(module) ? NAMES_NONE
								   : NAMES_ELF;
	int r = module_ask(module, &(struct module_question){
					   module->registry->name_worker, REQUEST_NAMES,
					   batch_request(module, source), .try_without_file = true,
					   .handler = on_names, .context = module });

	if (r < 0)
		end_batch(module, r);
}

/* A debug file that fails must not cost the names in the module's own; a JIT's has another try. */
static void on_names_from_source(void *context, struct message *reply)
{
	struct module *module = context;

	if (reply->code == 0) {
		on_names(module, reply);
	} else if (module->kind != FRAME_JIT) {
		debug_files_failed(module, reply->code);
		ask_with_own_file(module);
	} else if (reply->code == -EPIPE && !module->names.worker_died) {
		module->names.worker_died = true;
		jit_module_find_list(module, on_source);
	} else {
		end_batch(module, reply->code);
	}
}

static void on_source(struct module *module, const struct name_source *source)
{
	if (!source) {
		end_batch(module, 0);
		return;
	}

	struct buffer body =
		batch_request(module, module->kind == FRAME_JIT ? NAMES_JIT : NAMES_DEBUG_FILE);
	int r = helper_ask_on(module->registry->name_worker, source->device, REQUEST_NAMES, &body,
			      source->envelope, on_names_from_source, module);

	if (r < 0)
		end_batch(module, r);
}

void module_ask_names(struct module *module)
{
	struct module_names *names = &module->names;

	if (names->in_flight) {
		if (module->debug.search && names->batch_time + LONG_SEARCH < clock_now())
			ask_interim(module);
		return;
	}
	if (names->queue.count <= MAX_BATCH)
		list_remove(&names->link);
	if (!names->queue.count)
		return;
	names->in_flight = names->asked = MIN(names->queue.count, MAX_BATCH);
	names->batch_time = clock_now();
	names->worker_died = false;
	module_ref(module);
	if (module->kind == FRAME_JIT)
		jit_module_find_list(module, on_source);
	else
		ask_with_own_file(module);
}

bool modules_ask_names(struct modules *registry)
{
	bool settled_some = false;

	list_for_each(struct module, module, &registry->unnamed, names.link) {
		do {
			module_ask_names(module);
			settled_some |= !module->names.in_flight;
		} while (module->names.queue.count && !module->names.in_flight);
	}
	return settled_some;
}

static size_t footprint(const struct module_names *names)
{
	return intern_footprint(&names->places) + intern_footprint(&names->strings) +
	       names->answers.capacity * sizeof(struct name) +
	       names->queue.capacity * sizeof(uint32_t) +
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
