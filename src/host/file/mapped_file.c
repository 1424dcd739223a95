#include "host/file/mapped_file.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/file/file.h"
#include "host/image/unwinding.h"

#define SHARE_TIME SECOND
#define QUICK_LOOKS 2
#define RETRY_PAUSE (10 * SECOND)
#define DELETED " (deleted)"

struct mapped_file *mapped_file_ref(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

void mapped_file_unref(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	module_unref(file->module);
	free(file);
}

static void set_module(struct mapped_file *file, struct module *module)
{
	module_unref(file->module);
	file->module = module;
}

struct module *mapped_file_module(struct mapped_file *file)
{
	/* No real file was changed at the end of time. */
	struct file_identity identity = { file->id.device, file->id.inode, 0, file->id.generation,
					  NEVER };

	if (file->module)
		return file->module;
	file->module = modules_get(file->registry, &identity, file->path, &file->id);
	if (file->module) {
		file->module->file.unreachable = true;
		file->module->layout.build_id_size = file->build_id.size;
		memcpy(file->module->layout.build_id, file->build_id.bytes, file->build_id.size);
	}
	return file->module;
}

static void adopt(struct mapped_file *file, struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct file_identity identity;

	reader_copy(&body, &identity, sizeof(identity));
	set_module(file, modules_get(file->registry, &identity, file->path, &file->id));
	if (!file->module || reply->fd < 0)
		return;
	file->module->file.build_id = file->build_id;
	module_file_hold(file->module, take_fd(&reply->fd));
	module_table_forgive(file->module);
}

static void on_opened(void *context, struct message *reply)
{
	struct mapped_file *file = context;

	if (reply->code == 0)
		adopt(file, reply);
	else if (reply->code == -ENOEXEC)
		set_module(file, module_ref(file->registry->jit));
	else
		log_debug(reply->code, "cannot open %s: %m", file->path);
	if (mapped_file_module(file) && file->module->file.unreachable)
		file->module->file.error = reply->code;
	file->looking = false;
	file->registry->looks--;
	waiters_wake(&file->waiters);
	mapped_file_unref(file);
}

static void look(struct mapped_file *file, const struct locator *locator)
{
	struct open_request request = { OPEN_MAPPED, *locator, file->id, file->mapped_at,
					.build_id = file->build_id };

	file->looks++;
	file->asked_at = clock_now();
	file->looking = modules_open(file->registry, &request, file->path, on_opened, file) == 0;
	file->registry->looks += file->looking;
	if (file->looking)
		mapped_file_ref(file);
	else
		mapped_file_module(file);
}

void mapped_file_retry(struct mapped_file *file, const struct locator *locator)
{
	const struct module *module = file->module;

	if (file->looking || !file->looks || file->registry->config.recorded ||
	    (module && (!module->file.unreachable || module->kind == FRAME_JIT)))
		return;
	if (file->looks < QUICK_LOOKS || file->asked_at + RETRY_PAUSE < clock_now())
		look(file, locator);
}

static void stop_sharing(struct mapped_file *file)
{
	hashmap_remove(&file->registry->recent_by_id, file);
	list_remove(&file->recent);
	mapped_file_unref(file);
}

static void share(struct mapped_file *file)
{
	struct mapped_file *earlier = hashmap_get(&file->registry->recent_by_id, &file->id);

	if (earlier)
		stop_sharing(earlier);
	if (hashmap_put(&file->registry->recent_by_id, file) == 0)
		list_append(&file->registry->recent_files, &mapped_file_ref(file)->recent);
}

/* Whether an earlier look at the same inode serves this mapping too. */
static bool serves(const struct mapped_file *file, const struct mmap_event *mmap, uint64_t time)
{
	if (file->registry->config.recorded)
		return text_equal(file->path, mmap->path);
	return file->asked_at >= time;
}

struct mapped_file *mapped_file_get(struct modules *registry, const struct mmap_event *mmap,
				    const struct locator *locator, uint64_t time, bool is_new)
{
	const struct recorded_files *recorded = registry->config.recorded;
	struct mapped_file *file = hashmap_get(&registry->recent_by_id, &mmap->file);

	if (file && serves(file, mmap, time))
		return mapped_file_ref(file);

	size_t length =
		strlen(mmap->path) - (text_ends_with(mmap->path, DELETED) ? strlen(DELETED) : 0);

	file = calloc(1, sizeof(*file) + length + 1);
	if (!file)
		return NULL;
	file->registry = registry;
	file->id = mmap->file;
	file->references = 1;
	if (!recorded)
		file->mapped_at = is_new ? clock_to_wall(time) : 0;
	else if (mmap->build_id.size)
		file->build_id = mmap->build_id;
	else if (!recorded->root) /* an inode outlives a copy over it */
		file->mapped_at = recorded->ended;
	list_init(&file->waiters);
	memcpy(file->path, mmap->path, length);

	if (!text_equal(file->path, "[vdso]") || file->build_id.size) {
		look(file, locator);
		share(file);
	} else if (mmap->start > UINT32_MAX) { /* a 32-bit process has another image */
		file->module = module_ref(registry->vdso);
	}
	return file;
}

void mapped_files_expire(struct modules *registry, uint64_t now)
{
	list_for_each(struct mapped_file, file, &registry->recent_files, recent) {
		if (file->asked_at + SHARE_TIME > now)
			break;
		stop_sharing(file);
	}
}
