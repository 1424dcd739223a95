/*
 * Stacks are finished out of order, so they wait here until those before them are done. Names and
 * mappings are not copied from the kernel's records, which cover the whole host, lack build IDs
 * and say nothing of older processes. Instead the capture keeps track of what its reader will
 * believe, and puts that right just before a sample that needs it.
 */
#include "collect/perfdata/capture.h"

#include "base/clock.h"
#include "base/log.h"
#include "collect/perfdata/bpf_teller.h"
#include "collect/perfdata/threads.h"
#include "collect/perfdata/writer.h"

#define MAX_HELD_BYTES (32 * MIB)
#define MAX_ROUND_BYTES MIB
#define MAX_KNOWN 32768

/* The mappings of a process that the reader has been told of. */
struct known {
	uint32_t pid;
	struct space *space;
	struct space *searched; /* the last of its real spaces to be searched for a jitdump */
	struct list link;
};

/* The tail of a held sample. */
struct held {
	struct space *space;
	uint64_t frames[];
};

struct capture {
	const char *name;
	struct pipeline *pipeline;
	struct perf_writer writer;
	bool has_failed;
	struct event_order order;
	uint64_t time; /* of the last event written */

	struct bpf_teller bpf;
	struct thread_names names;
	struct hashmap by_pid;
	struct list by_use; /* least recent first */
};

static void known_free(struct capture *capture, struct known *known)
{
	hashmap_remove(&capture->by_pid, known);
	list_remove(&known->link);
	space_unref(known->space);
	space_unref(known->searched);
	free(known);
}

/* NULL if memory ran out. */
static struct known *get_known(struct capture *capture, uint32_t pid)
{
	struct known *known = hashmap_get(&capture->by_pid, &pid);

	if (!known) {
		if (capture->by_pid.count >= MAX_KNOWN)
			known_free(capture, list_first(&capture->by_use, struct known, link));
		known = calloc(1, sizeof(*known));
		if (!known)
			return NULL;
		known->pid = pid;
		if (hashmap_put(&capture->by_pid, known) < 0) {
			free(known);
			return NULL;
		}
	}
	list_append(&capture->by_use, &known->link);
	return known;
}

static void tell_name(struct capture *capture, uint32_t pid, uint32_t tid, const char *name)
{
	const char *believed = thread_names_get(&capture->names, tid);
	struct event event = { EVENT_RENAME, pid, tid, capture->time };

	if (believed && memcmp(believed, name, COMM_SIZE) == 0)
		return;
	memcpy(event.name, name, COMM_SIZE);
	thread_names_apply(&capture->names, &event);
	perf_writer_add(&capture->writer, &event);
}

static bool is_jitdump(const struct mapping *mapping)
{
	return mapping->file && path_is_jitdump(mapping->file->path);
}

static void tell_mapping(struct capture *capture, struct known *known,
			 const struct mapping *mapping)
{
	const struct mapping *believed = space_find(known->space, mapping->start);
	const struct module *module = mapping->file ? mapping->file->module : NULL;

	if (believed && believed->file == mapping->file && believed->end >= mapping->end &&
	    mappings_agree(believed, mapping))
		return;

	struct event event = { EVENT_MMAP, known->pid, known->pid, capture->time,
			       .mmap = { mapping->start, mapping->end, mapping->start,
					 .path = "//anon" } };

	if (module && (module->kind == FRAME_NATIVE || is_jitdump(mapping))) {
		event.mmap.offset = mapping->offset;
		event.mmap.file = mapping->file->id;
		event.mmap.path = mapping->file->path;
		/* An ELF file within another is found by its offset, and the ID is not the other's.
		 */
		if (!module->file.identity.base)
			event.mmap.build_id = recorded_id_of(module_layout(module)->build_id,
							     module_layout(module)->build_id_size);
	}
	perf_writer_add(&capture->writer, &event);
	space_insert(&known->space, *mapping, 0);
}

/* No stack passes through a jitdump, but its mapping tells a reader where it is. */
static void tell_jitdumps(struct capture *capture, struct known *known, struct space *space)
{
	if (!space || space == known->searched)
		return;
	space_unref(known->searched);
	known->searched = space_ref(space);
	for (size_t i = 0; i < space->mappings.count; i++)
		if (is_jitdump(&space->mappings.items[i]))
			tell_mapping(capture, known, &space->mappings.items[i]);
}

static void write_sample(struct capture *capture, struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const struct held *held = (const void *)event->tail;
	struct known *known = get_known(capture, event->pid);

	if (!known) {
		capture->writer.error = -ENOMEM;
		return;
	}
	tell_name(capture, event->pid, event->pid, sample->process);
	tell_name(capture, event->pid, event->tid, sample->thread);
	tell_jitdumps(capture, known, held->space);
	bpf_teller_tell(&capture->bpf, &capture->writer, event);
	for (size_t i = 0; i < sample->walk.depth; i++)
		if (sample->user_frames[i] != GAP_ADDRESS)
			tell_mapping(capture, known,
				     space_find(held->space, sample->user_frames[i]));
	perf_writer_add(&capture->writer, event);
}

static void write_sideband(struct capture *capture, struct event *event)
{
	struct known *known = hashmap_get(&capture->by_pid, &event->pid);

	if (known && event->pid == event->tid)
		known_free(capture, known);
	thread_names_apply(&capture->names, event);
	perf_writer_add(&capture->writer, event);
}

