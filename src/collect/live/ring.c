#include "collect/live/ring.h"

#include "base/log.h"

_Static_assert(COPY_PAGE == STACK_PAGE && COPY_NEAR_PAGES + COPY_ROOT_PAGES <= STACK_COPY_PAGES,
	       "a copy must fit a stack_copy");

/* The pages that have come for a sample that is still to come. */
struct gathering {
	uint64_t time;
	struct stack_copy copy; /* but for its bytes */
	struct buffer bytes;
};

static void gather_page(struct gathering *gathering, const struct page_record *page)
{
	struct stack_copy *copy = &gathering->copy;
	bool is_root = page->header.type == RECORD_ROOT_PAGE;

	/* The pages of a sample that found the ring full are never claimed. */
	if (gathering->time != page->header.time) {
		buffer_release(&gathering->bytes);
		*gathering = (struct gathering){ page->header.time, { .start = page->address } };
	}
	if (is_root && !copy->root_size)
		copy->root_start = page->address;

	uint64_t expected = is_root ? copy->root_start + copy->root_size : copy->start + copy->size;
	uint64_t holes = (page->address - expected) / COPY_PAGE;
	uint64_t size = (holes + 1) * COPY_PAGE;
	uint8_t *room = copy->size / COPY_PAGE + holes < STACK_COPY_PAGES
				? buffer_extend(&gathering->bytes, size)
				: NULL;

	if (!room)
		return;
	memset(room, 0, size - COPY_PAGE);
	memcpy(room + size - COPY_PAGE, page->bytes, COPY_PAGE);
	copy->holes |= ((1ULL << holes) - 1) << (copy->size / COPY_PAGE);
	copy->size += size;
	copy->root_size += is_root ? size : 0;
}

static struct stack_copy claim_pages(struct gathering *gathering, uint64_t time)
{
	struct stack_copy copy = gathering->copy;

	if (gathering->time != time)
		return (struct stack_copy){ 0 };
	copy.bytes = gathering->bytes.data;
	*gathering = (struct gathering){ 0 };
	return copy;
}

/* Bytes after the end of a task's name are whatever an earlier name left there. */
static void copy_name(char *to, const char *from)
{
	memcpy(to, from, strnlen(from, COMM_SIZE - 1));
}

static struct event *sample_event(struct gathering *gathering, const struct sample_record *record)
{
	const uint64_t *frames = (const uint64_t *)(record + 1);
	size_t depth = record->kernel_depth + record->user_depth;
	struct event *event = event_new(EVENT_SAMPLE, record->header.time, depth * sizeof(*frames));

	if (!event)
		return NULL;

	struct sample_event *sample = &event->sample;

	event->pid = record->pid;
	event->tid = record->tid;
	sample->key = record->key;
	sample->generation = record->generation;
	sample->cgroup = record->cgroup;
	sample->cpu = record->header.cpu;
	copy_name(sample->process, record->process);
	copy_name(sample->thread, record->thread);

	sample->kernel_frames = memcpy(event->tail, frames, depth * sizeof(*frames));
	sample->user_frames = sample->kernel_frames + record->kernel_depth;
	sample->kernel_depth = record->kernel_depth;
	for (size_t i = 1; i < sample->kernel_depth; i++)
		sample->kernel_frames[i]--; /* from the return address back into the call */

	sample->stop = record->stop;
	sample->deferred = record->header.type == RECORD_DEFERRED_SAMPLE;
	if (sample->deferred) {
		memcpy(&sample->walk, frames + depth, sizeof(sample->walk));
		sample->stack = claim_pages(gathering, event->time);
	} else {
		sample->walk.depth = record->user_depth;
		sample->walk.doubt = record->doubt;
		sample->walk.guessed = record->guessed;
	}
	return event;
}

static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;
	const struct record_header *header = record;
	struct gathering *gathering = &ring->gatherings[header->cpu];

	if (header->type == RECORD_NEAR_PAGE || header->type == RECORD_ROOT_PAGE) {
		gather_page(gathering, record);
	} else {
		struct event *event = sample_event(gathering, record);

		if (event)
			ring->sink(ring->context, event);
		else
			ring->dropped++;
	}
	/* libbpf would go on for as long as the CPUs keep up with it. */
	ring->bytes_left -= MIN(size, ring->bytes_left);
	return ring->bytes_left ? 0 : -EAGAIN;
}

int ring_init(struct ring *ring, const struct sampler_bpf *bpf, size_t cpu_count)
{
	*ring = (struct ring){ .size = bpf_map__max_entries(bpf->maps.ring) };
	ring->gatherings = calloc(cpu_count, sizeof(*ring->gatherings));
	if (!ring->gatherings)
		return -ENOMEM;
	ring->cpu_count = cpu_count;
	ring->reader = ring_buffer__new(bpf_map__fd(bpf->maps.ring), on_record, ring, NULL);
	return ring->reader ? 0 : log_error(last_error(), "cannot map the ring of samples: %m");
}

void ring_release(struct ring *ring)
{
	ring_buffer__free(ring->reader);
	for (size_t cpu = 0; cpu < ring->cpu_count; cpu++)
		buffer_release(&ring->gatherings[cpu].bytes);
	free(ring->gatherings);
}

void ring_drain(struct ring *ring, event_sink *sink, void *context)
{
	ring->sink = sink;
	ring->context = context;
	ring->bytes_left = ring->size;
	ring_buffer__consume(ring->reader);
}
