#include "format/flame.h"

#include "base/text.h"

/* Inlined calls multiply a stack, so a tiny profile can ask for any amount of memory. */
#define MAX_PATH_BYTES (512 * MIB)

struct builder {
	struct flame *flame;
	const struct profile *profile;
	bool with_processes;
	const char **modules;
	struct intern identities;
	/* Location i has the frames from starts[i] up to starts[i + 1], outermost first. */
	ARRAY(uint32_t) location_frames;
	ARRAY(size_t) starts;
	ARRAY(uint32_t) path;
};

static void builder_release(struct builder *builder)
{
	free(builder->modules);
	intern_release(&builder->identities);
	free(builder->location_frames.items);
	free(builder->starts.items);
	free(builder->path.items);
}

/* Returns the frame's number. A function is one frame, whether or not it was inlined. */
static int add_frame(struct builder *builder, struct flame_frame frame)
{
	uintptr_t identity[] = { (uintptr_t)frame.name,
				 frame.kind == FLAME_INLINED ? FLAME_NATIVE : frame.kind };
	int number = intern_add(&builder->identities, identity, sizeof(identity));

	if (number < 0)
		return number;
	if ((size_t)number == builder->flame->frames.count)
		return array_push(&builder->flame->frames, frame) ?: number;

	struct flame_frame *known = &builder->flame->frames.items[number];

	known->module = module_or_several(known->module, frame.module);
	if (frame.kind == FLAME_NATIVE)
		known->kind = FLAME_NATIVE;
	return number;
}

static enum flame_kind managed_kind(const char *module)
{
	if (text_equal(module, PYTHON_PATH))
		return FLAME_PYTHON;
	if (text_equal(module, JVM_PATH))
		return FLAME_JAVA;
	if (text_equal(module, V8_PATH))
		return FLAME_JAVASCRIPT;
	return text_equal(module, PHP_PATH) ? FLAME_PHP : FLAME_RUBY;
}

static enum flame_kind kind_of(const struct profile *profile,
			       const struct stored_location *location, size_t line)
{
	switch (location->kind) {
	case FRAME_MANAGED:
		return managed_kind(profile_module(profile, location->mapping));
	case FRAME_KERNEL:
		return FLAME_KERNEL;
	case FRAME_JIT:
		return FLAME_JIT;
	case FRAME_MARKER:
		return FLAME_MARKER;
	default:
		if (location->nameless)
			return FLAME_NAMELESS;
		return line + 1 < location->line_count ? FLAME_INLINED : FLAME_NATIVE;
	}
}

static int index_locations(struct builder *builder)
{
	const struct profile *profile = builder->profile;

	for (size_t i = 0; i < intern_count(&profile->locations); i++) {
		const struct stored_location *location = profile_location(profile, i);

		if (array_push(&builder->starts, builder->location_frames.count) < 0)
			return -ENOMEM;
		for (size_t j = location->line_count; j--;) {
			int frame = add_frame(
				builder, (struct flame_frame){
						 profile_line_name(profile, location->lines[j]),
						 builder->modules[location->mapping],
						 kind_of(profile, location, j) });

			if (frame < 0 || array_push(&builder->location_frames, frame) < 0)
				return -ENOMEM;
		}
	}
	return array_push(&builder->starts, builder->location_frames.count);
}

static size_t count_frames(const struct builder *builder, const struct profile_sample *sample)
{
	const size_t *starts = builder->starts.items;
	size_t count = 0;

	for (size_t i = 0; i < sample->depth; i++)
		count += starts[sample->locations[i] + 1] - starts[sample->locations[i]];
	return count;
}

/* Returns the number of the sample's path in flame->paths. */
static int add_path(struct builder *builder, const struct profile_sample *sample)
{
	const char *process = profile_label_text(builder->profile, sample, LABEL_PROCESS);
	size_t count = count_frames(builder, sample) + 1;

	/* It is there twice: as it is put together, and among the others. */
	if (builder->flame->paths.bytes.size + 2 * count * sizeof(uint32_t) > MAX_PATH_BYTES)
		return -E2BIG;
	builder->path.count = 0;
	if (array_reserve(&builder->path, count) < 0)
		return -ENOMEM;
	if (process && builder->with_processes) {
		int frame = add_frame(builder, (struct flame_frame){ process, "", FLAME_PROCESS });

		if (frame < 0 || array_push(&builder->path, frame) < 0)
			return -ENOMEM;
	}
	for (size_t i = sample->depth; i--;) {
		const size_t *start = &builder->starts.items[sample->locations[i]];

		for (size_t j = start[0]; j < start[1]; j++)
			builder->path.items[builder->path.count++] =
				builder->location_frames.items[j];
	}
	return intern_add(&builder->flame->paths, builder->path.items,
			  builder->path.count * sizeof(uint32_t));
}

