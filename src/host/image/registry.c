#include "host/image/registry.h"

#include "base/clock.h"
#include "host/file/file.h"
#include "host/file/mapped_file.h"
#include "host/image/debug_files.h"
#include "host/image/jit.h"
#include "host/image/names.h"
#include "host/image/unwinding.h"

#define MAX_UNUSED 256
#define UNUSED_LIFETIME MINUTE

static void module_free(struct module *module)
{
	struct modules *registry = module->registry;

	if (registry->released)
		registry->released(registry->context, module);
	hashmap_remove(&registry->by_identity, module);
	list_remove(&module->unused);
	module_names_release(module);
	debug_files_release(module);
	jit_module_release(module);
	module_unwinding_release(module);
	module_file_release(module);
	free(module->path);
	free(module);
}

struct module *modules_get(struct modules *registry, const struct file_identity *identity,
			   const char *path, const struct file_id *id)
{
	struct module *module = hashmap_get(&registry->by_identity, identity);

	if (module)
		return module_ref(module);
	module = malloc(sizeof(*module));
	if (!module)
		return NULL;
	*module = (struct module){
		.registry = registry,
		.identity = *identity,
		.id = ++registry->last_id,
		.path = strdup(path),
		.references = 1,
		.file = { .id = *id, .envelope = -1 },
		.debug = { .separate.download = -1, .shared.download = -1 },
	};
	list_init(&module->waiters);
	list_init(&module->file.jobs);
	if (!module->path || hashmap_put(&registry->by_identity, module) < 0) {
		module_free(module);
		return NULL;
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

void module_touch(struct module *module, uint64_t time, const struct locator *locator)
{
	if (time <= module->sampled_at)
		return;
	module->sampled_at = time;
	module->hits++;
	module->file.locator = *locator;
	if (list_linked(&module->table.link))
		list_append(&module->registry->user_tables, &module->table.link);
}

bool module_set_layout(struct module *module, struct reader *reply)
{
	struct layout layout;

	reader_copy(reply, &layout, sizeof(layout));
	if (reply->failed || layout.build_id_size > LAYOUT_MAX_BUILD_ID ||
	    layout.segment_count > LAYOUT_MAX_SEGMENTS)
		return false;
	module->layout = layout;
	return true;
}

/* No file has inode 0, so these identities are taken by none. */
struct module *modules_make(struct modules *registry, const char *path, enum frame_kind kind)
{
	struct module *module =
		modules_get(registry, &(struct file_identity){ .size = registry->last_id }, path,
			    &(struct file_id){ 0 });

	if (module)
		module->kind = kind;
	return module;
}

static struct module *built_in(struct modules *registry, const char *path, enum frame_kind kind,
			       enum open_source source)
{
	struct module *module = modules_make(registry, path, kind);

	if (module) {
		module->file.source = source;
		module->file.unreachable = kind == FRAME_JIT;
	}
	return module;
}

static int add_helper(struct modules *registry, sd_event *loop, const struct role *role,
		      struct helper **ret)
{
	return helper_new(loop, registry->config.executable, role, &registry->quarantine, ret);
}

int modules_new(sd_event *loop, const struct modules_config *config, struct modules **ret)
{
	struct modules *registry = calloc(1, sizeof(*registry));

	if (!registry)
		return -ENOMEM;
	registry->config = *config;
	registry->by_identity = HASHMAP_OF(struct module, identity);
	registry->recent_by_id = HASHMAP_OF(struct mapped_file, id);
	list_init(&registry->unused);
	list_init(&registry->held);
	list_init(&registry->user_tables);
	list_init(&registry->unnamed);
	list_init(&registry->recent_files);
	registry->kernel = built_in(registry, "[kernel.kallsyms]", FRAME_KERNEL, OPEN_KALLSYMS);
	registry->vdso = built_in(registry, "[vdso]", FRAME_NATIVE, OPEN_VDSO);
	registry->jit = built_in(registry, "[jit]", FRAME_JIT, OPEN_MAPPED);

	int r = registry->kernel && registry->vdso && registry->jit ? 0 : -ENOMEM;

	if (r == 0)
		r = add_helper(registry, loop, &opener_role, &registry->opener);
	if (r == 0)
		r = add_helper(registry, loop, &table_role, &registry->table_worker);
	if (r == 0)
		r = add_helper(registry, loop, &name_role, &registry->name_worker);
	if (r == 0)
		r = add_helper(registry, loop, &fetcher_role, &registry->fetcher);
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
	helper_close(registry->opener);
	helper_close(registry->table_worker);
	helper_close(registry->name_worker);
	helper_close(registry->fetcher);
}

void modules_free(struct modules *registry)
{
	if (!registry)
		return;
	modules_close(registry);
	mapped_files_expire(registry, NEVER);
	module_unref(registry->kernel);
	module_unref(registry->vdso);
	module_unref(registry->jit);
	list_for_each(struct module, module, &registry->unused, unused)
		module_free(module);
	helper_free(registry->opener);
	helper_free(registry->table_worker);
	helper_free(registry->name_worker);
	helper_free(registry->fetcher);
	hashmap_clear(&registry->by_identity);
	hashmap_clear(&registry->recent_by_id);
	free(registry);
}

void modules_tick(struct modules *registry, uint64_t now)
{
	size_t unused = 0;

	modules_ask_names(registry);
	modules_trim_names(registry);
	mapped_files_expire(registry, now);
	module_files_expire(registry, now);

	hashmap_for_each(struct module, module, &registry->by_identity) {
		module->hits /= 2;
		jit_module_expire(module, now);
		unused += !module->references;
	}
	list_for_each(struct module, module, &registry->unused, unused) {
		/* Not since it was let go: a snapshot's tallies may have kept it for a minute
		 * already. */
		uint64_t used_at = MAX(module->sampled_at, module->file.held_since);

		if (unused > MAX_UNUSED || used_at + UNUSED_LIFETIME <= now) {
			module_free(module);
			unused--;
		}
	}
}
