/*
 * The walkers of interpreters' chains, on any memory, and the daemon's reading of what they send.
 * An input is a byte that chooses the layout, or guessing, and then the memory at MEMORY_START. It
 * also serves as a description, and as a file to be recognised.
 */
#include "base/macros.h"
#include "bpf/runtime/state.h"
#include "fuzz.h"
#include "host/image/descriptions.h"
#include "host/image/names.h"
#include "host/image/registry.h"
#include "runtime/recognise.h"

#define MEMORY_START 0x10000
#define MAX_READS 100000 /* of one walk, whatever the memory holds */

static struct subject {
	struct chain chain;
	struct chain_link links[MAX_LINKS];
	struct reader memory;
	struct modules *modules;
	struct descriptions descriptions;
	size_t reads;
} subject;

/* Beyond the input there are zeros, for a page or so. */
static bool chain_read(UNUSED struct chain *chain, void *to, __u64 size, __u64 address)
{
	uint64_t offset = address - MEMORY_START;

	REQUIRE(++subject.reads < MAX_READS);
	memset(to, 0, size);
	if (offset < subject.memory.size)
		memcpy(to, subject.memory.data + offset, MIN(size, subject.memory.size - offset));
	return offset < subject.memory.size + 4096;
}

static struct chain_link *chain_link(UNUSED struct chain *chain, __u64 index)
{
	REQUIRE(index < MAX_LINKS);
	return &subject.links[index];
}

static bool chain_wants_description(struct chain *chain)
{
	return chain->descriptions_left && chain->descriptions_left--;
}

static void chain_send_description(struct chain *chain)
{
	const uint8_t *bytes = (const uint8_t *)chain + offsetof(struct chain, record.description);

	REQUIRE(chain->record.description.size <= MAX_DESCRIPTION);
	descriptions_add(&subject.descriptions, subject.modules, bytes,
			 sizeof(struct description) + chain->record.description.size, 0);
}

#define CHAIN_CALL(function, chain, argument) function(chain, argument)
#include "bpf/runtime/follow.h"

static void name_link(const struct chain_link *link)
{
	struct symbol_answer answer;
	uint64_t place;
	struct module *module = descriptions_find(&subject.descriptions, 0, link, &place);

	if (!module)
		return;
	module_name(module, place, &answer);
	REQUIRE(answer.count == 1 && *answer.lines[0].name);
	fuzz_touch(answer.lines[0].name);
	fuzz_touch(answer.lines[0].file);
}

/* The first word of the memory is PHP's root, and the first that the search for a thread finds. */
static void follow(uint8_t layout)
{
	struct chain *chain = &subject.chain;

	chain->head = (struct chain_head){ { layout, MEMORY_START },
					   .basis = layout ? BASIS_PROCESS : BASIS_GUESS };
	chain->thread_pointer = MEMORY_START - THREAD_VARIABLES;
	chain->pc = MEMORY_START + 64;
	chain->now += CALL_SETTLES;
	chain->descriptions_left = 16;
	subject.reads = 0;
	chain_follow(chain);
	REQUIRE(chain->head.stop != CHAIN_ON && chain->length <= MAX_LINKS);
	REQUIRE(!chain->length || chain->head.stop == CHAIN_WHOLE ||
		chain->head.stop == CHAIN_TOO_DEEP);
	for (size_t i = 0; i < chain->length; i++)
		name_link(&subject.links[i]);
}

static void recognise(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int file = fuzz_file(data, size);
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct interpreter_facts facts;

	if (binary_open(file, &binary) < 0)
		return;
	interpreter_recognise(binary, &facts);
	REQUIRE(interpreter_facts_valid(&facts));
	if (facts.language)
		fuzz_touch(interpreter_words(&facts).reason);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	subject = (struct subject){ .memory = reader_of(data + 1, size - 1) };
	REQUIRE(modules_new(NULL, &(struct modules_config){ 0 }, &subject.modules) == 0);
	for (int i = 0; i < 2; i++) /* so that calls are remembered */
		follow(data[0] % VM_LAYOUTS);
	descriptions_add(&subject.descriptions, subject.modules, data, size, 0);
	name_link(&(struct chain_link){ .position = size });
	recognise(data, size);
	descriptions_release(&subject.descriptions);
	modules_free(subject.modules);
	return 0;
}
