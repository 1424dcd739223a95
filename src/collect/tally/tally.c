#include "collect/tally/tally.h"

#include "base/reader.h"
#include "base/text.h"
#include "binary/symbol/unnamed.h"
#include "host/image/debug_files.h"
#include "host/image/names.h"
#include "profile/waiting_code.h"

#define MAX_TALLY_BYTES (64 * MIB)
#define MAX_TRACING_FRAMES 6

#define MAX_LABELS (24 + MAX_FIXED_LABELS)

static const char *const number_keys[] = { LABEL_PID, LABEL_TID, LABEL_CPU, LABEL_TIME };

/*
 * Whose stack it is: an int64_t for each of number_keys, which is negative for none, and then the
 * key and the text of each other label, as strings.
 */
struct owner {
	const void *data;
	size_t size;
};

enum {
	KEY_OWNER,
	KEY_STOP,
	KEY_MEASURE,
	KEY_FRAMES
};

static const struct frame *frame_at(const struct tally *tally, size_t number)
{
	return intern_data(&tally->frames, number);
}

static struct owner owner_at(const struct tally *tally, size_t number)
{
	return (struct owner){ intern_data(&tally->owners, number),
			       intern_size(&tally->owners, number) };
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
		module_name_sampled(module_ref(frame->module), frame->place);
	return number;
}

size_t tally_footprint(const struct tally *tally)
{
	return intern_footprint(&tally->frames) + intern_footprint(&tally->owners) +
	       intern_footprint(&tally->stacks);
}

static int owner_number(struct tally *tally, struct owner owner, bool full)
{
	int number = number_of(&tally->owners, owner.data, owner.size, full);

	if (number >= 0 && (size_t)number == tally->newest.count)
		tally->newest.items[tally->newest.count++] = -1;
	return number;
}

/* Numbers the frames at the root that another stack has too, and says how many are left. */
static size_t number_like(const struct tally *tally, int other, const struct frame *frames,
			  size_t depth, uint32_t *numbers)
{
	if (other < 0)
		return depth;

	const uint32_t *key = intern_data(&tally->stacks, other);

	for (size_t left = depth_of(tally, other); left && depth; left--, depth--) {
		uint32_t number = key[KEY_FRAMES + left - 1];

		if (memcmp(frame_at(tally, number), &frames[depth - 1], sizeof(*frames)) != 0)
			break;
		numbers[depth - 1] = number;
	}
	return depth;
}

static int stack_number(struct tally *tally, struct owner owner, enum stop stop, unsigned measure,
			const struct frame *frames, size_t depth)
{
	bool full = tally_footprint(tally) > MAX_TALLY_BYTES ||
		    array_reserve(&tally->counts, 1) < 0 || array_reserve(&tally->newest, 1) < 0;
	uint32_t key[KEY_FRAMES + MAX_STACK_DEPTH];
	int number = owner_number(tally, owner, full);

	if (number < 0)
		return number;

	int *newest = &tally->newest.items[number];
	size_t unnumbered = number_like(tally, *newest, frames, depth, key + KEY_FRAMES);

	key[KEY_OWNER] = number;
	key[KEY_STOP] = stop;
	key[KEY_MEASURE] = measure;
	for (size_t i = 0; i < unnumbered && number >= 0; i++)
		key[KEY_FRAMES + i] = number = frame_number(tally, &frames[i], full);
	if (number >= 0)
		number = number_of(&tally->stacks, key, (KEY_FRAMES + depth) * sizeof(*key), full);
	if (number < 0)
		return number;
	if ((size_t)number == tally->counts.count)
		tally->counts.items[tally->counts.count++] = (struct tally_count){ 0 };
	return *newest = number;
}

static void count(struct tally *tally, int number, unsigned measure, struct tally_count more)
{
	struct tally_count *sum =
		number < 0 ? &tally->overflow[measure] : &tally->counts.items[number];

	sum->samples += more.samples;
	sum->periods += more.periods;
}

static void append_text(struct buffer *buffer, const char *text, size_t limit)
{
	buffer_append(buffer, text, strnlen(text, limit));
	buffer_append(buffer, "", 1);
}

static inline void append_label(struct buffer *buffer, const char *key, const char *text,
				size_t limit)
{
	size_t length = text && *text ? strnlen(text, limit) : 0;
	char *room = length ? buffer_extend(buffer, strlen(key) + length + 2) : NULL;

	if (room)
		*(char *)mempcpy(stpcpy(room, key) + 1, text, length) = '\0';
}

