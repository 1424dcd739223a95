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

struct section {
	const uint64_t *words;
	size_t count;
};

/* Those that a record lacks are empty. */
static void find_sections(const struct sample_record *record, size_t size,
			  struct section sections[static SECTION_TYPES])
{
	const uint64_t *word = (const uint64_t *)(record + 1);
	const uint64_t *end = word + (size - sizeof(*record)) / sizeof(*word);

	for (size_t type = 0; type < SECTION_TYPES; type++)
		sections[type] = (struct section){ word, 0 };
	for (; word < end && SECTION_WORDS(*word) < end - word; word += 1 + SECTION_WORDS(*word))
		if (SECTION_TYPE(*word) < SECTION_TYPES)
			sections[SECTION_TYPE(*word)] =
				(struct section){ word + 1, SECTION_WORDS(*word) };
}

static void take_frames(struct event *event, struct section kernel, struct section user)
{
	struct sample_event *sample = &event->sample;

	sample->kernel_frames = event->tail;
	sample->kernel_depth = kernel.count;
	for (size_t i = 0; i < kernel.count; i++) /* from a return address back into the call */
		sample->kernel_frames[i] = kernel.words[i] - (i > 0);
	sample->user_frames =
		memcpy(event->tail + kernel.count, user.words, user.count * sizeof(*user.words));
	sample->walk.depth = user.count;
}

/* Fills so many words of the tail as its two sections have. */
static void take_chain(struct sample_event *sample, uint64_t *tail, struct section chain,
		       struct section placed)
{
	if (chain.count < CHAIN_HEAD_WORDS)
		return;
	sample->chain = memcpy(tail, chain.words, chain.count * sizeof(*tail));
	sample->links = (const struct chain_link *)(sample->chain + 1);
	sample->link_count = (chain.count - CHAIN_HEAD_WORDS) / LINK_WORDS;
	if (!placed.count)
		return;
	sample->walk.depth = placed.count / 2;
	sample->user_frames = tail + chain.count;
	sample->user_sps = sample->user_frames + sample->walk.depth;
	for (size_t i = 0; i < sample->walk.depth; i++) {
		sample->user_frames[i] = placed.words[2 * i];
		sample->user_sps[i] = placed.words[2 * i + 1];
	}
}

static struct event *sample_event(struct gathering *gathering, const struct sample_record *record,
				  size_t size)
{
	struct section sections[SECTION_TYPES];

	find_sections(record, size, sections);

	size_t depth = sections[SECTION_KERNEL_FRAMES].count + sections[SECTION_USER_FRAMES].count;
	struct section lineage = sections[SECTION_LINEAGE];
	struct section chain = sections[SECTION_CHAIN], placed = sections[SECTION_PLACED_FRAMES];
	struct section marks = sections[SECTION_MARKS];
	size_t before_marks = depth + lineage.count + chain.count + placed.count;
	struct event *event = event_new(EVENT_SAMPLE, record->header.time,
					(before_marks + marks.count) * sizeof(uint64_t));

	if (!event)
		return NULL;

	struct sample_event *sample = &event->sample;

	event->pid = record->pid;
	event->tid = record->tid;
	sample->key = record->key;
	sample->generation = record->generation;
	sample->cgroup = record->cgroup;
	sample->cpu = record->header.cpu;
	sample->is_user_task = record->is_user_task;
	sample->stop = record->stop;
	sample->walk.doubt = record->doubt;
	sample->walk.guessed = record->guessed;
	copy_name(sample->process, record->process);
	copy_name(sample->thread, record->thread);
	take_frames(event, sections[SECTION_KERNEL_FRAMES], sections[SECTION_USER_FRAMES]);
	take_chain(sample, event->tail + depth + lineage.count, chain, placed);
	sample->marks =
		memcpy(event->tail + before_marks, marks.words, marks.count * sizeof(uint64_t));
	sample->mark_count = marks.count / MARK_WORDS;
	sample->has_news = record->has_news;
	if (lineage.count == LINEAGE_WORDS)
		sample->lineage =
			memcpy(event->tail + depth, lineage.words, sizeof(*sample->lineage));

	if (sections[SECTION_WAIT].count == WAIT_MARK_WORDS)
		memcpy(&sample->wait, sections[SECTION_WAIT].words, sizeof(sample->wait));

	sample->deferred = sections[SECTION_DEFERRAL].count == DEFERRAL_WORDS;
	if (sample->deferred) {
		const struct deferral *deferral = (const void *)sections[SECTION_DEFERRAL].words;

		sample->walk = deferral->walk;
		sample->stack_root = deferral->stack_root;
		sample->stamp = deferral->stamp;
		sample->stack = claim_pages(gathering, event->time);
	}
	return event;
}

static void on_sample(struct ring *ring, const struct sample_record *record, size_t size)
{
	struct event *event = sample_event(&ring->gatherings[record->header.cpu], record, size);

	if (event)
		ring->sink(ring->context, event);
	else
		ring->dropped++;
}

/* A report that is lost is made good by the next. */
static void on_waits(struct ring *ring, const struct wait_report *report)
{
	struct event *event = event_new(EVENT_WAITS, report->thread.header.time, sizeof(*report));

	if (!event)
		return;
	event->report = memcpy(event->tail, report, sizeof(*report));
	ring->sink(ring->context, event);
}

static void on_doorbell(struct ring *ring, const struct doorbell_record *record)
{
	struct event *event = event_new(EVENT_DOORBELL, record->header.time, 0);

	if (!event)
		return;
	event->pid = record->pid;
	ring->sink(ring->context, event);
}

static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;
	const struct record_header *header = record;

	switch ((enum record_type)header->type) {
	case RECORD_SAMPLE:
		on_sample(ring, record, size);
		break;
	case RECORD_DESCRIPTION:
		descriptions_add(&ring->interpreters->descriptions,
				 ring->interpreters->processes->modules, header + 1,
				 size - sizeof(*header), header->time);
		break;
	case RECORD_WAITS:
		on_waits(ring, record);
		break;
	case RECORD_DOORBELL:
		on_doorbell(ring, record);
		break;
	case RECORD_NEAR_PAGE:
	case RECORD_ROOT_PAGE:
		gather_page(&ring->gatherings[header->cpu], record);
		break;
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

void ring_take(struct ring *ring, void *record, size_t size, event_sink *sink, void *context)
{
	ring->sink = sink;
	ring->context = context;
	(void)on_record(ring, record, size);
}

void ring_drain(struct ring *ring, event_sink *sink, void *context)
{
	ring->sink = sink;
	ring->context = context;
	ring->bytes_left = ring->size;
	ring_buffer__consume(ring->reader);
}
