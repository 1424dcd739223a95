/*
 * The daemon's side of the helpers, which a profiled file may have taken over. An input is a
 * series of replies, each given to the oldest request: a byte of errno, a byte that says whether a
 * descriptor comes too, a 16-bit size, and the body.
 */
#include "fuzz.h"
#include "host/image/names.h"
#include "host/image/registry.h"
#include "host/image/unwinding.h"
#include "mock_helper.h"

#define PLACES 3
#define CODE_START 0x1000

static struct message next_reply(struct reader *input)
{
	struct message reply = { .code = -reader_u8(input), .fd = -1 };
	bool has_descriptor = reader_u8(input) & 1;
	size_t size = reader_u16(input);
	struct reader body = reader_slice(input, MIN(size, reader_left(input)));

	if (body.size)
		buffer_append(&reply.body, body.data, body.size);
	if (has_descriptor)
		reply.fd = fuzz_file("", 0);
	return reply;
}

/* Wants all that a sample can want of a module, and reads whatever has come. */
static void use(struct module *module)
{
	struct symbol_answer name;
	struct rule rule;
	uint64_t code;

	(void)module_rule(module, CODE_START, &rule);
	(void)module_code(module, CODE_START, &code);
	for (uint64_t place = CODE_START; place < CODE_START + PLACES; place++) {
		module_name_sampled(module, place);
		module_name(module, place, &name);
		for (size_t i = 0; i < name.count; i++) {
			REQUIRE(name.lines[i].name);
			fuzz_touch(name.lines[i].name);
			fuzz_touch(name.lines[i].system_name);
			fuzz_touch(name.lines[i].file);
		}
	}
	module_ask_names(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct modules_config config = { .user_table_budget = MIB, .naming.debuginfod_url = "" };
	struct reader input = reader_of(data, size);
	struct modules *registry;

	REQUIRE(modules_new(NULL, &config, &registry) == 0);

	struct module *module = modules_get(registry, &(struct file_identity){ 1, 1 }, "subject",
					    &(struct file_id){ 1, 1 });

	REQUIRE(module);
	module_hold(module, fuzz_file("", 0));
	use(module);
	while (reader_left(&input) && mock_helper_answer(next_reply(&input)))
		use(module);
	module_unref(module);
	modules_free(registry);
	return 0;
}
