#include "host/image/recognition.h"

#include "base/log.h"
#include "runtime/recognise.h"

#define SMALLEST_INTERPRETER MIB

/* Whether the untrusted reply holds facts. */
static bool take_facts(struct module *module, const struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct interpreter_facts facts;

	reader_copy(&body, &facts, sizeof(facts));

	uint64_t changed = reader_u64(&body);

	if (reply->code < 0 || body.failed || !interpreter_facts_valid(&facts))
		return false;
	module->interpreter.facts = facts;
	module->interpreter.is_known = true;
	module->interpreter.is_of_signature = changed == module->file.identity.changed;
	return true;
}

static bool has_signature(const struct module *module)
{
	return module->file.identity.trust == TRUST_TIMES;
}

static struct digest entry_key(const struct module *module)
{
	return digest_derive(&module->interpreter.signature, "interpreter", NULL, 0);
}

static void on_facts(void *context, struct message *reply)
{
	struct module *module = context;
	struct module_interpreter *interpreter = &module->interpreter;
	struct digest key = entry_key(module);

	interpreter->is_asking = false;
	interpreter->is_known = error_is_of_content(reply->code);
	if (!take_facts(module, reply))
		retry_fail(&interpreter->retry, reply->code ?: -EPROTO, module_now(module));
	else if (has_signature(module) && interpreter->is_of_signature)
		cache_put(&module->registry->cache, &key, reply->body.data, reply->body.size);
	waiters_wake(&module->waiters);
}

static void ask_worker(struct module *module)
{
	int r = file_ask(&module->file, &(struct file_question){
						module->registry->table_worker, REQUEST_INTERPRETER,
						.handler = on_facts, .context = module });

	if (r < 0)
		retry_fail(&module->interpreter.retry, r, module_now(module));
	module->interpreter.is_asking = r == 0;
}

static void on_cached(void *context, struct message *reply)
{
	struct module *module = context;

	module->interpreter.is_asking = false;
	if (!take_facts(module, reply))
		ask_worker(module);
	if (!module->interpreter.is_asking)
		waiters_wake(&module->waiters);
	module_return(module);
}

static bool ask_cache(struct module *module)
{
	struct digest key = entry_key(module);

	if (cache_get(&module->registry->cache, &key, on_cached, module) < 0)
		return false;
	module_borrow(module)->interpreter.is_asking = true;
	return true;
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

	own->signature = file_signature(&module->file.identity);

	struct module *twin = hashmap_get(&module->registry->recognisers, &own->signature);

	if (twin && twin->interpreter.is_of_signature) {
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
	if (!has_signature(module) || (!follow_twin(module) && !ask_cache(module)))
		ask_worker(module);
	return !interpreter->is_asking;
}
