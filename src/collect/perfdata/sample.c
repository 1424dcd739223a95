#include "collect/perfdata/sample.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/stack/stats.h"

/* Newer than some of the headers that we build with. */
#define FORMAT_LOST (1 << 4)
#define BRANCH_COUNTERS (1 << 19)

#define WORD sizeof(uint64_t)

/* An event's tail holds a cookie, then the kernel's frames, then the user's. */
enum {
	TAIL_COOKIE,
	TAIL_FRAMES
};

/* What we use of a sample. */
struct fields {
	uint16_t mode;
	uint64_t ip;
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
	uint32_t cpu;
	uint64_t period;
	struct reader chain;
	uint64_t cookie;
	struct reader raw;
	uint64_t abi;
	struct reader registers;
	struct reader stack;
};

static struct reader take_items(struct reader *record, uint64_t count, size_t size)
{
	return reader_slice(record, count > reader_left(record) ? UINT64_MAX : count * size);
}

static void skip_counts(struct reader *record, uint64_t format)
{
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	uint64_t count = format & PERF_FORMAT_GROUP ? reader_u64(record) : 1;

	take_items(record, __builtin_popcountll(format & times), WORD);
	take_items(record, count,
		   WORD * (1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void skip_branches(struct reader *record, uint64_t type)
{
	uint64_t count = reader_u64(record);

	if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
		reader_u64(record);
	take_items(record, count, WORD * (type & BRANCH_COUNTERS ? 4 : 3));
}

static void read_fixed_fields(struct reader *record, uint64_t type, struct fields *fields)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		reader_u64(record);
	if (type & PERF_SAMPLE_IP)
		fields->ip = reader_u64(record);
	if (type & PERF_SAMPLE_TID) {
		fields->pid = reader_u32(record);
		fields->tid = reader_u32(record);
	}
	if (type & PERF_SAMPLE_TIME)
		fields->time = reader_u64(record);
	take_items(record,
		   __builtin_popcountll(
			   type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
		   WORD);
	if (type & PERF_SAMPLE_CPU) {
		fields->cpu = reader_u32(record);
		reader_u32(record);
	}
	if (type & PERF_SAMPLE_PERIOD)
		fields->period = reader_u64(record);
}

/* Nothing after the copy of the stack is of use to us. */
static void read_sized_fields(struct reader *record, const struct perf_event_attr *attr,
			      struct fields *fields)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_READ)
		skip_counts(record, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		fields->chain = take_items(record, reader_u64(record), WORD);
	if (type & PERF_SAMPLE_RAW)
		fields->raw = reader_slice(record, reader_u32(record));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(record, attr->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		fields->abi = reader_u64(record);
	if (fields->abi)
		fields->registers =
			take_items(record, __builtin_popcountll(attr->sample_regs_user), WORD);
	if (type & PERF_SAMPLE_STACK_USER)
		fields->stack = reader_slice(record, reader_u64(record));
	if (fields->stack.size) {
		uint64_t filled = reader_u64(record);

		fields->stack.size = MIN(fields->stack.size, filled);
	}
}

static struct registers read_registers(struct reader values, uint64_t mask)
{
	static const uint8_t perf_number[R_COUNT] = { PERF_REGISTERS };
	struct registers registers = { 0 };

	for (size_t reg = 0; values.size && reg < R_COUNT; reg++) {
		uint64_t bit = UINT64_C(1) << perf_number[reg];

		if (!(mask & bit))
			continue;
		reader_seek(&values, WORD * __builtin_popcountll(mask & (bit - 1)));
		registers.value[reg] = reader_u64(&values);
		registers.known |= R_BIT(reg);
	}
	return registers;
}

/* Copies the frames of one context, the kernel's or the user's, and returns how many. */
static size_t read_frames(const struct fields *fields, uint16_t mode, uint64_t *frames, size_t most)
{
	uint64_t marker = mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	struct reader chain = fields->chain;
	bool inside = fields->mode == mode;
	size_t depth = 0;

	while (reader_left(&chain) && depth < most) {
		uint64_t address = reader_u64(&chain);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			inside = address == marker;
		} else if (inside) {
			frames[depth] = address - (depth > 0); /* back into the call */
			depth++;
		}
	}
	if (!depth && fields->mode == mode && fields->ip)
		frames[depth++] = fields->ip;
	return depth;
}

/* It ends the chain, after its context. */
static uint64_t read_cookie(struct reader chain)
{
	reader_seek(&chain, chain.size - 2 * WORD);
	return reader_u64(&chain) == CONTEXT_USER_DEFERRED ? reader_u64(&chain) : 0;
}

/* Returns false unless the sample is one of ours, whose walk has been judged already. */
static bool take_verdict(struct reader raw, struct sample_event *sample)
{
	const char *reason = text_after(reader_string(&raw), PERF_VERDICT_PREFIX);

	if (!reason)
		return false;
	if (!*reason) {
		sample->stop = sample->walk.depth ? STOP_ROOT : STOP_KERNEL_ONLY;
		return true;
	}
	sample->stop = STOP_NO_INFO; /* if it is from a later version */
	for (enum stop stop = 0; stop < STOP_COUNT; stop++)
		if (stop_reason(stop) && text_equal(stop_reason(stop), reason))
			sample->stop = stop;
	return true;
}

/* Leaves the whole walk to be done, as the sampler does for a process that it does not know. */
static int defer(struct sample_event *sample, const struct registers *registers,
		 struct reader stack)
{
	uint8_t *copy = malloc(stack.size + 1);

	if (!copy)
		return -ENOMEM;
	reader_copy(&stack, copy, stack.size);
	sample->stack = (struct stack_copy){ registers->value[R_SP], stack.size, .bytes = copy };
	sample->walk = (struct walk){ *registers, .depth = 1 };
	sample->user_frames[0] = registers->value[R_PC];
	sample->deferred = true;
	sample->stop = STOP_TABLE_PENDING;
	return 0;
}

/* A walk without registers can take no step, but it does find out whether it is at a root. */
static void end_with_chain(struct sample_event *sample, bool native)
{
	sample->stop = STOP_CHAIN_ENDS;
	if (sample->walk.depth < 2 || !native)
		return;
	sample->walk.registers.value[R_PC] = sample->user_frames[sample->walk.depth - 1];
	sample->deferred = true;
}

static int judge(struct sample_event *sample, const struct fields *fields,
		 const struct perf_event_attr *attr, bool native)
{
	uint64_t needed = R_BIT(R_PC) | R_BIT(R_SP);
	struct registers registers = read_registers(fields->registers, attr->sample_regs_user);
	bool has_copy = attr->sample_type & PERF_SAMPLE_STACK_USER;
	/* With a cookie it has none, until that comes. */
	bool has_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
			 !attr->exclude_callchain_user && !fields->cookie;

	if (has_copy && native && fields->abi == PERF_SAMPLE_REGS_ABI_64 &&
	    (registers.known & needed) == needed)
		return defer(sample, &registers, fields->stack);

	sample->is_judged = true;
	if (take_verdict(fields->raw, sample))
		return 0;
	if (has_copy && fields->abi == PERF_SAMPLE_REGS_ABI_32)
		sample->stop = STOP_32_BIT;
	else if (has_copy && fields->abi)
		sample->stop = STOP_NO_REGISTERS;
	else if (sample->kernel_depth && !sample->walk.depth && (has_copy || has_chain))
		sample->stop = STOP_KERNEL_ONLY;
	else if (has_chain && sample->walk.depth)
		end_with_chain(sample, native);
	else
		sample->stop = STOP_NO_CHAIN;
	return 0;
}

uint64_t perf_usual_period(const struct perf_event_attr *attr)
{
	if (!attr->freq)
		return MAX(attr->sample_period, 1);
	return perf_counts_time(attr) ? MAX(SECOND / MAX(attr->sample_freq, 1), 1) : 1;
}

int perf_decode_sample(struct reader record, const struct perf_event_attr *attr, bool native,
		       struct event **ret)
{
	struct fields fields = { .cpu = UNKNOWN_CPU };
	struct perf_event_header header;

	reader_copy(&record, &header, sizeof(header));
	fields.mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	read_fixed_fields(&record, attr->sample_type, &fields);
	read_sized_fields(&record, attr, &fields);
	if (record.failed)
		return -EBADMSG;
	fields.cookie = read_cookie(fields.chain);

	/* Each context may get one frame that is not in the chain. */
	struct event *event =
		event_new(EVENT_SAMPLE, fields.time, fields.chain.size + (TAIL_FRAMES + 2) * WORD);

	if (!event)
		return -ENOMEM;

	struct sample_event *sample = &event->sample;

	event->pid = fields.pid;
	event->tid = fields.tid;
	sample->cpu = fields.cpu;
	sample->period = fields.period ?: perf_usual_period(attr);
	sample->kernel_frames = event->tail + TAIL_FRAMES;
	sample->kernel_depth = read_frames(&fields, PERF_RECORD_MISC_KERNEL, sample->kernel_frames,
					   MAX_KERNEL_FRAMES);
	sample->user_frames = sample->kernel_frames + sample->kernel_depth;
	sample->walk.depth =
		read_frames(&fields, PERF_RECORD_MISC_USER, sample->user_frames, MAX_USER_FRAMES);

	int r = judge(sample, &fields, attr, native);

	event->tail[TAIL_COOKIE] = sample->stop == STOP_NO_CHAIN ? fields.cookie : 0;
	if (r < 0)
		event_free(event);
	else
		*ret = event;
	return r;
}

uint64_t perf_sample_cookie(const struct event *event)
{
	return event->type == EVENT_SAMPLE ? event->tail[TAIL_COOKIE] : 0;
}

int perf_sample_stitch(struct event **event, struct reader chain, bool native)
{
	struct event *part = *event;
	size_t kernel_size = part->sample.kernel_depth * WORD;
	struct event *whole =
		event_new(EVENT_SAMPLE, part->time, TAIL_FRAMES * WORD + kernel_size + chain.size);

	if (!whole)
		return -ENOMEM;

	struct sample_event *sample = &whole->sample;

	whole->pid = part->pid;
	whole->tid = part->tid;
	*sample = part->sample;
	whole->tail[TAIL_COOKIE] = 0;
	sample->kernel_frames =
		memcpy(whole->tail + TAIL_FRAMES, part->sample.kernel_frames, kernel_size);
	sample->user_frames = sample->kernel_frames + sample->kernel_depth;
	sample->walk.depth =
		read_frames(&(struct fields){ PERF_RECORD_MISC_USER, .chain = chain },
			    PERF_RECORD_MISC_USER, sample->user_frames, MAX_USER_FRAMES);
	if (sample->walk.depth) {
		end_with_chain(sample, native);
		*event = whole;
	}
	event_free(*event == whole ? part : whole);
	return 0;
}
