#include "host/file/mapped_file.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define SHARE_TIME SECOND
#define PUT_OFF_SHARE_TIME (8 * MILLISECOND) /* a file written meanwhile loses its names */
#define QUICK_LOOKS 2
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
	if (file->module)
		module_stand_in(file->module, &file->build_id);
	return file->module;
}

/* Where stat(2) gives another device, as in btrfs's snapshots, files can have one key. */
static void remember_look(const struct mapped_file *file)
{
	struct hashmap *known = &file->registry->by_mapping;

	if (file->module->file.identity.device != file->id.device)
		return;
	hashmap_remove(known, file->module);
	file->module->found_by = (struct mapping_key){ file->id, file->offset };
	file->module->found_at = file->asked_at;
	(void)hashmap_put(known, file->module); /* or there is another */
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
	module_hold(file->module, take_fd(&reply->fd));
	remember_look(file);
}

static void note_failure(struct mapped_file *file, int error)
{
	log_debug(error, "cannot open %s: %m", file->path);
	retry_fail(&file->retry, error, file->registry->files.now);
	if (mapped_file_module(file) && file->module->file.unreachable)
		file->module->file.error = error;
}

static void end_look(struct mapped_file *file)
{
	file->looking = false;
	file->registry->looks--;
	waiters_wake(&file->waiters);
	mapped_file_unref(file);
}

static void on_opened(void *context, struct message *reply)
{
	struct mapped_file *file = context;

	if (reply->code == 0)
		adopt(file, reply);
	else if (reply->code == -ENOEXEC)
		set_module(file, module_ref(file->registry->jit));
	else
		note_failure(file, reply->code);
	end_look(file);
}

static int ask_to_open(struct mapped_file *file, const struct locator *locator)
{
	struct open_request request = { OPEN_MAPPED,
					*locator,
					file->id,
					file->mapped_at,
					.build_id = file->build_id,
					.expected.base = file->offset };

	return files_open(&file->registry->files, &request, file->path, on_opened, file);
}

/* The cheap kind of look: a file that is held keeps its inode, so only its content is in doubt. */
struct glance {
	struct mapped_file *file;
	struct module *held;
	struct locator locator;
};

static bool shows_no_change(const struct message *reply, const struct file *held)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct file_identity now;

	reader_copy(&body, &now, sizeof(now));
	return reply->code == 0 && held->envelope >= 0 && now.inode == held->identity.inode &&
	       now.changed == held->identity.changed;
}

static void on_glanced(void *context, struct message *reply)
{
	CLEANUP(freep) struct glance *glance = context;
	struct mapped_file *file = glance->file;

	if (shows_no_change(reply, &glance->held->file)) {
		set_module(file, module_ref(glance->held));
		module_hold(file->module, -1);
		remember_look(file);
		end_look(file);
		return;
	}

	int r = ask_to_open(file, &glance->locator);

	if (r < 0)
		on_opened(file, &(struct message){ .code = r, .fd = -1 });
}

static bool ask_to_glance(struct mapped_file *file, const struct locator *locator,
			  struct module *held)
{
	struct glance *glance = malloc(sizeof(*glance));
	struct file_question question = { file->registry->opener, REQUEST_GLANCE,
					  .handler = on_glanced, .context = glance };

	if (!glance)
		return false;
	*glance = (struct glance){ file, held, *locator };
	buffer_append(&question.body, locator, sizeof(*locator));
	if (file_ask(&held->file, &question) == 0)
		return true;
	free(glance);
	return false;
}

/* `held` is the module that it most likely has, or NULL. */
static void look(struct mapped_file *file, const struct locator *locator, struct module *held)
{
	file->looks++;
	file->asked_at = clock_now();

	int r = held && ask_to_glance(file, locator, held) ? 0 : ask_to_open(file, locator);

	if (r < 0) {
		note_failure(file, r);
		return;
	}
	mapped_file_ref(file)->looking = true;
	file->registry->looks++;
}