static void held_free(struct event *event)
{
	if (event->type == EVENT_SAMPLE)
		space_unref(((struct held *)event->tail)->space);
	event_free(event);
}

/* Returns false if no event is from before `time`. */
static bool write_earliest(struct capture *capture, uint64_t time)
{
	struct event *event = event_order_pop(&capture->order, time);

	if (!event)
		return false;
	/* If there was no room to wait for a sample, it takes the time of its place. */
	event->time = capture->time = MAX(capture->time, event->time);
	if (event->type == EVENT_SAMPLE)
		write_sample(capture, event);
	else if (event->type != EVENT_BPF_CODE)
		write_sideband(capture, event);
	bpf_teller_hear(&capture->bpf, event);
	held_free(event);
	if (capture->writer.unwritten.size > MAX_ROUND_BYTES)
		perf_writer_flush(&capture->writer);
	return true;
}

static void hold(struct capture *capture, struct event *event)
{
	if (!event || event_order_push(&capture->order, event) < 0) {
		capture->writer.error = -ENOMEM;
		if (event)
			held_free(event);
	}
	while (capture->order.bytes > MAX_HELD_BYTES)
		write_earliest(capture, NEVER);
}

static void on_stack(void *context, const struct stack *stack)
{
	const struct event *original = stack->event;
	size_t kernel_depth = original->sample.kernel_depth;
	struct event *event = event_new(EVENT_SAMPLE, original->time,
					sizeof(struct held) + stack->depth * sizeof(uint64_t));

	if (event) {
		struct sample_event *sample = &event->sample;
		struct held *held = (void *)event->tail;

		event->pid = original->pid;
		event->tid = original->tid;
		held->space = space_ref(stack->space);
		*sample = (struct sample_event){
			.cpu = original->sample.cpu,
			.kernel_frames = held->frames,
			.user_frames = held->frames + kernel_depth,
			.kernel_depth = kernel_depth,
			.stop = stack->stop,
			.walk.depth = stack->depth - kernel_depth,
		};
		memcpy(sample->process, original->sample.process, COMM_SIZE);
		memcpy(sample->thread, original->sample.thread, COMM_SIZE);
		for (size_t i = 0; i < stack->depth; i++)
			held->frames[i] = i < kernel_depth ? original->sample.kernel_frames[i]
							   : stack->addresses[i - kernel_depth];
	}
	hold(context, event);
}

static void on_sideband(void *context, const struct event *original)
{
	struct capture *capture = context;
	const struct process *process =
		hashmap_get(&capture->pipeline->processes.by_pid, &original->pid);
	/* The table also has the parents of those in scope, but neither counts nor samples them. */
	bool in_scope = process && (process->threads || process->sampled_at ||
				    process->died == original->time);
	bool is_of_host = original->type == EVENT_LOST || original->type == EVENT_BPF_CODE;

	if (original->type == EVENT_MMAP || original->type == EVENT_RENAME ||
	    original->type == EVENT_DOORBELL || (!is_of_host && !in_scope))
		return;
	hold(capture, event_copy(original));
}

int capture_new(const struct capture_target *target, struct pipeline *pipeline,
		struct capture **ret)
{
	struct capture *capture = malloc(sizeof(*capture));

	if (!capture)
		return log_error(-ENOMEM, "cannot write %s: %m", target->name);
	*capture = (struct capture){
		.name = target->name,
		.pipeline = pipeline,
		.writer = { target->fd, target->is_pipe, perf_kernel_running() },
		.by_pid = HASHMAP_OF(struct known, pid),
	};
	perf_kernel_locate(&capture->writer.kernel);
	bpf_teller_init(&capture->bpf);
	thread_names_init(&capture->names);
	list_init(&capture->by_use);
	pipeline->tap = (struct pipeline_tap){ on_sideband, on_stack, capture };
	*ret = capture;
	return 0;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	capture->pipeline->tap = (struct pipeline_tap){ 0 };
	for (struct event *event; (event = event_order_pop(&capture->order, NEVER));)
		held_free(event);
	event_order_release(&capture->order);
	list_for_each(struct known, known, &capture->by_use, link)
		known_free(capture, known);
	hashmap_clear(&capture->by_pid);
	bpf_teller_release(&capture->bpf);
	thread_names_release(&capture->names);
	perf_writer_release(&capture->writer);
	free(capture);
}

static int log_once(struct capture *capture, int error)
{
	if (error && !capture->has_failed)
		(void)log_error(error, "cannot write %s: %m; the capture ends here", capture->name);
	capture->has_failed = error;
	return error;
}

int capture_begin(struct capture *capture, uint64_t time)
{
	perf_writer_begin(&capture->writer, capture->pipeline->period, time,
			  capture->pipeline->wall_offset);
	return capture_flush(capture);
}

int capture_flush(struct capture *capture)
{
	const struct pipeline *pipeline = capture->pipeline;
	uint64_t settled = MIN(pipeline->time, finisher_earliest(&pipeline->finisher));

	while (write_earliest(capture, settled))
		continue;
	return log_once(capture, perf_writer_flush(&capture->writer));
}

int capture_finish(struct capture *capture, uint64_t time, uint64_t lost_samples)
{
	capture->pipeline->tap = (struct pipeline_tap){ 0 };
	while (write_earliest(capture, NEVER))
		continue;
	return log_once(capture, perf_writer_finish(&capture->writer, MAX(time, capture->time),
						    lost_samples));
}
