/*
 * Puts an interpreter's frames among the native ones. Each call of the evaluator runs a group of
 * them, which goes just inside that call's frame: the one whose part of the stack holds the group's
 * anchor or, where there are no anchors, the next in turn.
 */
#include "collect/stack/pending.h"
#include "host/image/descriptions.h"
#include "host/process/interpreter.h"
#include "runtime/recognise.h"

#define PROLOGUE_SIZE 256 /* of the evaluator, up to where it has published its first frame */

struct weave {
	const struct pending *pending;
	struct descriptions *descriptions;
	const struct module *interpreter;
	const struct interpreter_kind *kind;

	const struct frame *native; /* the user's part */
	size_t native_depth;
	const struct chain_link *link; /* the next */
	const struct chain_link *end;
	size_t idle_calls;   /* of the evaluator, at the leaf, that run no frame */
	size_t hidden_calls; /* that are among the frames of a gap */

	struct frame *frames;
	size_t depth;
	bool lacks_names;
};

/* An evaluator that keeps a frame pointer has no one size. */
static bool has_generated_size(const struct weave *weave, size_t index)
{
	const uint64_t *sps = weave->pending->walker.sps;
	uint64_t size = process_generated_frame(weave->pending->process).size;

	return sps && index + 1 < weave->native_depth && !frame_is_gap(&weave->native[index]) &&
	       weave->native[index + 1].module == weave->interpreter &&
	       (!size || sps[index + 1] - sps[index] == size);
}

static bool is_evaluator(const struct weave *weave, size_t index)
{
	const struct code_range *parts = weave->interpreter->interpreter.facts.evaluator;
	const struct frame *frame = &weave->native[index];

	if (index >= weave->native_depth)
		return false;
	if (frame->module->kind == FRAME_JIT)
		return weave->kind->generated == GENERATED_IN_EVALUATOR &&
		       has_generated_size(weave, index);
	return frame->module == weave->interpreter && (code_range_holds(parts[0], frame->place) ||
						       code_range_holds(parts[1], frame->place));
}

static bool is_delegate(const struct weave *weave, size_t index)
{
	const struct frame *frame = &weave->native[index];

	return weave->kind->delegates && is_evaluator(weave, index + 1) && !frame_is_gap(frame) &&
	       !is_evaluator(weave, index) &&
	       (frame->module == weave->interpreter || frame->module->kind == FRAME_JIT);
}

/* True of one frame for each call of the evaluator. */
static bool runs_frames(const struct weave *weave, size_t index)
{
	return is_delegate(weave, index) ||
	       (is_evaluator(weave, index) && !(index && is_delegate(weave, index - 1)));
}

static size_t count_calls(const struct weave *weave)
{
	size_t calls = 0;

	for (size_t i = 0; i < weave->native_depth; i++)
		calls += is_evaluator(weave, i);
	return calls;
}

/* The last link of the next group. */
static const struct chain_link *group_end(const struct weave *weave)
{
	const struct chain_link *link = weave->link;

	while (!link->anchor && link + 1 < weave->end)
		link++;
	return link;
}

static void add_gap(struct weave *weave)
{
	if (!weave->depth || !frame_is_gap(&weave->frames[weave->depth - 1]))
		weave->frames[weave->depth++] =
			(struct frame){ weave->interpreter->registry->jit, GAP_ADDRESS };
}

static void add_group(struct weave *weave)
{
	const struct event *event = weave->pending->event;

	for (const struct chain_link *last = group_end(weave); weave->link <= last; weave->link++) {
		struct frame *frame = &weave->frames[weave->depth];

		frame->module = descriptions_find(weave->descriptions, event->sample.key.tgid,
						  weave->link, &frame->place);
		weave->lacks_names |= !frame->module;
		if (frame->module)
			weave->depth++;
		else
			add_gap(weave);
	}
}

static bool holds_anchor(const struct weave *weave, size_t index, uint32_t anchor)
{
	const uint64_t *sps = weave->pending->walker.sps;

	if (index + 1 >= weave->native_depth || frame_is_gap(&weave->native[index + 1]))
		return false;

	/* A gap stands for all of the stack between its neighbours. */
	uint64_t start = sps[index - frame_is_gap(&weave->native[index])];
	uint64_t size = sps[index + 1] - start;

	return size <= UINT32_MAX && (uint32_t)(anchor - start) < size;
}

/* Adds the groups that a native frame runs. */
static void add_groups_of(struct weave *weave, size_t index)
{
	bool is_gap = frame_is_gap(&weave->native[index]), runs = runs_frames(weave, index);

	if (runs && weave->idle_calls) {
		weave->idle_calls--;
		return;
	}
	while (weave->link < weave->end) {
		uint32_t anchor = group_end(weave)->anchor;

		if (anchor > ANCHOR_COUNTED) {
			if (!holds_anchor(weave, index, anchor))
				return;
		} else if (is_gap && weave->hidden_calls) {
			weave->hidden_calls--;
		} else if (!runs) {
			return;
		}
		runs = false;
		add_group(weave);
	}
}

/*
 * Leaves out a built-in function that no script has called. Returns false if that was all, though a
 * script is running: the frame was published before its link to its caller.
 */
static bool drop_uncalled(struct weave *weave)
{
	while (weave->end > weave->link && !weave->end[-1].anchor)
		weave->end--;
	return weave->link < weave->end || !count_calls(weave);
}

/*
 * A call of the evaluator and its first frame do not begin at the same instruction, nor end so.
 * Where both stacks are whole, the counts show which of the two is there alone.
 */
