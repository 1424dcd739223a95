/*
 * A table comes from the cache, or else from the worker. Some files are stripped of their only
 * unwind information, which is then the .debug_frame of a debug file. Each module looks for that in
 * its own root, so the table that comes of it belongs to an image of its own.
 */
#include "host/image/unwinding.h"

#include "base/log.h"
#include "host/image/debug_search.h"
#include "host/image/identify.h"

struct build {
	struct module *module;
	struct image *image;	     /* a reference to the one being fetched, or NULL */
	struct debug_search *search; /* set while that is one with a debug file's rules */
	bool is_starting;	     /* so nobody waits for it yet */
};

struct image *module_table_image(const struct module *module)
{
	if (module->table.uses_improved)
		return module->table.improved;
	if (!module->image || (module->image->debug_link.size && !module->table.has_searched))
		return NULL;
	return module->image;
}

static void end(struct build *build, int error)
{
	struct module *module = build->module;
	bool has_waiters = !build->is_starting;

	if (error)
		retry_fail(&module->table.retry, error, module_now(module));
	else
		module->table.retry = (struct retry){ 0 };
	module->table.is_building = false;
	debug_search_free(build->search);
	if (has_waiters) {
		free(build);
		waiters_wake(&module->waiters);
	}
	module_return(module);
}

static void fetch(struct build *build, const struct digest *key, bool is_cached);

static void on_candidate(void *context, int error)
{
	struct build *build = context;
	struct module *module = build->module;

	if (error == -ENOENT || error == -EHOSTDOWN || error == -ETIMEDOUT) {
		debug_search_free(TAKE(build->search));
		module->table.has_searched = true;
		module->table.uses_improved = false;
		fetch(build, &module->image->key, module->image->is_cached);
	} else if (error) {
		end(build, error);
	} else {
		struct digest key = debug_search_key(build->search, &module->image->key);

		if (module->table.improved && !digests_equal(&key, &module->table.improved->key))
			debug_search_next(build->search);
		else
			fetch(build, &key, module->image->is_cached && build->search->is_cached);
	}
}

static void go_on(struct build *build)
{
	struct module *module = build->module;

	if (!module->image->debug_link.size ||
	    (module->table.has_searched && !module->table.uses_improved)) {
		fetch(build, &module->image->key, module->image->is_cached);
		return;
	}
	build->search = debug_search_new(module, &module->image->debug_link, module->path,
					 on_candidate, build);
	if (build->search)
		debug_search_next(build->search);
	else
		end(build, -ENOMEM);
}

static void fetched(struct build *build, int error)
{
	struct module *module = build->module;
	struct image *image = TAKE(build->image);
	bool is_improved = build->search && !error;

	if (!build->search && error_is_of_content(error)) {
		log_warning(error, "%s has no unwind table, so stacks end there: %m", module->path);
		image->is_condemned = true;
	}
	if (is_improved && !module->table.improved) {
		module->table.improved = image;
		image->references++;
	}
	module->table.uses_improved |= is_improved;
	image->builders--;
	if (build->search && (error == -ESTALE || error_is_of_content(error)))
		debug_search_next(build->search);
	else if (!error && !module_table_image(module))
		go_on(build);
	else
		end(build, error);
	waiters_wake(&image->waiters);
	image_unref(image);
}

static bool read_table(struct image *image, const struct buffer *bytes, struct table_trailer *ret)
{
	struct reader reader = reader_of(bytes->data, bytes->size);
	struct table table = { (const void *)bytes->data, bytes->size - sizeof(*ret) };

	reader_seek(&reader, table.size);
	reader_copy(&reader, ret, sizeof(*ret));
	return !reader.failed && table_valid(table) && image_set_layout(image, &ret->layout);
}

/* Takes over the bytes that read_table() has accepted. */
static void keep_table(struct build *build, struct buffer *bytes,
		       const struct table_trailer *trailer)
{
	struct image *image = build->image;
	size_t size = bytes->size - sizeof(*trailer);

	if (image->table.words)
		return; /* another module was quicker */

	void *words = buffer_take(bytes).data;

	image_set_table(image, (struct table){ realloc(words, size) ?: words, size });
	image_touch(image, build->module->sampled_at);
	if (!build->search && !image->debug_link.size)
		debug_link_write(&trailer->link, &image->debug_link);
	log_debug(0, "table of %s: %zu bytes", build->module->path, size);
}

static struct digest entry_key(const struct image *image)
{
	return digest_derive(&image->key, "table", NULL, 0);
}

