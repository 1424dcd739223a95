/* Turns a walk's addresses into frames, and keeps only those that are known to be true. */
#include "collect/stack/pending.h"
#include "host/image/unwinding.h"

void cut_stale_frames(struct pending *pending)
{
	const struct sample_event *sample = &pending->event->sample;
	struct walk *walk = &pending->walker.walk;
	/* The kernel took no step from the last frame of a sample that it deferred. */
	size_t stepped = MIN(sample->walk.depth - sample->deferred, walk->depth);

	if (!sample->generation || !pending->space ||
	    sample->generation >= pending->space->replaced)
		return;
	for (size_t i = 0; i < stepped; i++) {
		const struct mapping *mapping =
			space_find(pending->space, pending->walker.frames[i]);

		if (mapping && sample->generation < mapping->replaced) {
			walk->depth = i + 1;
			pending->stop = STOP_MAPPING_CHANGED;
			return;
		}
	}
}

static struct module *sampled_module(const struct pending *pending, const struct mapping *mapping,
				     struct modules *modules)
{
	struct locator locator = pending_locator(pending, mapping);
	struct module *module = mapping->file ? mapped_file_module(mapping->file) : modules->jit;

	if (module && module->kind == FRAME_JIT)
		module = process_jit_module(pending->process);
	if (module)
		module_touch(module, pending->event->time, &locator);
	return module;
}

/* The kernel knows only that a module has no table. Asking for it says why, and tries again. */
static enum stop why_no_table(const struct pending *pending, const struct frame *last)
{
	const struct mapping *mapping = pending_mapping(pending, pending_last_frame(pending));
	struct locator locator = pending_locator(pending, mapping);
	struct rule rule;

	if (!mapping->file || last->module->kind == FRAME_JIT)
		return STOP_NO_TABLE;
	mapped_file_retry(mapping->file, &locator);
	return module_rule(last->module, last->place, &rule) ?: STOP_NO_TABLE;
}

/* `resolved` frames of the walk were found in some mapping; `last` is the last of those. */
static enum stop final_stop(const struct pending *pending, size_t resolved,
			    const struct frame *last)
{
	const struct sample_event *sample = &pending->event->sample;
	bool all_resolved = resolved == pending->walker.walk.depth;
	enum stop stop = pending->stop;

	if (sample->is_judged && (all_resolved || sample->stop != STOP_ROOT))
		return all_resolved && stop == STOP_ROOT ? stop : sample->stop;
	if (stop == STOP_KERNEL_ONLY || stop == STOP_NO_REGISTERS || stop == STOP_NO_ROOM ||
	    stop == STOP_32_BIT || stop == STOP_MAPPING_CHANGED)
		return stop;
	if (!all_resolved || !resolved)
		return pending->process && pending->process->certain ? STOP_UNKNOWN_CODE
								     : STOP_NO_MAPPINGS;
	switch (stop) {
	case WALK_ON:
		return STOP_TABLE_PENDING;
	case STOP_UNKNOWN_CODE: /* not the frame's own address, so a guess at its caller's */
		return STOP_NO_INFO;
	case STOP_NO_TABLE:
		return why_no_table(pending, last);
	default:
		return stop;
	}
}

struct stack resolve_stack(const struct pending *pending, struct modules *modules,
			   struct frame *frames)
{
	const struct sample_event *sample = &pending->event->sample;
	const struct walk *walk = &pending->walker.walk;
	struct frame *user = frames + sample->kernel_depth;
	const struct mapping *mapping = NULL;
	struct module *module = NULL; /* of that mapping */
	size_t depth = 0;
	bool has_gap = false;

	for (size_t i = 0; i < sample->kernel_depth; i++)
		frames[i] = (struct frame){ modules->kernel, sample->kernel_frames[i] };
	if (sample->kernel_depth)
		module_touch(modules->kernel, pending->event->time, &(struct locator){ 0 });

	for (; depth < walk->depth; depth++) {
		uint64_t address = pending->walker.frames[depth];

		if (address == GAP_ADDRESS && depth > 0 && depth + 1 < walk->depth) {
			user[depth] = (struct frame){ modules->jit, GAP_ADDRESS };
			has_gap = true;
			continue;
		}
		if (!mapping || address < mapping->start || address >= mapping->end) {
			mapping = pending_mapping(pending, address);
			module = mapping ? sampled_module(pending, mapping, modules) : NULL;
		}
		if (!module)
			break;
		user[depth] = (struct frame){ module, module->kind == FRAME_JIT
							      ? address
							      : mapping_place(mapping, address) };
	}

	enum stop stop = final_stop(pending, depth, depth ? &user[depth - 1] : NULL);

	/* A doubtful guess stands only if the walk went on from it to a root, or to its limit. */
	if (walk->doubt && walk->doubt < depth && stop != STOP_ROOT && stop != STOP_TOO_DEEP) {
		depth = walk->doubt;
		if (stop == STOP_UNKNOWN_CODE || stop == STOP_BAD_FRAME || stop == STOP_UNREADABLE)
			stop = STOP_NO_INFO;
	}
	if (has_gap && stop == STOP_ROOT)
		stop = STOP_GAP;
	return (struct stack){ pending->event,
			       pending->process,
			       frames,
			       sample->kernel_depth + depth,
			       stop,
			       walk->guessed,
			       .addresses = pending->walker.frames,
			       .space = pending->space };
}
