#include "host/image/registry.h"

#include "base/clock.h"
#include "host/file/mapped_file.h"
#include "host/image/debug_files.h"
#include "host/image/index.h"
#include "host/image/jit.h"
#include "host/image/names.h"
#include "host/image/unwinding.h"
#include "host/vm/vms.h"

#define MAX_UNUSED 256
#define UNUSED_LIFETIME MINUTE

static void module_free(struct module *module)
{
	hashmap_remove(&module->registry->by_key, module);
	hashmap_remove(&module->registry->by_signature, module);
	hashmap_remove(&module->registry->recognisers, module);
	hashmap_remove(&module->registry->by_mapping, module);
	list_remove(&module->unused);
	list_remove(&module->unnamed);
	list_remove(&module->follower.link);
	names_unref(module->names);
	intern_release(&module->functions);
	debug_files_release(module);
	jit_module_release(module);
	module_code_release(module);
	image_unref(module->table.improved);
	image_unref(module->image);
	file_let_go(&module->file);
	free(module);
}

static void ask_names_of(struct file *file)
{
	module_ask_names_if_due(CONTAINER_OF(file, struct module, file));
}

static int add_built_in(struct modules *registry)
{
	registry->kernel = modules_make(registry, RUNTIME_KERNEL);
	registry->vdso = modules_make(registry, RUNTIME_NATIVE);
	registry->jit = modules_make(registry, RUNTIME_PERF_MAP);
	if (!registry->kernel || !registry->vdso || !registry->jit)
		return -ENOMEM;
	registry->kernel->file.source = OPEN_KALLSYMS;
	registry->vdso->file.source = OPEN_VDSO;
	registry->vdso->file.identity.trust = TRUST_OWNER;
	registry->jit->file.unreachable = true;
	return 0;
}

struct staff {
	struct post {
		const struct role *role;
		struct helper **helper;
	} posts[6];
};

static struct staff staff_of(struct modules *registry)
{
	return (struct staff){ {
		{ &opener_role, &registry->opener },
		{ &table_role, &registry->table_worker },
		{ &name_role, &registry->name_worker },
		{ &list_role, &registry->list_worker },
		{ &fetcher_role, &registry->fetcher },
		{ &cache_role, &registry->cache.keeper },
	} };
}

static void init(struct modules *registry, const struct modules_config *config)
{
	registry->config = *config;
	registry->files = (struct files){ config->source ?: &live_files,
					  &registry->config.naming.debug_folders,
					  .last_chance = ask_names_of, .now = clock_now() };
	images_init(&registry->images, config->user_table_budget);
	cache_folder_path(config->naming.cache_folder, registry->cache.folder);
	registry->cache.limit = config->naming.cache_size;
	registry->names = HASHMAP_OF(struct names, key);
	registry->by_key = HASHMAP_OF(struct module, key);
	registry->by_signature = HASHMAP_OF(struct module, signature);
	registry->recognisers = HASHMAP_OF(struct module, interpreter.signature);
	registry->by_mapping = HASHMAP_OF(struct module, found_by);
	registry->recent_by_id = HASHMAP_OF(struct mapped_file, id);
	list_init(&registry->files.held);
	list_init(&registry->unused);
	list_init(&registry->unnamed);
	list_init(&registry->recent_files);
}

int modules_new(sd_event *loop, const struct modules_config *config, struct modules **ret)
{
	struct modules *registry = calloc(1, sizeof(*registry));

	if (!registry)
		return -ENOMEM;
	init(registry, config);

	struct staff staff = staff_of(registry);
	int r = add_built_in(registry) ?: vms_new(loop, registry, &registry->vms);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(staff.posts); i++)
		r = helper_new(loop, config->executable, staff.posts[i].role, &registry->quarantine,
			       staff.posts[i].helper);
	registry->files.opener = registry->opener;
	if (r < 0)
		modules_free(registry);
	else
		*ret = registry;
	return r;
}

void modules_close(struct modules *registry)
{
	if (!registry)
		return;

	struct staff staff = staff_of(registry);

	for (size_t i = 0; i < ARRAY_SIZE(staff.posts); i++)
		helper_close(*staff.posts[i].helper);
	vms_close(registry->vms);
}

void modules_free(struct modules *registry)
{
	if (!registry)
		return;

	struct staff staff = staff_of(registry);

	modules_close(registry);
	vms_free(registry->vms);
	mapped_files_expire(registry, NEVER);
	module_unref(registry->kernel);
	module_unref(registry->vdso);
	module_unref(registry->jit);
	list_for_each(struct module, module, &registry->unused, unused)
		module_free(module);
	for (size_t i = 0; i < ARRAY_SIZE(staff.posts); i++)
		helper_free(*staff.posts[i].helper);
	hashmap_clear(&registry->images.by_key);
	hashmap_clear(&registry->names);
	hashmap_clear(&registry->by_key);
	hashmap_clear(&registry->by_signature);
	hashmap_clear(&registry->recognisers);
	hashmap_clear(&registry->by_mapping);
	hashmap_clear(&registry->recent_by_id);
	free(registry);
}

static void forget_unused(struct modules *registry, uint64_t now)
{
	size_t unused = 0;

	list_for_each(struct module, module, &registry->unused, unused)
		unused++;
	list_for_each(struct module, module, &registry->unused, unused) {
		/* Not since it was let go: tallies may have kept it for a minute already. */
		uint64_t used_at = MAX(module->sampled_at, module->file.held_since);

		if (!module->file.borrowers &&
		    (unused > MAX_UNUSED || used_at + UNUSED_LIFETIME <= now)) {
			module_free(module);
			unused--;
		}
	}
}

void modules_tick(struct modules *registry, uint64_t now)
{
	registry->files.now = now;
	cache_tick(&registry->cache, now);
	list_for_each(struct module, module, &registry->unnamed, unnamed)
		module_ask_names_if_due(module);
	names_trim(&registry->names);
	mapped_files_expire(registry, now);
	files_expire(&registry->files);
	parser_tick(registry, now);
	vms_tick(registry->vms);

	hashmap_for_each(struct image, image, &registry->images.by_key)
		image->hits /= 2;
	hashmap_for_each(struct module, module, &registry->by_key) {
		module->busy_ticks += module->was_sampled;
		module->was_sampled = false;
		jit_module_expire(module, now);
		index_sweep(module);
	}
	forget_unused(registry, now);
}
