#include "profile/tally.h"

#include "module/names.h"

#define MAX_TALLY_BYTES (64 * MIB)

/* Whose stack it is: what becomes a sample's labels. */
struct owner {
	char process[COMM_SIZE];
	char thread[COMM_SIZE];
	uint64_t pid;
};

enum {
	KEY_OWNER,
	KEY_STOP,
	KEY_FRAMES
};

static const struct frame *frame_at(const struct tally *tally, size_t number)
{
	return intern_data(&tally->frames, number);
}

static size_t depth_of(const struct tally *tally, size_t number)
{
	return intern_size(&tally->stacks, number) / sizeof(uint32_t) - KEY_FRAMES;
}

static int number_of(struct intern *pool, const void *data, size_t size, bool full)
{
	return full ? intern_find(pool, data, size) : intern_add(pool, data, size);
}

static int frame_number(struct tally *tally, const struct frame *frame, bool full)
{
	size_t known = intern_count(&tally->frames);
	int number = number_of(&tally->frames, frame, sizeof(*frame), full);

	if (intern_count(&tally->frames) > known)
		module_name_want(module_ref(frame->module), frame->place);
	return number;
}

static int stack_number(struct tally *tally, const struct owner *owner, enum stop stop,
			const struct frame *frames, size_t depth)
{
	bool full = intern_footprint(&tally->frames) + intern_footprint(&tally->owners) +
				    intern_footprint(&tally->stacks) >
			    MAX_TALLY_BYTES ||
		    array_reserve(&tally->counts, 1) < 0;
	uint32_t key[KEY_FRAMES + MAX_STACK_DEPTH];
	int number = number_of(&tally->owners, owner, sizeof(*owner), full);

	key[KEY_OWNER] = number;
	key[KEY_STOP] = stop;
	for (size_t i = 0; i < depth && number >= 0; i++)
		key[KEY_FRAMES + i] = number = frame_number(tally, &frames[i], full);
	if (number < 0)
		return number;
	return number_of(&tally->stacks, key, (KEY_FRAMES + depth) * sizeof(*key), full);
}

static void count(struct tally *tally, int number, uint64_t samples)
{
	if (number < 0)
		tally->overflow += samples;
	else if ((size_t)number == tally->counts.count)
		tally->counts.items[tally->counts.count++] = samples;
	else
		tally->counts.items[number] += samples;
}

void tally_add(struct tally *tally, const struct stack *stack)
{
	struct owner owner = { .pid = stack->event->pid };

	memcpy(owner.process, stack->event->sample.process, COMM_SIZE);
	memcpy(owner.thread, stack->event->sample.thread, COMM_SIZE);
	count(tally, stack_number(tally, &owner, stack->stop, stack->frames, stack->depth), 1);
}

void tally_absorb(struct tally *tally, const struct tally *other)
{
	struct frame frames[MAX_STACK_DEPTH];

	for (size_t i = 0; i < other->counts.count; i++) {
		const uint32_t *key = intern_data(&other->stacks, i);
		size_t depth = depth_of(other, i);

		for (size_t j = 0; j < depth; j++)
			frames[j] = *frame_at(other, key[KEY_FRAMES + j]);
		count(tally,
		      stack_number(tally, intern_data(&other->owners, key[KEY_OWNER]),
				   key[KEY_STOP], frames, depth),
		      other->counts.items[i]);
	}
	tally->overflow += other->overflow;
}

void tally_release(struct tally *tally)
{
	for (size_t i = 0; i < intern_count(&tally->frames); i++)
		module_unref(frame_at(tally, i)->module);
	intern_release(&tally->frames);
	intern_release(&tally->owners);
	intern_release(&tally->stacks);
	free(tally->counts.items);
	*tally = (struct tally){ 0 };
}