/* What the opener found the last time that it looked at such a mapping, unless this is newer. */
static struct module *found_earlier(const struct mapped_file *file)
{
	struct module *module = hashmap_get(&file->registry->by_mapping,
					    &(struct mapping_key){ file->id, file->offset });

	if (!module || file->build_id.size || !text_equal(module->path, file->path) ||
	    (file->mapped_at && module->file.identity.modified > file->mapped_at))
		return NULL;
	return module;
}

/* A look would also hold the file. One that no walk has met yet is opened when the first does. */
static bool needs_holding(const struct module *module)
{
	return module->image && !module->names->is_whole;
}

static bool allows_a_glance(const struct module *module)
{
	const struct file *file = &module->file;

	return file->envelope >= 0 && file->identity.trust == TRUST_TIMES &&
	       !file->files->source->look_lasts(module->found_at, NEVER);
}

void mapped_file_look(struct mapped_file *file, const struct locator *locator)
{
	if (!file->is_put_off)
		return;
	file->is_put_off = false;

	struct module *earlier = found_earlier(file);

	/* Every process maps libc, and most were started before the last look at it. */
	if (earlier && earlier->found_at >= file->since && !needs_holding(earlier)) {
		set_module(file, module_ref(earlier));
		file->asked_at = earlier->found_at;
	} else {
		look(file, locator, earlier && allows_a_glance(earlier) ? earlier : NULL);
	}
}

void mapped_file_retry(struct mapped_file *file, const struct locator *locator)
{
	const struct module *module = file->module;

	if (file->looking || !file->looks ||
	    (module && (!module->file.unreachable || module->kind == FRAME_JIT)))
		return;

	const struct files *files = &file->registry->files;

	if (error_is_of_reach(file->retry.error) &&
	    files->source->look_lasts(file->asked_at, NEVER))
		return;
	if (file->looks < QUICK_LOOKS || !retry_error(&file->retry, files->now))
		look(file, locator, NULL);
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

	if (earlier && file->is_put_off && !earlier->is_put_off && earlier->asked_at >= file->since)
		return;
	if (earlier)
		stop_sharing(earlier);
	if (hashmap_put(&file->registry->recent_by_id, file) == 0)
		list_append(&file->registry->recent_files, &mapped_file_ref(file)->recent);
}

/* A file with several links is a module under each of its paths. */
static bool has_path(const struct mapped_file *file, const char *path, size_t length)
{
	return strncmp(file->path, path, length) == 0 && !file->path[length];
}

struct mapped_file *mapped_file_get(struct modules *registry, const struct mmap_event *mmap,
				    const struct locator *locator, uint64_t time, bool is_new)
{
	const struct file_source *source = registry->files.source;
	struct mapped_file *file = hashmap_get(&registry->recent_by_id, &mmap->file);
	size_t length =
		strlen(mmap->path) - (text_ends_with(mmap->path, DELETED) ? strlen(DELETED) : 0);
	struct open_request proof = { 0 };

	/*
	 * Each offset may be in another ELF file within this one. A file without a name is not
	 * searched for those: it is most often a JIT's, with thousands of mappings.
	 */
	uint64_t offset = mmap->path[length] ? 0 : mmap->offset;

	if (file && has_path(file, mmap->path, length) && file->offset == offset &&
	    source->look_lasts(file->asked_at, time) && (!file->mapped_at || file->since <= time)) {
		if (locator)
			mapped_file_look(file, locator);
		return mapped_file_ref(file);
	}
	file = calloc(1, sizeof(*file) + length + 1);
	if (!file)
		return NULL;
	file->registry = registry;
	file->id = mmap->file;
	file->offset = offset;
	file->references = 1;
	file->since = time;
	source->expect(source, mmap, is_new ? time : 0, &proof);
	file->mapped_at = proof.mapped_at;
	file->build_id = proof.build_id;
	list_init(&file->waiters);
	memcpy(file->path, mmap->path, length);

	if (!text_equal(file->path, "[vdso]") || file->build_id.size) {
		file->is_put_off = true;
		file->asked_at = time + PUT_OFF_SHARE_TIME;
		if (locator)
			mapped_file_look(file, locator);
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
