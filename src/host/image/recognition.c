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

static void on_twin_woken(struct waiter *follower)
{
	struct module *module = CONTAINER_OF(follower, struct module, interpreter.follower);

	module->interpreter.is_asking = false;
	if (module_recognise(module, &module->file.locator))
		waiters_wake(&module->waiters);
	module_return(module);
}

/* Each container of an image has its own modules, but one reading of a file serves them all. */
static bool follow_twin(struct module *module)
{
	struct module_interpreter *own = &module->interpreter;

	if (module->file.identity.trust != TRUST_TIMES)
		return false;
	own->signature = file_signature(&module->file.identity);

	struct module *twin = hashmap_get(&module->registry->recognisers, &own->signature);

	if (twin && twin->interpreter.is_known) {
		own->facts = twin->interpreter.facts;
		own->is_known = true;
	} else if (twin && twin->interpreter.is_asking) {
		own->follower.wake = on_twin_woken;
		list_append(&twin->waiters, &own->follower.link);
		module_borrow(module)->interpreter.is_asking = true;
	} else {
		(void)hashmap_put(&module->registry->recognisers, module); /* or each asks */
	}
	return own->is_known || own->is_asking;
}

bool module_recognise(struct module *module, const struct locator *locator)
{
	struct module_interpreter *interpreter = &module->interpreter;

	if (interpreter->is_asking || interpreter->is_known ||
	    module->file.identity.size < SMALLEST_INTERPRETER ||
	    retry_error(&interpreter->retry, module_now(module)))
		return !interpreter->is_asking;
	module->file.locator = *locator;
	if (follow_twin(module))
		return !interpreter->is_asking;

	int r = file_ask(&module->file, &(struct file_question){
						module->registry->table_worker, REQUEST_INTERPRETER,
						.handler = on_facts, .context = module });

	if (r < 0)
		retry_fail(&interpreter->retry, r, module_now(module));
	interpreter->is_asking = r == 0;
	return !interpreter->is_asking;
}