static void describe_owner(struct buffer *buffer, const struct stack *stack)
{
	const struct labels *labels = &stack->labels;
	const struct event *event = stack->event;
	int64_t numbers[ARRAY_SIZE(number_keys)] = {
		(int32_t)event->pid,
		labels->detail >= DETAIL_THREAD ? (int32_t)event->tid : -1,
		labels->detail >= DETAIL_THREAD ? (int32_t)event->sample.cpu : -1,
		labels->detail >= DETAIL_TIME ? (int64_t)event->time : -1,
	};

	buffer_append(buffer, numbers, sizeof(numbers));
	append_label(buffer, LABEL_PROCESS, event->sample.process, COMM_SIZE);
	append_label(buffer, LABEL_THREAD, event->sample.thread, COMM_SIZE);
	append_label(buffer, LABEL_SERVICE, labels->service, PATH_MAX);
	append_label(buffer, LABEL_HOST, labels->host, PATH_MAX);
	append_label(buffer, LABEL_EXECUTABLE, labels->executable, PATH_MAX);
	append_label(buffer, LABEL_SCRIPT, labels->script, PATH_MAX);
	append_label(buffer, LABEL_PARENT, labels->parent, PATH_MAX);
	append_label(buffer, LABEL_LINEAGE, labels->lineage, PATH_MAX);
	append_label(buffer, LABEL_START_TIMES, labels->start_times, PATH_MAX);
	append_label(buffer, LABEL_UNIT, labels->unit, PATH_MAX);
	append_label(buffer, LABEL_CONTAINER, labels->container, PATH_MAX);
	append_label(buffer, LABEL_CONTAINER_NAME, labels->container_name, PATH_MAX);
	append_label(buffer, LABEL_POD, labels->pod, PATH_MAX);
	append_label(buffer, LABEL_NAMESPACE, labels->namespace, PATH_MAX);
	for (size_t i = 0; i < labels->fixed_count; i++) {
		const char *label = labels->fixed[i];
		size_t length = strcspn(label, "=");

		append_text(buffer, label, length);
		buffer_append_string(buffer, label[length] ? label + length + 1 : "");
	}
}

int tally_keep(struct tally *tally, const struct stack *stack)
{
	struct buffer *draft = &tally->draft;

	draft->size = 0;
	describe_owner(draft, stack);
	if (draft->failed)
		return -ENOMEM;
	return stack_number(tally, (struct owner){ draft->data, draft->size }, stack->stop,
			    MEASURE_TICKS, stack->frames, stack->depth);
}

void tally_add(struct tally *tally, const struct stack *stack)
{
	count(tally, tally_keep(tally, stack), MEASURE_TICKS,
	      (struct tally_count){ 1, stack->event->sample.period });
}

static int copy_stack(struct tally *tally, const struct tally *other, int number, unsigned measure)
{
	if (number < 0)
		return number;

	struct frame frames[MAX_STACK_DEPTH];
	const uint32_t *key = intern_data(&other->stacks, number);
	size_t depth = depth_of(other, number);

	for (size_t i = 0; i < depth; i++)
		frames[i] = *frame_at(other, key[KEY_FRAMES + i]);
	return stack_number(tally, owner_at(other, key[KEY_OWNER]), key[KEY_STOP], measure, frames,
			    depth);
}

int tally_keep_from(struct tally *tally, const struct tally *keeper, int number)
{
	return copy_stack(tally, keeper, number, MEASURE_TICKS);
}

void tally_credit(struct tally *tally, const struct credit *credit)
{
	count(tally, copy_stack(tally, credit->keeper, credit->stack, credit->measure),
	      credit->measure, (struct tally_count){ 0, credit->time });
}

void tally_absorb(struct tally *tally, const struct tally *other)
{
	for (size_t i = 0; i < other->counts.count; i++) {
		const uint32_t *key = intern_data(&other->stacks, i);

		count(tally, copy_stack(tally, other, (int)i, key[KEY_MEASURE]), key[KEY_MEASURE],
		      other->counts.items[i]);
	}
	for (unsigned measure = 0; measure < MEASURES; measure++)
		count(tally, -1, measure, other->overflow[measure]);
}

void tally_release(struct tally *tally)
{
	for (size_t i = 0; i < intern_count(&tally->frames); i++)
		module_unref(frame_at(tally, i)->module);
	intern_release(&tally->frames);
	intern_release(&tally->owners);
	intern_release(&tally->stacks);
	buffer_release(&tally->draft);
	free(tally->counts.items);
	free(tally->newest.items);
	*tally = (struct tally){ 0 };
}

void tally_want_names(const struct tally *tally, struct frame *ret_missing)
{
	for (size_t i = 0; i < intern_count(&tally->frames); i++)
		if (!module_name_want(frame_at(tally, i)->module, frame_at(tally, i)->place))
			*ret_missing = *frame_at(tally, i);
}

