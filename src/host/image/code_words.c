/* Words of a module's code, read by a worker one at a time, and kept. */
#include "host/image/unwinding.h"

#define MAX_CODE_WORDS 8192 /* for each module */

struct code_word {
	enum stop stop;
	uint64_t bytes;
};

struct code_request {
	struct module *module;
	size_t number;
};

static void on_code(void *context, struct message *reply)
{
	CLEANUP(freep) struct code_request *request = context;
	struct module_code *code = &request->module->code;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	uint64_t bytes = reader_u64(&body);

	code->words.items[request->number] =
		(struct code_word){ body.failed ? STOP_UNREADABLE : WALK_ON, bytes };
	code->in_flight--;
	if (reply->code < 0 && !error_is_of_content(reply->code))
		retry_fail(&code->retry, reply->code, module_now(request->module));
	waiters_wake(&request->module->waiters);
}

static enum stop ask_code(struct module *module, uint64_t offset, size_t number)
{
	CLEANUP(freep) struct code_request *request = malloc(sizeof(*request));
	struct file_question question = { module->registry->table_worker, REQUEST_CODE,
					  .handler = on_code, .context = request };

	if (!request)
		return STOP_UNREADABLE;
	*request = (struct code_request){ module, number };
	offset += module->file.identity.base;
	buffer_append(&question.body, &offset, sizeof(offset));

	int r = file_ask(&module->file, &question);

	if (r < 0) {
		retry_fail(&module->code.retry, r, module_now(module));
		return STOP_UNREADABLE;
	}
	request = NULL;
	module->code.in_flight++;
	return STOP_TABLE_PENDING;
}

void module_code_release(struct module *module)
{
	struct module_code *code = &module->code;

	intern_release(&code->offsets);
	free(code->words.items);
	*code = (struct module_code){ 0 };
}

enum stop module_code(struct module *module, uint64_t offset, uint64_t *ret)
{
	struct module_code *code = &module->code;

	if (code->retry.error && !code->in_flight && !retry_error(&code->retry, module_now(module)))
		module_code_release(module);

	int number =
		code->words.items ? intern_find(&code->offsets, &offset, sizeof(offset)) : -ENOENT;

	if (number < 0) {
		if (code->words.count >= MAX_CODE_WORDS && code->in_flight)
			return STOP_TABLE_PENDING;
		if (code->words.count >= MAX_CODE_WORDS)
			module_code_release(module);
		if (array_reserve(&code->words, 1) < 0)
			return STOP_UNREADABLE;
		number = intern_add(&code->offsets, &offset, sizeof(offset));
		if (number < 0)
			return STOP_UNREADABLE;
		code->words.items[code->words.count++] =
			(struct code_word){ ask_code(module, offset, number) };
	}
	*ret = code->words.items[number].bytes;
	return code->words.items[number].stop;
}