static struct flame_stack stack_of_path(const struct flame *flame, uint32_t path)
{
	return (struct flame_stack){ intern_data(&flame->paths, path),
				     intern_size(&flame->paths, path) / sizeof(uint32_t) };
}

static uint32_t shared_depth(struct flame_stack a, struct flame_stack b)
{
	uint32_t depth = 0;

	while (depth < a.depth && depth < b.depth && a.frames[depth] == b.frames[depth])
		depth++;
	return depth;
}

static int compare_paths(const void *left, const void *right, void *context)
{
	const struct flame *flame = context;
	struct flame_stack a = stack_of_path(flame, *(const uint32_t *)left);
	struct flame_stack b = stack_of_path(flame, *(const uint32_t *)right);
	uint32_t depth = shared_depth(a, b);

	if (depth == a.depth || depth == b.depth)
		return COMPARE(b.depth, a.depth); /* a frame's own time lies after its callees' */
	return strcmp(flame->frames.items[a.frames[depth]].name,
		      flame->frames.items[b.frames[depth]].name)
		       ?: COMPARE(a.frames[depth], b.frames[depth]);
}

/* Makes the stacks from the paths, and points the samples at those. */
static int sort_paths(struct flame *flame, size_t sample_count)
{
	size_t count = intern_count(&flame->paths);
	CLEANUP(freep) uint32_t *order = calloc(count + 1, sizeof(*order));
	CLEANUP(freep) uint32_t *places = calloc(count + 1, sizeof(*places));

	if (!order || !places || array_reserve(&flame->stacks, count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_paths, flame);
	for (size_t i = 0; i < count; i++) {
		struct flame_stack stack = stack_of_path(flame, order[i]);

		stack.shared = i ? shared_depth(flame->stacks.items[i - 1], stack) : 0;
		flame->stacks.items[flame->stacks.count++] = stack;
		places[order[i]] = i;
	}
	for (size_t i = 0; i < sample_count; i++)
		flame->sample_stacks[i] = places[flame->sample_stacks[i]];
	return 0;
}

/* Two builds of one program may have different names, and their stacks should still line up. */
static bool compares_two_processes(const struct view *view)
{
	const char *processes[2] = { NULL, NULL };

	for (size_t i = 0; view->comparison && i < profile_sample_count(view->profile); i++) {
		struct profile_sample sample = profile_sample(view->profile, i);
		const char *process = profile_label_text(view->profile, &sample, LABEL_PROCESS);

		if (processes[sample.stored.slice] && processes[sample.stored.slice] != process)
			return false;
		processes[sample.stored.slice] = process;
	}
	return processes[BEFORE] && processes[AFTER] && processes[BEFORE] != processes[AFTER];
}

int flame_build(struct flame *flame, const struct view *view)
{
	size_t count = profile_sample_count(view->profile);
	CLEANUP(builder_release)
	struct builder builder = {
		.flame = flame,
		.profile = view->profile,
		.with_processes = !compares_two_processes(view),
		.modules = profile_modules(view->profile),
	};

	flame->sample_stacks = calloc(count + 1, sizeof(*flame->sample_stacks));
	if (!flame->sample_stacks || !builder.modules || index_locations(&builder) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct profile_sample sample = profile_sample(view->profile, i);
		int path = add_path(&builder, &sample);

		if (path < 0)
			return path;
		flame->sample_stacks[i] = path;
	}
	return sort_paths(flame, count);
}

void flame_release(struct flame *flame)
{
	free(flame->frames.items);
	free(flame->stacks.items);
	free(flame->sample_stacks);
	intern_release(&flame->paths);
	*flame = (struct flame){ 0 };
}
