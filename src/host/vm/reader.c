/*
 * The helper that reads VMs. It is confined as any worker is, and sees only the processes of one
 * user. What it sends back is frames and names, never memory as such.
 */
#include "base/clock.h"
#include "host/helper/role.h"
#include "host/vm/protocol.h"
#include "runtime/recognise.h"
#include "runtime/vm/stepping.h"

#define REQUEST_BUDGET (256 * MIB) /* about a second, if it is all spent on small reads */
#define STEPS_BUDGET (16 * MIB)
#define MAX_STATES 16

static struct vm_memory memory;
static int memory_file;
static bool has_ended; /* the process, by exit or exec */

/* What the runtimes keep of the last few processes, the most recent first. */
static struct kept_state {
	uint64_t id;
	const struct vm_kind *kind;
	void *state;
} states[MAX_STATES];

static bool read_memory(UNUSED struct vm_memory *unused, uint64_t address, void *to, size_t size)
{
	ssize_t count = pread(memory_file, to, size, (off_t)address);

	has_ended |= count == 0;
	return count == (ssize_t)size;
}

/* NULL if the request cannot be served. */
static const struct vm_kind *begin(struct reader *body, int file, struct vm_request *ret)
{
	reader_copy(body, ret, sizeof(*ret));
	memory_reset(&memory, REQUEST_BUDGET);
	memory.read = read_memory;
	memory_file = file;
	has_ended = false;
	return body->failed || file < 0 ? NULL : language_vm(ret->language);
}

static void **state_of(uint64_t id, const struct vm_kind *kind)
{
	size_t i = 0;

	while (i + 1 < MAX_STATES && states[i].id != id)
		i++;

	struct kept_state found = states[i];

	if (found.id != id && found.state)
		found.kind->free_state(TAKE(found.state));
	memmove(states + 1, states, i * sizeof(*states));
	states[0] = (struct kept_state){ id, kind, found.state };
	return &states[0].state;
}

static int attach(struct reader *body, int file, struct message *reply)
{
	struct vm_request request;
	const struct vm_kind *kind = begin(body, file, &request);
	struct vm_attachment attachment = { 0 };
	struct interpreter_facts facts;

	reader_copy(body, &facts, sizeof(facts));

	uint64_t base = reader_u64(body);

	if (!kind || body->failed)
		return -EBADF;

	int64_t result = kind->attach(&memory, &facts, base, &attachment);

	buffer_append(&reply->body, &result, sizeof(result));
	buffer_append(&reply->body, &attachment, sizeof(attachment));
	return 0;
}

static bool read_walker(struct reader *body, struct vm_walker *walker)
{
	struct steps_request request;

	reader_copy(body, &request, sizeof(request));
	if (!request.walk.depth || request.walk.depth > MAX_USER_FRAMES ||
	    request.range_count > reader_left(body))
		return false;
	walker->walk = request.walk;
	walker->walk.marks = 0;
	walker->vm = request.vm;
	walker->memory = &memory;
	walker->range_count = request.range_count;
	walker->ranges = reader_take(body, request.range_count * sizeof(*walker->ranges));
	walker->stack = request.stack;
	walker->stack.bytes = (uint8_t *)reader_take(body, request.stack.size);
	walker->frames[request.walk.depth - 1] = walk_address(&request.walk);
	walker->sps[request.walk.depth - 1] = request.walk.registers.value[R_SP];
	if (request.walk.depth > 1)
		walker->frames[request.walk.depth - 2] = request.frame_before;
	return !body->failed;
}

static int take_steps(struct reader *body, int file, struct message *reply)
{
	CLEANUP(freep) struct vm_walker *walker = calloc(1, sizeof(*walker));
	struct vm_request request;
	const struct vm_kind *kind = begin(body, file, &request);

	if (!walker || !kind || !read_walker(body, walker))
		return walker ? -EBADF : -ENOMEM;
	memory.budget = STEPS_BUDGET;

	size_t first = walker->walk.depth - 1;
	struct steps_reply result = { .stop = vm_walker_run(walker, kind) };

	if (has_ended)
		return -ESRCH;
	result.walk = walker->walk;
	result.walk.depth = MIN(result.walk.depth, MAX_USER_FRAMES);
	buffer_append(&reply->body, &result, sizeof(result));
	for (size_t i = first; i < result.walk.depth; i++) {
		buffer_append(&reply->body, &walker->frames[i], sizeof(uint64_t));
		buffer_append(&reply->body, &walker->sps[i], sizeof(uint64_t));
	}
	buffer_append(&reply->body, walker->marks, result.walk.marks * sizeof(*walker->marks));
	return 0;
}

static int name_marks(struct reader *body, int file, struct message *reply)
{
	struct vm_request request;
	const struct vm_kind *kind = begin(body, file, &request);

	if (!kind)
		return -EBADF;

	struct vm_reading reading = { &memory, &request.attachment, state_of(request.id, kind) };

	vm_name_marks(kind, &reading, *body, &reply->body);
	return 0;
}

const struct role reader_role = {
	.name = "reader",
	.pipeline = 16,
	.max_reply = 16 * MIB,
	.deadline = 10 * SECOND,
	.linger = 30 * SECOND,
	.handlers = { [REQUEST_VM_ATTACH] = attach,
		      [REQUEST_VM_STEPS] = take_steps,
		      [REQUEST_VM_NAMES] = name_marks },
};