void tally_count_stops(const struct tally *tally, struct sample_stats *stats)
{
	for (size_t i = 0; i < tally->counts.count; i++) {
		const uint32_t *key = intern_data(&tally->stacks, i);

		stats->by_stop[key[KEY_STOP]] += tally->counts.items[i].samples;
	}
	stats->by_stop[STOP_PROFILE_FULL] += tally->overflow[MEASURE_TICKS].samples;
}

static int add_location(struct profile *profile, const struct module *module, const char *path,
			uint64_t place, const struct symbol_answer *answer)
{
	const struct code_segment *segment = layout_at_offset(module_layout(module), place);
	char build_id[BUILD_ID_TEXT_SIZE];
	/* Without its segment, a place is its own address. */
	struct profile_mapping mapping = { path, build_id, .limit = INT64_MAX,
					   .name_later = module_is_named_later(module) };
	struct profile_line lines[SYMBOLS_MAX_INLINED];
	char stand_in[NAME_MAX + UNNAMED_SIZE];

	layout_build_id(module_layout(module), build_id);
	if (segment) {
		mapping.start = segment->address;
		mapping.limit = segment->address + segment->size;
		mapping.offset = segment->offset;
	}
	for (size_t i = 0; i < answer->count; i++) {
		const struct symbol_line *line = &answer->lines[i];

		lines[i] = (struct profile_line){ line->name, line->system_name, line->file,
						  line->line, line->start_line };
	}
	if (answer_is_stand_in(answer)) {
		snprintf(stand_in, sizeof(stand_in), "%.*s%s", NAME_MAX, path_name(path),
			 lines->name);
		lines->name = stand_in;
	}
	return profile_add_location(profile, &(struct profile_location){ module->kind, &mapping,
									 answer->address, lines,
									 answer->count });
}

int tally_add_location(struct profile *profile, const struct module *module, uint64_t place,
		       const struct symbol_answer *answer)
{
	return add_location(profile, module, module->path, place, answer);
}

static int add_marker(struct profile *profile, const char *name)
{
	struct profile_line line = { name };

	return profile_add_location(
		profile,
		&(struct profile_location){ FRAME_MARKER, .lines = &line, .line_count = 1 });
}

static int pour_frame(const struct frame *frame, struct kernel_parts kernel,
		      struct profile *profile)
{
	bool is_recorded = frame->module->kind == FRAME_KERNEL && kernel.context;
	const char *part = is_recorded ? kernel.path_at(kernel.context, frame->place) : NULL;
	struct symbol_answer answer;

	if (frame_is_gap(frame))
		return add_marker(profile, GAP_MARKER);
	debug_files_explain(frame->module);
	if (!is_recorded || !kernel.answer(kernel.context, frame->place, &answer))
		module_name(frame->module, frame->place, &answer);
	return add_location(profile, frame->module, part ?: frame->module->path, frame->place,
			    &answer);
}

/* Returns how many there are. Of two with one key, the later wins. */
static size_t read_labels(struct owner owner, struct profile_label labels[static MAX_LABELS])
{
	struct reader reader = reader_of(owner.data, owner.size);
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(number_keys); i++) {
		labels[count] = (struct profile_label){ number_keys[i],
							.number = (int64_t)reader_u64(&reader) };
		count += labels[count].number >= 0;
	}
	while (reader_left(&reader) && count < MAX_LABELS) {
		const char *key = reader_string(&reader);
		size_t i = 0;

		while (i < count && !text_equal(labels[i].key, key))
			i++;
		labels[i] = (struct profile_label){ key, reader_string(&reader) };
		count += i == count;
	}
	return count;
}

/* A run of kernel frames that nothing is known about says no more than one. */
static size_t join_unknown_kernel_frames(const struct profile *profile, uint32_t *locations,
					 size_t depth)
{
	size_t kept = 0;

	for (size_t i = 0; i < depth; i++) {
		const struct stored_location *location = profile_location(profile, locations[i]);

		if (!kept || locations[i] != locations[kept - 1] ||
		    location->kind != FRAME_KERNEL || location->address)
			locations[kept++] = locations[i];
	}
	return kept;
}

/* The kernel stack of a switch begins with our own program, and the tracepoint that calls it. */
static size_t drop_tracing_frames(const struct profile *profile, uint32_t *locations, size_t depth)
{
	for (size_t i = 0; i < MIN(depth, MAX_TRACING_FRAMES + 1); i++) {
		const struct stored_location *location = profile_location(profile, locations[i]);

		if (location->kind == FRAME_KERNEL &&
		    text_equal(profile_line_name(profile, location->lines[0]), "__schedule")) {
			memmove(locations, locations + i + 1, (depth - i - 1) * sizeof(*locations));
			return depth - i - 1;
		}
	}
	return depth;
}

