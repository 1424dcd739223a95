#include "host/image/identify.h"

static void attach(struct module *module, const struct digest *key, bool is_cached)
{
	module->image = images_get(&module->registry->images, key, is_cached, module->path);
	if (module->image)
		image_touch(module->image, module->sampled_at);
}

static void attach_private(struct module *module)
{
	struct digest key = module_private_key(module, "image");

	attach(module, &key, false);
}

/* `content` is NULL if it could not be had. */
static void finish(struct module *module, const struct digest *content)
{
	const struct file_writers *writers = &module->file.identity.writers;

	if (content) {
		struct digest key = digest_derive(content, "image", writers, sizeof(*writers));

		attach(module, &key, true);
	} else {
		attach_private(module);
	}
	module->is_identifying = false;
	waiters_wake(&module->waiters);
}

static void on_digest(void *context, struct message *reply)
{
	struct module *module = context;
	const struct file_identity *identity = &module->file.identity;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct digest_reply hashed;

	reader_copy(&body, &hashed, sizeof(hashed));
	module->registry->files_hashed += !body.failed;
	if (identity->trust == TRUST_TIMES && !body.failed && hashed.changed == identity->changed)
		cache_put(&module->registry->cache, &module->signature, &hashed.digest,
			  sizeof(hashed.digest));
	finish(module, body.failed ? NULL : &hashed.digest);
}

static int hash(struct module *module)
{
	return file_ask(&module->file,
			&(struct file_question){ module->registry->table_worker, REQUEST_DIGEST,
						 .handler = on_digest, .context = module });
}

static void on_remembered(void *context, struct message *reply)
{
	struct module *module = context;

	if (reply->code == 0 && reply->body.size == sizeof(struct digest))
		finish(module, (const struct digest *)reply->body.data);
	else if (hash(module) < 0)
		finish(module, NULL);
	module_return(module);
}

static bool identify_by_content(struct module *module)
{
	module->is_identifying = module->file.identity.size <= MAX_HASHED && hash(module) == 0;
	if (!module->is_identifying)
		attach_private(module);
	return !module->is_identifying;
}

static bool identify_by_signature(struct module *module)
{
	struct modules *registry = module->registry;

	module->signature = file_signature(&module->file.identity);

	struct module *twin = hashmap_get(&registry->by_signature, &module->signature);

	if (twin && twin->is_identifying) {
		list_append(&twin->waiters, &module->follower.link);
		return false;
	}
	(void)hashmap_put(&registry->by_signature, module); /* or the next is hashed too */
	if (twin && twin->image && twin->image->is_cached) {
		attach(module, &twin->image->key, true);
		return true;
	}
	if (module->file.identity.size > MAX_HASHED) {
		attach(module, &module->signature, true);
		return true;
	}
	if (cache_get(&registry->cache, &module->signature, on_remembered, module) < 0)
		return identify_by_content(module);
	module_borrow(module)->is_identifying = true;
	return false;
}

bool module_identify(struct module *module)
{
	if (module->image || module->is_identifying)
		return !module->is_identifying;
	if (module->file.identity.trust == TRUST_TIMES)
		return identify_by_signature(module);
	if (module->file.identity.trust == TRUST_OWNER)
		return identify_by_content(module);
	attach_private(module);
	return true;
}
