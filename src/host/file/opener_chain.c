/*
 * Follows the interpreter's chain of a sleeping thread, with the code that the kernel side runs on
 * a running one. That code trusts nothing that it reads, and its loops have constant bounds.
 */
#include "bpf/runtime/state.h"
#include "host/file/opener.h"

#define MAX_DESCRIPTIONS 256

struct follower {
	struct chain chain;
	int memory;
	uint64_t tgid;
	struct chain_link links[MAX_LINKS];
	uint64_t described[MAX_DESCRIPTIONS];
	size_t described_count;
	struct buffer *descriptions;
};

static struct follower *follower_of(struct chain *chain)
{
	return CONTAINER_OF(chain, struct follower, chain);
}

static bool chain_read(struct chain *chain, void *to, __u64 size, __u64 address)
{
	return pread(follower_of(chain)->memory, to, size, (off_t)address) == (ssize_t)size;
}

static struct chain_link *chain_link(struct chain *chain, __u64 index)
{
	return index < MAX_LINKS ? &follower_of(chain)->links[index] : NULL;
}

static bool chain_wants_description(struct chain *chain)
{
	struct follower *follower = follower_of(chain);

	for (size_t i = 0; i < follower->described_count; i++)
		if (follower->described[i] == chain->fingerprint)
			return false;
	if (follower->described_count == MAX_DESCRIPTIONS)
		return false;
	follower->described[follower->described_count++] = chain->fingerprint;
	return true;
}

static void chain_send_description(struct chain *chain)
{
	struct follower *follower = follower_of(chain);
	struct description *description = &chain->record.description;

	description->tgid = follower->tgid;
	buffer_append(follower->descriptions, description, sizeof(*description));
	buffer_append(follower->descriptions, chain->pieces, description->size);
}

#define CHAIN_CALL(function, chain, argument) function(chain, argument)

#include "bpf/runtime/follow.h"

int opener_chain(struct reader *body, UNUSED int file, struct message *reply)
{
	CLEANUP(buffer_release) struct buffer descriptions = { 0 };
	CLEANUP(freep) struct follower *follower = calloc(1, sizeof(*follower));
	struct chain_request request;

	reader_copy(body, &request, sizeof(request));

	CLEANUP(closep) int memory = opener_open_memory(&request.sleeper);

	if (!follower || memory < 0)
		return follower ? memory : -ENOMEM;

	struct chain *chain = &follower->chain;

	follower->memory = memory;
	follower->tgid = request.key.tgid;
	follower->descriptions = &descriptions;
	chain->head.interpreter = request.interpreter;
	chain->salt = mix(mix(request.key.start_time, request.key.exec_id), request.key.tgid);
	chain->thread_pointer = request.thread_pointer;
	chain->position_register = request.registers.value[PHP_OPCODE_REGISTER];

	uint64_t length = chain_follow(chain);

	if (descriptions.failed || !opener_has_slept_on(&request.sleeper))
		return descriptions.failed ? -ENOMEM : -ESTALE;
	buffer_append(&reply->body, &length, sizeof(length));
	buffer_append(&reply->body, &chain->head, sizeof(chain->head));
	buffer_append(&reply->body, follower->links, length * sizeof(*follower->links));
	buffer_append(&reply->body, descriptions.data, descriptions.size);
	return 0;
}
