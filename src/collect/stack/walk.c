#include "collect/stack/walk.h"

static struct walker *walker_of(struct walk *walk)
{
	return CONTAINER_OF(walk, struct walker, walk);
}

/* The kernel's __u64 and uint64_t are distinct types, hence the copies. */
static bool walk_load(struct walk *walk, __u64 address, __u64 *ret)
{
	uint64_t value = 0;
	bool loaded = walker_of(walk)->source->load(walker_of(walk), address, &value);

	*ret = value;
	return loaded;
}

static enum stop walk_code(struct walk *walk, __u64 address, __u64 *ret)
{
	uint64_t code = 0;
	enum stop stop = walker_of(walk)->source->code(walker_of(walk), address, &code);

	*ret = code;
	return stop;
}

static enum stop walk_find(struct walk *walk, __u64 address, const struct rule **ret)
{
	struct walker *walker = walker_of(walk);

	*ret = &walker->rule;
	return walker->source->find(walker, address, &walker->rule);
}

static enum stop walk_in_code(struct walk *walk, __u64 address)
{
	const struct rule *rule;
	enum stop stop = walk_find(walk, address, &rule);

	return stop == STOP_UNKNOWN_CODE || stop == STOP_TABLE_PENDING ? stop : WALK_ON;
}

static __u64 walk_stack_root(struct walk *walk)
{
	return walker_of(walk)->stack_root;
}

static __u64 walk_frame_before(struct walk *walk)
{
	return walk->depth < 2 ? 0 : walker_of(walk)->frames[walk->depth - 2];
}

static const struct generated_frame *walk_generated_frame(struct walk *walk)
{
	return &walker_of(walk)->generated;
}

static bool walk_has_vm(struct walk *walk)
{
	return walker_of(walk)->has_vm;
}

static enum stop walk_by_vm(struct walk *walk)
{
	struct walker *walker = walker_of(walk);

	return walker->source->by_vm ? walker->source->by_vm(walker) : STOP_NO_INFO;
}

/* Too few walks are ended here for a memory of frames to pay. */
static void walk_remember(UNUSED struct walk *walk, UNUSED __u64 size)
{
}

static __u64 walk_recall(UNUSED struct walk *walk)
{
	return 0;
}

static void walk_emit(struct walk *walk, __u64 address)
{
	walker_of(walk)->frames[walk->depth] = address;
	if (walker_of(walk)->sps)
		walker_of(walk)->sps[walk->depth] = walk->registers.value[R_SP];
}

#include "bpf/walk.h"

enum stop walker_enter(struct walker *walker, const struct registers *caller)
{
	if (walker->walk.depth >= MAX_USER_FRAMES)
		return STOP_TOO_DEEP;
	if (caller->value[R_SP] < walker->walk.registers.value[R_SP])
		return STOP_BAD_FRAME;
	walker->walk.registers = *caller;
	walk_push(&walker->walk, true);
	return WALK_ON;
}

static enum stop step(struct walk *walk)
{
	if (walk_is_narrow(walk))
		return walk_narrow_step(walk, walk_address(walk));

	enum stop stop = walk_step(walk);

	return stop ? walk_rescue(walk, stop) : WALK_ON;
}

enum stop walker_run(struct walker *walker)
{
	enum stop stop;

	do
		stop = step(&walker->walk);
	while (stop == WALK_ON);
	return stop;
}
