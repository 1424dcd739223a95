#include "host/image/recognition.h"

#include "base/log.h"
#include "runtime/recognise.h"

#define SMALLEST_INTERPRETER MIB

static void on_facts(void *context, struct message *reply)
{
	struct module *module = context;
	struct module_interpreter *interpreter = &module->interpreter;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct interpreter_facts facts;

	reader_copy(&body, &facts, sizeof(facts));
	interpreter->is_asking = false;
	interpreter->is_known = error_is_of_content(reply->code);
	if (reply->code == 0 && !body.failed && interpreter_facts_valid(&facts)) {
		interpreter->facts = facts;
		interpreter->is_known = true;
	} else {
		retry_fail(&interpreter->retry, reply->code ?: -EPROTO, module_now(module));
	}
	waiters_wake(&module->waiters);
}

bool module_recognise(struct module *module, const struct locator *locator)
{
	struct module_interpreter *interpreter = &module->interpreter;

	if (interpreter->is_asking || interpreter->is_known ||
	    module->file.identity.size < SMALLEST_INTERPRETER ||
	    retry_error(&interpreter->retry, module_now(module)))
		return !interpreter->is_asking;
	module->file.locator = *locator;

	int r = file_ask(&module->file, &(struct file_question){
						module->registry->table_worker, REQUEST_INTERPRETER,
						.handler = on_facts, .context = module });

	if (r < 0)
		retry_fail(&interpreter->retry, r, module_now(module));
	interpreter->is_asking = r == 0;
	return !interpreter->is_asking;
}