bool tally_want_names(const struct tally *tally)
{
	bool all_here = true;

	for (size_t i = 0; i < intern_count(&tally->frames); i++)
		all_here &= module_name_want(frame_at(tally, i)->module, frame_at(tally, i)->place);
	return all_here;
}

void tally_count_stops(const struct tally *tally, struct sample_stats *stats)
{
	for (size_t i = 0; i < tally->counts.count; i++) {
		const uint32_t *key = intern_data(&tally->stacks, i);

		stats->by_stop[key[KEY_STOP]] += tally->counts.items[i];
	}
	stats->by_stop[STOP_PROFILE_FULL] += tally->overflow;
}

static int pour_frame(const struct frame *frame, struct profile *profile)
{
	const struct module *module = frame->module;
	const struct code_segment *segment = layout_at_offset(&module->layout, frame->place);
	char build_id[BUILD_ID_TEXT_SIZE];
	/* Without its segment, a place is its own address. */
	struct profile_mapping mapping = { module->path, build_id, .limit = INT64_MAX };
	struct profile_line lines[SYMBOLS_MAX_INLINED];
	struct symbol_answer answer;

	layout_build_id(&module->layout, build_id);
	if (segment) {
		mapping.start = segment->address;
		mapping.limit = segment->address + segment->size;
		mapping.offset = segment->offset;
	}
	module_name(frame->module, frame->place, &answer);
	for (size_t i = 0; i < answer.count; i++) {
		const struct symbol_line *line = &answer.lines[i];

		lines[i] = (struct profile_line){ line->name, line->system_name, line->file,
						  line->line };
	}
	return profile_add_location(profile, &(struct profile_location){ module->kind, &mapping,
									 answer.address, lines,
									 answer.count });
}

/* `locations` has room for one more than `depth`. */
static int pour_stack(const struct owner *owner, enum stop stop, uint32_t *locations, size_t depth,
		      const int64_t *values, struct profile *profile)
{
	struct profile_label labels[] = {
		{ LABEL_PROCESS, owner->process },
		{ LABEL_THREAD, owner->thread },
		{ LABEL_PID, .number = (int64_t)owner->pid },
	};

	if (stop_reason(stop)) {
		char name[64];
		struct profile_line line = { name };

		snprintf(name, sizeof(name), "[incomplete: %s]", stop_reason(stop));

		int marker = profile_add_location(
			profile, &(struct profile_location){ FRAME_MARKER, .lines = &line,
							     .line_count = 1 });

		if (marker < 0)
			return marker;
		locations[depth++] = marker;
	}
	return profile_add_sample(profile, locations, depth, labels, ARRAY_SIZE(labels), values);
}

int tally_pour(const struct tally *tally, uint64_t period, struct profile *profile)
{
	CLEANUP(freep)
	uint32_t *location_of = calloc(intern_count(&tally->frames) + 1, sizeof(uint32_t));
	uint32_t locations[MAX_STACK_DEPTH + 1];
	int r = location_of ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < intern_count(&tally->frames); i++)
		location_of[i] = r = pour_frame(frame_at(tally, i), profile);

	for (size_t i = 0; r >= 0 && i < tally->counts.count; i++) {
		const uint32_t *key = intern_data(&tally->stacks, i);
		int64_t samples = (int64_t)tally->counts.items[i];
		size_t depth = depth_of(tally, i);

		for (size_t j = 0; j < depth; j++)
			locations[j] = location_of[key[KEY_FRAMES + j]];
		r = pour_stack(intern_data(&tally->owners, key[KEY_OWNER]), key[KEY_STOP],
			       locations, depth, (int64_t[]){ samples, samples * (int64_t)period },
			       profile);
	}
	if (r >= 0 && tally->overflow)
		r = pour_stack(&(struct owner){ "[various]", "[various]" }, STOP_PROFILE_FULL,
			       locations, 0,
			       (int64_t[]){ (int64_t)tally->overflow,
					    (int64_t)(tally->overflow * period) },
			       profile);
	return MIN(r, 0);
}
