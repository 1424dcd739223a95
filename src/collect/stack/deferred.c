/* Goes on with a walk that the kernel could not end, over the sample's copy of the stack. */
#include "collect/stack/finisher.h"
#include "collect/stack/pending.h"
#include "host/file/file.h"
#include "host/image/unwinding.h"
#include "host/process/survey.h"

/* Steps share a queue with the tables that every other deferred sample waits for. */
#define MAX_STEP_BYTES (16 * MIB)

struct foreign_step {
	struct finisher *finisher;
	size_t size;
	struct pending *pending; /* NULL once the sample has given up waiting */
};

static struct pending *pending_of(struct walker *walker)
{
	return CONTAINER_OF(walker, struct pending, walker);
}

static bool load(struct walker *walker, uint64_t address, uint64_t *ret)
{
	struct pending *pending = pending_of(walker);
	const struct stack_copy *copy = &pending->event->sample.stack;

	pending->left_copy = stack_copy_offset(copy, address) >= copy->size;
	return stack_copy_read(copy, address, ret);
}

/* A process that was gone at the first look may have a parent in the same container. */
static void look_again(const struct pending *pending, struct mapped_file *file,
		       struct locator locator)
{
	const struct lineage_record *lineage = pending->event->sample.lineage;

	if (file->looks == 1 && file->retry.error == -ENOENT && lineage && lineage->count > 1 &&
	    lineage->members[1].in_scope)
		locator.pid = lineage->members[1].pid;
	mapped_file_retry(file, &locator);
}

/* The module at an address, and the offset in it. Anonymous code has the JIT's. */
static enum stop locate(struct pending *pending, uint64_t address, struct frame *ret)
{
	const struct mapping *mapping = pending_mapping(pending, address);

	if (!mapping)
		return STOP_UNKNOWN_CODE;
	*ret = (struct frame){ pending->process->table->modules->jit,
			       mapping_place(mapping, address) };
	/* Code that runs has been written in full, so one more look settles whose it is. */
	if (mapping->covers_file)
		survey_start(pending->process, pending->event->tid);
	if (!mapping->file)
		return WALK_ON;

	struct locator locator = pending_locator(pending, mapping);

	look_again(pending, mapping->file, locator);
	if (mapping->file->looking) {
		pending->blocked_on = &mapping->file->waiters;
		return STOP_TABLE_PENDING;
	}
	ret->module = mapped_file_module(mapping->file);
	if (!ret->module)
		return STOP_NO_TABLE;
	module_touch(ret->module, pending->event->time, &locator);
	return WALK_ON;
}

static enum stop block_if_pending(struct pending *pending, struct module *module, enum stop stop)
{
	if (stop == STOP_TABLE_PENDING)
		pending->blocked_on = &module->waiters;
	return stop;
}

static enum stop code(struct walker *walker, uint64_t address, uint64_t *ret)
{
	struct frame at;
	enum stop stop = locate(pending_of(walker), address, &at);

	if (stop)
		return stop;
	if (at.module->kind == FRAME_JIT)
		return STOP_UNREADABLE;
	return block_if_pending(pending_of(walker), at.module,
				module_code(at.module, at.place, ret));
}

static enum stop find(struct walker *walker, uint64_t address, struct rule *ret)
{
	struct frame at;
	enum stop stop = locate(pending_of(walker), address, &at);

	if (stop)
		return stop;
	/* Some of its code may prove to be a VM's builtins. */
	if (at.module->interpreter.is_asking)
		return block_if_pending(pending_of(walker), at.module, STOP_TABLE_PENDING);
	if (at.module->kind == FRAME_JIT) {
		*ret = (struct rule){ .kind = RULE_JIT };
		return WALK_ON;
	}
	return block_if_pending(pending_of(walker), at.module,
				module_rule(at.module, at.place, ret));
}

static enum stop by_vm(struct walker *walker)
{
	return vm_walk(pending_of(walker));
}

int deferred_begin(struct pending *pending)
{
	static const struct walker_source source = { load, code, find, by_vm };
	struct walker *walker = &pending->walker;
	size_t words = (size_t)MAX_USER_FRAMES * (walker->sps ? 2 : 1);
	uint64_t *frames = malloc(words * sizeof(*frames));

	if (!frames)
		return -ENOMEM;
	walker->frames = memcpy(frames, walker->frames, walker->walk.depth * sizeof(*frames));
	if (walker->sps)
		walker->sps = memcpy(frames + MAX_USER_FRAMES, walker->sps,
				     walker->walk.depth * sizeof(*frames));
	walker->source = &source;
	pending->footprint += words * sizeof(*frames);
	pending->stop = WALK_ON;
	return 0;
}

void deferred_end(struct pending *pending)
{
	if (pending->step)
		pending->step->pending = NULL;
	if (pending->walker.source)
		free(pending->walker.frames);
}

static enum stop enter_caller(struct pending *pending, const struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct registers caller;

	if (reply->code < 0)
		return STOP_UNSUPPORTED;
	/* A root has a rule of its own, so an end that libunwind finds is a zero. */
	if (!reader_left(&body))
		return STOP_BAD_FRAME;
	reader_copy(&body, &caller, sizeof(caller));
	return body.failed ? STOP_UNSUPPORTED : walker_enter(&pending->walker, &caller);
}

static void on_step(void *context, struct message *reply)
{
	CLEANUP(freep) struct foreign_step *step = context;
	struct pending *pending = step->pending;

	step->finisher->step_bytes -= step->size;
	if (!pending)
		return;
	pending->step = NULL;
	pending->stop = enter_caller(pending, reply);
	pending->waiter.wake(&pending->waiter);
}

/* Has libunwind take the step that no row could express. */
static bool ask_step(struct pending *pending)
{
	const struct stack_copy *copy = &pending->event->sample.stack;
	const struct walk *walk = &pending->walker.walk;
	CLEANUP(freep) struct foreign_step *step = malloc(sizeof(*step));
	struct frame at;

	if (!step || pending->finisher->step_bytes > MAX_STEP_BYTES ||
	    locate(pending, pending_last_frame(pending), &at) != WALK_ON)
		return false;

	struct step_request request = { at.module->id, at.place, walk->after_call, walk->registers,
					*copy };
	struct file_question question = { at.module->registry->table_worker, REQUEST_STEP,
					  .try_without_file = true, .handler = on_step,
					  .context = step };

	request.stack.bytes = NULL; /* a worker has no business knowing our addresses */
	buffer_append(&question.body, &request, sizeof(request));
	buffer_append(&question.body, copy->bytes, copy->size);
	if (file_ask(&at.module->file, &question) < 0)
		return false;
	*step = (struct foreign_step){ pending->finisher, sizeof(request) + copy->size, pending };
	pending->finisher->step_bytes += step->size;
	pending->step = TAKE(step);
	return true;
}

bool deferred_walk(struct pending *pending)
{
	enum stop stop = walker_run(&pending->walker);

	if (stop == STOP_TABLE_PENDING) {
		list_append(pending->blocked_on, &pending->waiter.link);
		return true;
	}
	if (stop == STOP_UNSUPPORTED && ask_step(pending))
		return true;
	pending->stop = stop == STOP_UNREADABLE && pending->left_copy ? STOP_BEYOND_COPY : stop;
	return false;
}