static void on_compiled(void *context, struct message *reply)
{
	struct build *build = context;
	struct module *module = build->module;
	struct digest key = entry_key(build->image);
	uint64_t changed = module->file.identity.changed;
	struct table_trailer trailer;

	if (reply->code < 0 || !read_table(build->image, &reply->body, &trailer)) {
		fetched(build, reply->code ?: -EPROTO);
		return;
	}
	module->registry->tables_compiled++;
	if (build->image->is_cached && (!changed || trailer.changed == changed))
		cache_put(&module->registry->cache, &key, reply->body.data, reply->body.size);
	keep_table(build, &reply->body, &trailer);
	fetched(build, 0);
}

/* The section is a worker's untrusted bytes, and is only passed on. */
static void compile_with(struct build *build, struct buffer *debug_frame)
{
	int r = file_ask(&build->module->file,
			 &(struct file_question){ build->module->registry->table_worker,
						  REQUEST_TABLE, buffer_take(debug_frame),
						  .handler = on_compiled, .context = build });

	if (r < 0)
		fetched(build, r);
}

/* A debug file without the section gives the same table, which is kept so as not to look again. */
static void on_debug_frame(void *context, struct message *reply)
{
	if (reply->code == 0 || reply->code == -ENOENT)
		compile_with(context, &reply->body);
	else
		fetched(context, reply->code == -EHOSTDOWN ? -ESTALE : reply->code);
}

static void compile(struct build *build)
{
	const struct debug_search *search = build->search;
	struct buffer body = { 0 };

	if (!search) {
		compile_with(build, &body);
		return;
	}
	buffer_append(&body, &search->link, sizeof(search->link));

	int r = helper_ask_on(build->module->registry->table_worker, search->device,
			      REQUEST_DEBUG_FRAME, &body, search->envelope, on_debug_frame, build);

	if (r < 0)
		on_debug_frame(build, &(struct message){ .code = r, .fd = -1 });
}

static void on_cached(void *context, struct message *reply)
{
	struct build *build = context;
	struct table_trailer trailer;

	if (reply->code < 0 || !read_table(build->image, &reply->body, &trailer)) {
		compile(build);
		return;
	}
	keep_table(build, &reply->body, &trailer);
	fetched(build, 0);
}

static void fetch(struct build *build, const struct digest *key, bool is_cached)
{
	struct modules *registry = build->module->registry;

	build->image = images_get(&registry->images, key, is_cached, build->module->path);
	if (!build->image) {
		end(build, -ENOMEM);
		return;
	}

	struct digest entry = entry_key(build->image);

	build->image->builders++;
	if (build->image->table.words)
		fetched(build, 0);
	else if (!is_cached || cache_get(&registry->cache, &entry, on_cached, build) < 0)
		compile(build);
}

static void start_build(struct module *module)
{
	CLEANUP(freep) struct build *build = malloc(sizeof(*build));

	if (!build) {
		retry_fail(&module->table.retry, -ENOMEM, module_now(module));
		return;
	}
	*build = (struct build){ module_borrow(module), .is_starting = true };
	module->table.is_building = true;
	go_on(build);
	if (module->table.is_building)
		TAKE(build)->is_starting = false;
}

static enum stop stop_for(int error)
{
	if (error == -EACCES)
		return STOP_FILE_DENIED;
	if (!error || error_is_of_reach(error))
		return STOP_FILE_GONE;
	return error_is_of_content(error) ? STOP_NO_TABLE : STOP_FILE_DELAYED;
}

static bool has_table(const struct module *module)
{
	const struct image *image = module_table_image(module);

	return image && image->table.words;
}

static enum stop failure_of(const struct module *module)
{
	int error = retry_error(&module->table.retry, module_now(module));

	if (module->file.unreachable)
		return stop_for(module->file.error);
	if (module->image && module->image->is_condemned)
		return STOP_NO_TABLE;
	return error && !has_table(module) ? stop_for(error) : WALK_ON;
}

static enum stop want_table(struct module *module)
{
	if (failure_of(module))
		return failure_of(module);
	if (module->table.is_building || !module_identify(module))
		return STOP_TABLE_PENDING;
	if (!module->image)
		return STOP_FILE_DELAYED;
	if (!has_table(module) && !failure_of(module) && module->image->builders)
		list_append(&module->image->waiters, &module->follower.link);
	else if (!has_table(module) && !failure_of(module))
		start_build(module);
	return has_table(module) ? WALK_ON : failure_of(module) ?: STOP_TABLE_PENDING;
}

enum stop module_rule(struct module *module, uint64_t offset, struct rule *ret)
{
	enum stop stop = has_table(module) ? WALK_ON : want_table(module);

	if (stop)
		return stop;
	*ret = table_find(module_table_image(module)->table, offset);
	if (ret->kind != RULE_UNREAD)
		return WALK_ON;
	ret->kind = RULE_NONE;
	return module_derive(module, offset) ? STOP_TABLE_PENDING : WALK_ON;
}

bool module_table_failed(const struct module *module)
{
	return failure_of(module) != WALK_ON;
}