static void match_counts(struct weave *weave, enum stop stop)
{
	size_t calls = count_calls(weave), groups = 0;

	for (const struct chain_link *link = weave->link; link < weave->end; link++)
		groups += link->anchor == ANCHOR_COUNTED;
	if (!groups)
		return;
	if (stop == STOP_ROOT && calls == groups + 1)
		weave->idle_calls = 1;
	else if (stop == STOP_ROOT && groups == calls + 1 && weave->kind->pushes_early &&
		 group_end(weave) == weave->link)
		weave->link++;
	else if (stop == STOP_GAP && groups > calls)
		weave->hidden_calls = groups - calls;
}

/* Returns STOP_ROOT if it has nothing to add to the native stack's reason. */
static enum stop weave_chain(struct weave *weave, enum stop native_stop, bool is_whole)
{
	if (is_whole && !drop_uncalled(weave))
		return STOP_CHAIN_TORN;
	if (is_whole)
		match_counts(weave, native_stop);
	for (size_t i = 0; i < weave->native_depth; i++) {
		add_groups_of(weave, i);
		if (!is_whole && weave->link == weave->end)
			return STOP_TOO_DEEP;
		weave->frames[weave->depth++] = weave->native[i];
	}
	if (weave->link < weave->end && (native_stop == STOP_ROOT || native_stop == STOP_GAP))
		return STOP_CHAIN_TORN;
	if (weave->link < weave->end)
		add_gap(weave);
	while (weave->link < weave->end)
		add_group(weave);
	return weave->lacks_names ? STOP_GAP : STOP_ROOT;
}

static struct stack marked(const struct stack *native, enum stop stop)
{
	struct stack stack = *native;

	stack.stop = native->stop == STOP_ROOT ? stop : native->stop;
	stack.native = native;
	return stack;
}

static bool is_in_prologue(const struct weave *weave)
{
	return is_evaluator(weave, 0) &&
	       weave->native[0].place - weave->interpreter->interpreter.facts.evaluator[0].start <
		       PROLOGUE_SIZE;
}

/* Why a sample has no links to add; STOP_ROOT if it needs none; or WALK_ON if it has some. */
static enum stop judge_chain(const struct weave *weave, const struct chain_head *head)
{
	struct interpreter own = process_interpreter(weave->pending->process);

	if (!head || memcmp(&head->interpreter, &own, sizeof(own)) != 0 ||
	    (head->basis == BASIS_GUESS && head->stop == CHAIN_ABSENT))
		return count_calls(weave) ? STOP_CHAIN_UNREAD : STOP_ROOT;
	if (is_in_prologue(weave) ? head->top_is_freed : head->lacks_top)
		return STOP_CHAIN_TORN;
	if (weave->link < weave->end)
		return WALK_ON;
	if (head->stop != CHAIN_WHOLE && head->stop != CHAIN_ABSENT)
		return STOP_CHAIN_TORN;
	/* One call may be about to run its first frame, or be done with its last. */
	return count_calls(weave) > (head->stop == CHAIN_WHOLE) ? STOP_CHAIN_TORN : STOP_ROOT;
}

struct stack interleave(const struct pending *pending, const struct stack *native,
			struct frame *frames)
{
	const struct sample_event *sample = &pending->event->sample;
	const struct module *interpreter = pending->process ? pending->process->interpreter : NULL;

	if (!interpreter)
		return *native;

	struct weave weave = {
		pending,
		pending->process->table->descriptions,
		interpreter,
		interpreter_kind(interpreter->interpreter.facts.language),
		.native = native->frames + sample->kernel_depth,
		.native_depth = native->depth - sample->kernel_depth,
		.link = sample->links,
		.end = sample->link_count ? sample->links + sample->link_count : sample->links,
		.frames = memcpy(frames, native->frames, sample->kernel_depth * sizeof(*frames)),
		.depth = sample->kernel_depth,
	};
	enum stop stop = judge_chain(&weave, sample->chain);

	if (stop != WALK_ON)
		return marked(native, stop);
	stop = weave_chain(&weave, native->stop, sample->chain->stop == CHAIN_WHOLE);

	struct stack stack = marked(native, stop);

	if (stop != STOP_CHAIN_TORN) {
		stack.frames = frames;
		stack.depth = weave.depth;
	}
	return stack;
}

static bool is_unsure(const struct sample_event *sample)
{
	return sample->chain && sample->chain->basis != BASIS_PROCESS;
}

void interpreter_seek(struct pending *pending)
{
	const struct sample_event *sample = &pending->event->sample;
	const struct process_observer *observer = &pending->process->table->observer;

	if (sample->deferred || is_unsure(sample) ||
	    (sample->chain && !pending->process->interpreter))
		process_find_interpreter(pending->process, pending->space, pending->event->tid);
	if (sample->deferred)
		pending->walker.generated = process_generated_frame(pending->process);
	if (is_unsure(sample) && pending->process->interpreter && observer->recognised)
		observer->recognised(observer->context, pending->process, sample->chain);
}

/* A file that is slow to read holds up only the samples that it could matter to. */
struct list *interpreter_awaited(struct pending *pending)
{
	const struct sample_event *sample = &pending->event->sample;

	if (!pending->process || pending->process->interpreter ||
	    !(sample->deferred || is_unsure(sample)))
		return NULL;
	if (sample->link_count)
		return process_find_interpreter(pending->process, pending->space,
						pending->event->tid);
	for (size_t i = 0; i < pending->walker.walk.depth; i++) {
		const struct mapping *mapping = pending_mapping(pending, pending->walker.frames[i]);
		struct module *module = mapping && mapping->file ? mapping->file->module : NULL;

		if (module && module->interpreter.is_asking)
			return &module->waiters;
	}
	return NULL;
}
