#include "host/image/module.h"

#include "base/clock.h"

static void wake_own_waiters(struct waiter *follower)
{
	waiters_wake(&CONTAINER_OF(follower, struct module, follower)->waiters);
}

static struct module *module_new(struct modules *registry, const struct digest *key,
				 const char *path)
{
	CLEANUP(freep) struct module *module = malloc(sizeof(*module) + strlen(path) + 1);

	if (!module)
		return NULL;
	*module = (struct module){
		.registry = registry,
		.key = *key,
		.id = ++registry->last_id,
		.file = { &registry->files, module->path, .envelope = -1 },
		.references = 1,
		.follower.wake = wake_own_waiters,
		.debug.downloads = { -1, -1, -1, -1 },
	};
	memcpy(module->path, path, strlen(path) + 1);
	list_init(&module->waiters);
	list_init(&module->file.jobs);

	struct digest own = module_private_key(module, "names");

	module->names = names_get(&registry->names, &own, false, NULL, "");
	if (module->names && hashmap_put(&registry->by_key, module) == 0)
		return TAKE(module);
	names_unref(module->names);
	return NULL;
}

struct module *modules_get(struct modules *registry, const struct file_identity *identity,
			   const char *path, const struct file_id *id)
{
	struct digest key = digest_derive(&(struct digest){ 0 }, path, identity, sizeof(*identity));
	struct module *module = hashmap_get(&registry->by_key, &key);

	if (module)
		return module_ref(module);
	module = module_new(registry, &key, path);
	if (module) {
		module->file.identity = *identity;
		module->file.id = *id;
	}
	return module;
}

struct module *modules_make(struct modules *registry, enum runtime_id runtime)
{
	struct digest key = digest_of(&registry->last_id, sizeof(registry->last_id));
	struct module *module = module_new(registry, &key, runtime_table[runtime]->module_path);

	if (module) {
		module->runtime = runtime;
		module->kind = runtime_table[runtime]->kind;
	}
	return module;
}

/* Freeing is left to the tick, so that no module vanishes under the code that let it go. */
void module_unref(struct module *module)
{
	if (!module || --module->references)
		return;
	list_append(&module->registry->unused, &module->unused);
}

void module_stand_in(struct module *module, const struct recorded_id *build_id)
{
	struct digest key = module_private_key(module, "image");

	module->file.unreachable = true;
	if (!module->image)
		module->image = images_get(&module->registry->images, &key, false, module->path);
	if (!module->image)
		return;
	module->image->layout.build_id_size = build_id->size;
	memcpy(module->image->layout.build_id, build_id->bytes, build_id->size);
}

static void forgive(struct retry *retry)
{
	if (error_is_of_reach(retry->error))
		retry->not_before = 0;
}

void module_hold(struct module *module, int envelope)
{
	file_hold(&module->file, envelope);
	forgive(&module->table.retry);
	forgive(&module->naming);
}

void module_touch(struct module *module, uint64_t time, const struct locator *locator)
{
	if (time <= module->sampled_at)
		return;
	module->sampled_at = time;
	module->was_sampled = true;
	module->file.locator = *locator;
	if (module->image)
		image_touch(module->table.uses_improved ? module->table.improved : module->image,
			    time);
}

void module_wants_names_by(struct module *module, uint64_t time)
{
	if (!list_linked(&module->unnamed)) {
		list_append(&module->registry->unnamed, &module->unnamed);
		module->names_due = NEVER;
	}
	module->names_due = MIN(module->names_due, time);
}

const struct layout *module_layout(const struct module *module)
{
	static const struct layout unknown;

	return module->image ? &module->image->layout : &unknown;
}