/* Adds two at most, and returns how many. */
static size_t label_wait(const struct profile *profile, const struct profile_sample *stack,
			 unsigned measure, struct profile_label *labels)
{
	static const char *const states[WAIT_STATES] = {
		[WAIT_BLOCKED] = "blocked",
		[WAIT_DISK] = "disk",
		[WAIT_RUNNABLE] = "runnable",
		[WAIT_THROTTLED] = "throttled",
	};

	labels[0] = (struct profile_label){ LABEL_STATE, states[(measure - 1) / 2] };
	labels[1] = (struct profile_label){ LABEL_IDLE, "true" };
	return 1 + ((measure - 1) % 2 && !waits_for_lock(profile, stack));
}

/* `locations` has room for one more than `depth`. */
static int pour_stack(struct owner owner, enum stop stop, unsigned measure, uint32_t *locations,
		      size_t depth, struct tally_count count, uint64_t period,
		      struct profile *profile)
{
	int64_t amount = (int64_t)(count.periods ?: count.samples * period);
	bool is_wait = measure != MEASURE_TICKS;
	int64_t values[] = { (int64_t)count.samples, is_wait ? 0 : amount, is_wait ? amount : 0 };
	struct profile_label labels[MAX_LABELS + 2];
	size_t label_count = read_labels(owner, labels);

	if (is_wait) {
		depth = drop_tracing_frames(profile, locations, depth);
		label_count += label_wait(profile, &(struct profile_sample){ locations, depth },
					  measure, labels + label_count);
	}
	if (stop_reason(stop)) {
		char name[64];

		snprintf(name, sizeof(name), "[incomplete: %s]", stop_reason(stop));

		int marker = add_marker(profile, name);

		if (marker < 0)
			return marker;
		locations[depth++] = marker;
	}
	return profile_add_sample(profile, locations, depth, labels, label_count, values);
}

/* `known` has each frame's location plus one, or 0. */
static int pour_frames(const struct tally *tally, struct kernel_parts kernel,
		       const uint32_t *frames, size_t depth, uint32_t *known, uint32_t *locations,
		       struct profile *profile)
{
	for (size_t i = 0; i < depth; i++) {
		int location = known[frames[i]]
				       ? (int)known[frames[i]] - 1
				       : pour_frame(frame_at(tally, frames[i]), kernel, profile);

		if (location < 0)
			return location;
		locations[i] = location;
		known[frames[i]] = location + 1;
	}
	return 0;
}

int tally_pour_part(const struct tally *tally, uint64_t period, struct kernel_parts kernel,
		    struct profile *profile, size_t *next, size_t *budget)
{
#define VARIOUS LABEL_PROCESS "\0[various]\0" LABEL_THREAD "\0[various]"
	static const struct __attribute__((packed)) {
		int64_t numbers[ARRAY_SIZE(number_keys)];
		char texts[sizeof(VARIOUS)];
	} various = { { 0, -1, -1, -1 }, VARIOUS };
	CLEANUP(freep)
	uint32_t *location_of = calloc(intern_count(&tally->frames) + 1, sizeof(uint32_t));
	uint32_t locations[MAX_STACK_DEPTH + 1];
	int r = location_of ? 0 : -ENOMEM;

	for (size_t i = *next; r >= 0 && i < tally->counts.count; *next = ++i) {
		const uint32_t *key = intern_data(&tally->stacks, i);
		size_t depth = depth_of(tally, i);

		if (!*budget)
			return -EAGAIN;
		*budget -= MIN(*budget, depth + 1);
		r = pour_frames(tally, kernel, key + KEY_FRAMES, depth, location_of, locations,
				profile);
		if (r < 0)
			return r;
		depth = join_unknown_kernel_frames(profile, locations, depth);
		r = pour_stack(owner_at(tally, key[KEY_OWNER]), key[KEY_STOP], key[KEY_MEASURE],
			       locations, depth, tally->counts.items[i], period, profile);
	}
	for (unsigned measure = 0; r >= 0 && measure < MEASURES; measure++)
		if (tally->overflow[measure].samples || tally->overflow[measure].periods)
			r = pour_stack((struct owner){ &various, sizeof(various) },
				       STOP_PROFILE_FULL, measure, locations, 0,
				       tally->overflow[measure], period, profile);
	return MIN(r, 0);
}

int tally_pour(const struct tally *tally, uint64_t period, struct kernel_parts kernel,
	       struct profile *profile)
{
	return tally_pour_part(tally, period, kernel, profile, &(size_t){ 0 },
			       &(size_t){ SIZE_MAX });
}
