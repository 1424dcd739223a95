/*
 * Turns a VM's marks into its functions. They take the place of generated code, and go just inside
 * a frame that lies in a file. A mark that has no answer leaves a gap.
 */
#include "collect/stack/pending.h"
#include "host/process/vm.h"

void vm_names_seek(struct pending *pending)
{
	const struct sample_event *sample = &pending->event->sample;
	struct live_vm *vm = pending->process->vm;
	size_t first = pending->vm.sought;

	if (first >= sample->mark_count || !vm || vm->state != VM_ATTACHED)
		return;
	live_vm_want(vm, sample->marks + first, sample->mark_count - first);
	pending->vm.sought = sample->mark_count;
}

struct list *vm_names_awaited(struct pending *pending)
{
	const struct event *event = pending->event;

	if (!event->sample.mark_count || !pending->process)
		return NULL;
	process_find_vm(pending->process, pending->space, event->tid);

	struct live_vm *vm = pending->process->vm;

	if (!vm || vm->state != VM_ATTACHED)
		return vm ? live_vm_awaited(vm, event->tid, event->time) : NULL;
	if (!pending->vm.round)
		pending->vm.round = live_vm_want(vm, event->sample.marks, event->sample.mark_count);
	return !pending->vm.round || pending->vm.round > vm->rounds_done ? &vm->waiters : NULL;
}

struct expansion {
	struct frame gap;
	struct frame *frames;
	size_t depth;
	enum stop stop; /* STOP_ROOT, if it has nothing to add to the stack's own reason */
};

static void add_frame(struct expansion *expansion, struct frame frame)
{
	if (frame_is_gap(&frame) && expansion->depth &&
	    frame_is_gap(&expansion->frames[expansion->depth - 1]))
		return;
	if (expansion->depth == MAX_STACK_DEPTH)
		expansion->stop = STOP_TOO_DEEP;
	else
		expansion->frames[expansion->depth++] = frame;
}

static void add_gap(struct expansion *expansion)
{
	expansion->stop = expansion->stop == STOP_ROOT ? STOP_GAP : expansion->stop;
	add_frame(expansion, expansion->gap);
}

static void add_functions(struct expansion *expansion, const struct live_vm *vm,
			  const struct vm_mark *mark)
{
	struct glossary_entry entry;

	if (!vm || !live_vm_find(vm, mark, &entry)) {
		add_gap(expansion);
		return;
	}
	for (size_t i = 0; i < entry.count; i++)
		if (entry.places[i] == GLOSSARY_GAP)
			add_gap(expansion);
		else
			add_frame(expansion, (struct frame){ entry.module, entry.places[i] });
}

static void expand(struct expansion *expansion, const struct pending *pending,
		   const struct stack *native, const struct stack *whole)
{
	const struct sample_event *sample = &pending->event->sample;
	const struct vm_mark *next = sample->marks, *end = next + sample->mark_count;
	size_t index = 0; /* among the native frames */

	for (const struct frame *frame = whole->frames; frame < whole->frames + whole->depth;
	     frame++) {
		bool is_native = index < native->depth &&
				 frame->module == native->frames[index].module &&
				 frame->place == native->frames[index].place;
		const struct vm_mark *mark = NULL;

		for (; is_native && next < end && sample->kernel_depth + next->depth <= index;
		     next++)
			mark = sample->kernel_depth + next->depth == index ? next : NULL;
		index += is_native;
		if (mark)
			add_functions(expansion, pending->process->vm, mark);
		if (!mark || frame->module->kind != FRAME_JIT)
			add_frame(expansion, *frame);
	}
}

struct stack vm_expand(const struct pending *pending, const struct stack *native,
		       const struct stack *whole, struct frame *frames)
{
	struct stack stack = *whole;

	if (pending->vm.was_missed && stack.stop == STOP_ROOT)
		stack.stop = STOP_CHAIN_UNREAD;
	if (!pending->event->sample.mark_count || !pending->process)
		return stack;

	struct expansion expansion = { { pending->process->table->modules->jit, GAP_ADDRESS },
				       frames,
				       .stop = STOP_ROOT };

	expand(&expansion, pending, native, whole);
	stack.frames = frames;
	stack.depth = expansion.depth;
	stack.stop = stack.stop == STOP_ROOT ? expansion.stop : stack.stop;
	stack.native = native;
	return stack;
}
