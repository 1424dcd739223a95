/*
 * A VM's step needs more of the process's memory than its stack. So where a deferred walk enters
 * generated code, the reader gets the copy of the stack, and takes every step until it leaves.
 */
#include "collect/stack/pending.h"
#include "host/process/interpreter.h"
#include "host/process/vm.h"
#include "runtime/vm/stepping.h"

struct vm_errand {
	struct live_vm *vm;
	struct pending *pending; /* NULL once the sample has given up waiting */
	struct list waiters;
};

static int add_marks(struct pending *pending, struct reader *body, const struct walk *walk)
{
	struct sample_event *sample = &pending->event->sample;
	__typeof__(pending->vm.marks) *marks = &pending->vm.marks;
	bool is_first = !marks->items;
	size_t lowest = pending->walker.walk.depth - 1;

	if (array_reserve(marks, sample->mark_count + walk->marks + 1) < 0 || !marks->items)
		return -ENOMEM;
	for (size_t i = 0; is_first && i < sample->mark_count; i++)
		marks->items[marks->count++] = sample->marks[i];
	for (size_t i = 0; i < walk->marks; i++) {
		struct vm_mark *mark = &marks->items[marks->count];

		reader_copy(body, mark, sizeof(*mark));
		if (body->failed || mark->depth < lowest || mark->depth >= walk->depth)
			break;
		lowest = mark->depth + 1;
		marks->count++;
	}
	sample->marks = marks->items;
	sample->mark_count = marks->count;
	return 0;
}

static bool is_verdict(uint64_t stop)
{
	return stop == STOP_ROOT || stop == STOP_UNKNOWN_CODE || stop == STOP_BEYOND_COPY ||
	       (stop >= STOP_NO_INFO && stop <= STOP_TOO_DEEP);
}

/* Returns why the walk could go no further than its new last frame. */
static enum stop take_steps(struct pending *pending, const struct buffer *reply)
{
	struct reader body = reader_of(reply->data, reply->size);
	struct walker *walker = &pending->walker;
	struct walk *walk = &walker->walk;
	struct steps_reply result;
	size_t first = walk->depth - 1;

	reader_copy(&body, &result, sizeof(result));

	struct reader frames = reader_slice(&body, (result.walk.depth - first) * 16);

	if (body.failed || !is_verdict(result.stop) || result.walk.depth < walk->depth ||
	    result.walk.depth > MAX_USER_FRAMES || result.walk.marks > MAX_MARKS ||
	    add_marks(pending, &body, &result.walk) < 0) {
		pending->vm.was_missed = true;
		return STOP_NO_INFO;
	}
	for (size_t i = first; i < result.walk.depth; i++) {
		walker->frames[i] = reader_u64(&frames);

		uint64_t sp = reader_u64(&frames);

		if (walker->sps)
			walker->sps[i] = sp;
	}
	walk->registers = result.walk.registers;
	walk->depth = result.walk.depth;
	walk->doubt = MIN(result.walk.doubt, walk->depth);
	walk->guessed = result.walk.guessed;
	walk->after_call = result.walk.after_call != 0;
	walk->marks = pending->vm.marks.count;
	walk->marked_depth = walk->marks ? pending->vm.marks.items[walk->marks - 1].depth + 1 : 0;
	return result.stop;
}

static void on_steps(void *context, struct message *reply)
{
	CLEANUP(freep) struct vm_errand *errand = context;
	struct pending *pending = errand->pending;

	live_vm_unref(errand->vm);
	if (!pending)
		return;
	pending->vm.errand = NULL;
	pending->vm.verdict = take_steps(pending, &reply->body);
	pending->vm.verdict_depth = pending->walker.walk.depth;
	waiters_wake(&errand->waiters);
}

static void append_range(struct buffer *out, uint64_t start, uint64_t end, bool is_generated)
{
	if (start < end)
		buffer_append(out, &(struct vm_range){ start, end, is_generated },
			      sizeof(struct vm_range));
}

static struct buffer ranges_of(const struct pending *pending)
{
	struct buffer ranges = { 0 };

	for (size_t i = 0; i < pending->space->mappings.count; i++) {
		const struct mapping *mapping = &pending->space->mappings.items[i];
		struct code_range builtins = process_builtins_in(pending->process, mapping);
		const struct module *module = mapping->file ? mapping->file->module : NULL;
		bool is_generated = !mapping->file || (module && module->kind == FRAME_JIT);

		append_range(&ranges, mapping->start, builtins.start, false);
		append_range(&ranges, builtins.start, builtins.start + builtins.size, true);
		append_range(&ranges, builtins.start + builtins.size, mapping->end, is_generated);
	}
	return ranges;
}

static bool ask_steps(struct pending *pending)
{
	const struct walker *walker = &pending->walker;
	const struct stack_copy *copy = &pending->event->sample.stack;
	struct live_vm *vm = pending->process->vm;
	CLEANUP(freep) struct vm_errand *errand = malloc(sizeof(*errand));
	CLEANUP(buffer_release) struct buffer ranges = ranges_of(pending);

	if (!errand || ranges.failed)
		return false;

	struct steps_request request = {
		walker->walk,
		process_vm(pending->process, pending->space),
		*copy,
		walker->walk.depth > 1 ? walker->frames[walker->walk.depth - 2] : 0,
		ranges.size / sizeof(struct vm_range),
	};
	struct buffer body = live_vm_request(vm);

	request.stack.bytes = NULL; /* a worker has no business knowing our addresses */
	buffer_append(&body, &request, sizeof(request));
	buffer_append(&body, ranges.data, ranges.size);
	buffer_append(&body, copy->bytes, copy->size);
	*errand = (struct vm_errand){ vm, pending };
	list_init(&errand->waiters);
	if (live_vm_ask(vm, REQUEST_VM_STEPS, &body, on_steps, errand) < 0)
		return false;
	pending->vm.errand = TAKE(errand);
	return true;
}

static enum stop wait_in(struct pending *pending, struct list *waiters)
{
	pending->blocked_on = waiters;
	return STOP_TABLE_PENDING;
}

enum stop vm_walk(struct pending *pending)
{
	struct process *process = pending->process;
	const struct event *event = pending->event;

	if (pending->vm.verdict_depth == pending->walker.walk.depth)
		return pending->vm.verdict;

	struct list *waiters =
		process->vm ? NULL : process_find_interpreter(process, pending->space, event->tid);

	process_find_vm(process, pending->space, event->tid);
	if (process->vm)
		waiters = live_vm_awaited(process->vm, event->tid, event->time);
	if (waiters)
		return wait_in(pending, waiters);
	if (!process->vm || process->vm->state == VM_REFUSED)
		return STOP_NO_INFO;
	pending->walker.has_vm = true;
	if (process->vm->state == VM_ATTACHED && ask_steps(pending))
		return wait_in(pending, &pending->vm.errand->waiters);
	pending->vm.was_missed = true;
	return STOP_NO_INFO;
}

void vm_walk_end(struct pending *pending)
{
	if (pending->vm.errand)
		pending->vm.errand->pending = NULL;
	free(pending->vm.marks.items);
}
