#include "host/image/jit.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/file/file.h"
#include "host/image/names.h"

#define MAX_RUNTIMES 1024
#define AFTERLIFE (4 * SECOND) /* for samples that are still on their way */

struct runtime {
	struct runtime_facts facts;
	uint64_t ended_at;  /* or 0 */
	uint64_t looked_at; /* for the perf map */
	bool map_deleted;

	/* Envelopes, or -1. */
	int folder;
	struct name_source map;
	struct name_source dump;

	unsigned questions; /* about the folder and the dump, that are with the opener */
	bool search_waits;  /* for their answers */
	source_handler *handler;
};

static void hand_over(struct module *module)
{
	struct runtime *runtime = module->runtime;
	const struct name_source *list =
		runtime->dump.envelope >= 0 ? &runtime->dump : &runtime->map;

	runtime->handler(module, list->envelope >= 0 ? list : NULL);
}

static void take_list(struct name_source *list, struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct file_identity identity;

	reader_copy(&body, &identity, sizeof(identity));
	closep(&list->envelope);
	*list = (struct name_source){ take_fd(&reply->fd), identity.device };
}

static void on_map(void *context, struct message *reply)
{
	struct module *module = context;
	struct runtime *runtime = module->runtime;

	if (reply->code == 0) {
		take_list(&runtime->map, reply);
		runtime->map_deleted = false;
	} else if (reply->code == -EPERM || reply->code == -ESTALE || reply->code == -ENOEXEC) {
		log_warning(0, "/tmp/perf-%u.map of process %u is ignored: %s",
			    runtime->facts.inner_pid, runtime->facts.pid,
			    reply->code == -EPERM    ? "it belongs to another user"
			    : reply->code == -ESTALE ? "it is older than the process"
						     : "it is not a regular file");
	}
	hand_over(module);
}

/* Runtimes write a map when asked to, so look for one again for each profile, and at the end. */
static bool should_look(const struct module *module)
{
	const struct runtime *runtime = module->runtime;

	/* Our own /tmp says nothing about another host's processes. */
	if (module->registry->config.recorded && runtime->folder < 0)
		return false;
	return runtime->dump.envelope < 0 && (runtime->map.envelope < 0 || runtime->map_deleted) &&
	       runtime->looked_at <= MAX(module->registry->names_doubted_at, runtime->ended_at);
}

static void find_list(struct module *module)
{
	struct runtime *runtime = module->runtime;
	struct buffer body = { 0 };

	if (should_look(module)) {
		runtime->looked_at = clock_now();
		buffer_append(&body, &runtime->facts, sizeof(runtime->facts));
		if (helper_ask_on(module->registry->opener, ANY_DEVICE, REQUEST_PERF_MAP, &body,
				  runtime->folder, on_map, module) == 0)
			return;
	}
	hand_over(module);
}

void jit_module_find_list(struct module *module, source_handler *handler)
{
	if (!module->runtime) {
		handler(module, NULL);
		return;
	}
	module->runtime->handler = handler;
	module->runtime->search_waits = module->runtime->questions > 0;
	if (!module->runtime->search_waits)
		find_list(module);
}

static void question_asked(struct module *module)
{
	module_ref(module)->runtime->questions++;
}

static void question_answered(struct module *module)
{
	struct runtime *runtime = module->runtime;

	if (--runtime->questions == 0 && runtime->search_waits)
		jit_module_find_list(module, runtime->handler);
	module_unref(module);
}

static void on_facts(void *context, struct message *reply)
{
	struct module *module = context;
	struct runtime *runtime = module->runtime;
	struct reader body = reader_of(reply->body.data, reply->body.size);

	if (reply->code == 0) {
		reader_copy(&body, &runtime->facts, sizeof(runtime->facts));
		runtime->folder = take_fd(&reply->fd);
	}
	question_answered(module);
}

struct module *jit_module_new(struct modules *registry, uint32_t pid, bool live, uint64_t born)
{
	CLEANUP(freep)
	struct runtime *runtime =
		registry->runtime_count < MAX_RUNTIMES ? malloc(sizeof(*runtime)) : NULL;
	struct module *module = runtime ? modules_make(registry, "[jit]", FRAME_JIT) : NULL;
	struct buffer body = { 0 };

	if (!module)
		return NULL;
	/* If the process cannot be asked, it is taken to have been one like ours. */
	*runtime = (struct runtime){
		.facts = { pid, pid, getuid(), live ? clock_to_wall(born) : 0 },
		.folder = -1,
		.map.envelope = -1,
		.dump.envelope = -1,
	};
	module->runtime = TAKE(runtime);
	registry->runtime_count++;
	if (!live) {
		module->runtime->folder = fcntl(registry->config.recorded->tmp, F_DUPFD_CLOEXEC, 0);
		return module;
	}
	buffer_append(&body, &pid, sizeof(pid));
	if (helper_ask_on(registry->opener, ANY_DEVICE, REQUEST_RUNTIME, &body, -1, on_facts,
			  module) == 0)
		question_asked(module);
	return module;
}

static void on_dump(void *context, struct message *reply)
{
	struct module *module = context;

	/* The worker may be reading the first. */
	if (reply->code == 0 && module->runtime->dump.envelope < 0)
		take_list(&module->runtime->dump, reply);
	question_answered(module);
}

void jit_module_add_dump(struct module *module, const struct locator *locator,
			 const struct file_id *file, const char *path)
{
	struct open_request request = { OPEN_JITDUMP, *locator, *file };

	if (module->runtime && module->runtime->dump.envelope < 0 &&
	    modules_open(module->registry, &request, path, on_dump, module) == 0)
		question_asked(module);
}

void jit_module_end(struct module *module)
{
	if (!module->runtime)
		return;
	module->runtime->ended_at = clock_now();
	module_names_refresh(module);
}

void jit_module_list_deleted(struct module *module)
{
	struct runtime *runtime = module->runtime;

	/* Another may stand in its place, and the answers just given are then out of date. */
	if (!runtime->map_deleted) {
		runtime->looked_at = 0;
		module->names.stale_before = clock_now();
	}
	runtime->map_deleted = true;
}

bool jit_module_has_list(const struct module *module)
{
	const struct runtime *runtime = module->runtime;

	return runtime && (runtime->map.envelope >= 0 || runtime->dump.envelope >= 0);
}

void jit_module_expire(struct module *module, uint64_t now)
{
	const struct runtime *runtime = module->runtime;

	if (runtime && runtime->ended_at && runtime->ended_at + AFTERLIFE < now &&
	    !runtime->questions && !module->names.queue.count)
		jit_module_release(module);
}

void jit_module_release(struct module *module)
{
	CLEANUP(freep) struct runtime *runtime = TAKE(module->runtime);

	if (!runtime)
		return;
	closep(&runtime->folder);
	closep(&runtime->map.envelope);
	closep(&runtime->dump.envelope);
	module->registry->runtime_count--;
}
