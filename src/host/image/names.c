#include "host/image/names.h"

#include "base/clock.h"
#include "host/image/index.h"
#include "host/image/jit.h"
#include "host/image/kallsyms.h"

/* Longer than the usual window, so that the window's own question is the only one. */
#define LONGEST_DELAY (15 * SECOND)
#define SHORTEST_AGE MINUTE

static const struct supplier *supplier_of(const struct module *module)
{
	static const struct supplier *const suppliers[ORIGINS] = {
		[ORIGIN_IMAGE] = &index_supplier,
		[ORIGIN_KALLSYMS] = &kallsyms_supplier,
		[ORIGIN_LIST] = &list_supplier,
	};

	return suppliers[module_runtime(module)->origin];
}

/* NULL if the place can have no name, or needs none. */
static struct name *entry_of(struct module *module, uint64_t place)
{
	if (module->file.unreachable || module->kind == FRAME_MANAGED)
		return NULL;
	module->names->used_at = module_now(module);
	if (!module_is_named_later(module))
		return names_entry(module->names, place);
	/* One question is enough to learn the build ID and the segments. */
	return module_layout(module)->segment_count ? NULL : names_entry(module->names, 0);
}

static bool is_stale(const struct module *module, const struct name *name)
{
	const struct supplier *supplier = supplier_of(module);

	if (name->kind == NAME_MISSED)
		return !retry_error(&module->naming, module_now(module));
	return name->asked_at < module->names->stale_before ||
	       (name->asked_at < module->registry->names_doubted_at && supplier->doubts &&
		supplier->doubts(module, name));
}

/* A place that this module has just missed is left to another that shares the names. */
static bool is_its_turn(const struct module *module, const struct name *name)
{
	return name->queued &&
	       (!name->asked_at || name->kind != NAME_MISSED || is_stale(module, name));
}

void module_name_sampled(struct module *module, uint64_t place)
{
	const struct supplier *supplier = supplier_of(module);
	struct name *name = entry_of(module, place);

	if (name && (name->kind == NAME_FLEETING || is_stale(module, name)))
		names_enqueue(module->names, name);
	if (!name || !is_its_turn(module, name))
		return;
	if (supplier->can_wait && supplier->can_wait(module, place))
		module_wants_names_by(module, module_now(module) + LONGEST_DELAY);
	else
		module_wants_names(module);
}

bool module_name_want(struct module *module, uint64_t place)
{
	const struct supplier *supplier = supplier_of(module);
	struct name *name = entry_of(module, place);

	if (name && is_stale(module, name))
		names_enqueue(module->names, name);
	if (!name ||
	    (!is_its_turn(module, name) && !(supplier->is_awaited && supplier->is_awaited(module))))
		return true;
	module_wants_names(module);
	return false;
}

void modules_doubt_names(struct modules *registry)
{
	registry->names_doubted_at = clock_now();
}

static struct symbol_line described_line(const struct module *module, uint64_t place)
{
	struct reader function = reader_of(intern_data(&module->functions, place >> 32),
					   intern_size(&module->functions, place >> 32));
	struct symbol_line line = { .line = (uint32_t)place, .start_line = reader_u32(&function) };

	line.name = reader_string(&function);
	line.file = reader_string(&function);
	return line;
}

void module_name(struct module *module, uint64_t place, struct symbol_answer *ret)
{
	const char *placeholder = module_runtime(module)->placeholder;
	const struct code_segment *segment = layout_at_offset(module_layout(module), place);

	answer_with_name(ret, 0, NULL);
	if (module->kind == FRAME_MANAGED) {
		ret->lines[ret->count++] = described_line(module, place);
		return;
	}
	if (!names_find(module->names, place, ret) && placeholder)
		ret->lines[ret->count++] = (struct symbol_line){ placeholder };
	if (!placeholder)
		ret->address = segment ? place - segment->offset + segment->address : place;
}

void module_ask_names(struct module *module)
{
	const struct supplier *supplier = supplier_of(module);

	if (!list_linked(&module->unnamed) ||
	    (supplier->prepare && !supplier->prepare(module, module_ask_names)) ||
	    module->names->in_batch)
		return;

	struct batch *batch =
		module->names->queue.count ? batch_new(module, module_ask_names) : NULL;

	/* A choice that is under way may yet bring other names, with a queue of their own. */
	if (!module->names->queue.count && !module->debug.choice)
		list_remove(&module->unnamed);
	if (batch)
		supplier->ask(batch);
}

void module_ask_names_if_due(struct module *module)
{
	if (module->names_due <= module_now(module) || module->names->queue.count >= MAX_BATCH)
		module_ask_names(module);
}

void modules_age_names(struct modules *registry, uint64_t needed_since)
{
	uint64_t now = clock_now();

	if (needed_since < registry->names_aged_at || now < registry->names_aged_at + SHORTEST_AGE)
		return;
	hashmap_for_each(struct names, names, &registry->names)
		if (names->is_cached || names == registry->kernel->names)
			names_age(names);
	registry->names_aged_at = now;
}

bool modules_ask_names(struct modules *registry)
{
	bool settled_some = false;

	list_for_each(struct module, module, &registry->unnamed, unnamed) {
		module_ask_names(module);
		settled_some |= !module->names->in_batch && !module->debug.choice;
	}
	return settled_some;
}
