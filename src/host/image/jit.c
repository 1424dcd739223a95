#include "host/image/jit.h"

#include "base/clock.h"
#include "base/log.h"

#define MAX_MAKERS 1024
#define AFTERLIFE (4 * SECOND) /* for samples that are still on their way */

struct code_list {
	int envelope; /* or -1 */
	uint64_t device;
};

/* The process that makes a module's code. */
struct maker {
	struct runtime_facts facts;
	uint64_t born;
	bool is_known;	    /* `facts` and `folder` are */
	int folder;	    /* an envelope of its /tmp, or -1 for ours */
	uint64_t ended_at;  /* or 0 */
	uint64_t looked_at; /* for the perf map */
	bool map_deleted;
	struct code_list map;
	struct code_list dump;
	struct open_request dump_request;
	char *dump_path; /* while it is worth trying to open */

	unsigned questions;  /* about the folder and the dump, that are with the opener */
	struct batch *batch; /* that waits for their answers, or NULL */
};

static void read_list(struct batch *batch);

static void on_names(void *context, struct parser_reply reply)
{
	struct batch *batch = context;
	struct maker *maker = batch->module->maker;

	/* Another may stand in its place, and the answers just given are then out of date. */
	if ((reply.flags & NAMES_DELETED) && !maker->map_deleted) {
		maker->map_deleted = true;
		maker->looked_at = 0;
		batch->names->stale_before = clock_now();
	}
	if (!reply.error && batch_take(batch, reply.parts) && batch->left)
		read_list(batch);
	else
		batch_end(batch, reply.error);
}

static void read_list(struct batch *batch)
{
	const struct maker *maker = batch->module->maker;
	const struct code_list *list = maker->dump.envelope >= 0 ? &maker->dump : &maker->map;

	if (list->envelope < 0) {
		batch_end(batch, 0);
		return;
	}

	struct parser_question question = batch_question(batch, on_names);

	question.list = &list->envelope;
	question.list_device = list->device;
	parser_ask(&question);
}

static void take_list(struct code_list *list, struct message *reply)
{
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct file_identity identity;

	reader_copy(&body, &identity, sizeof(identity));
	closep(&list->envelope);
	*list = (struct code_list){ take_fd(&reply->fd), identity.device };
}

static void on_map(void *context, struct message *reply)
{
	struct batch *batch = context;
	struct maker *maker = batch->module->maker;

	if (reply->code == 0) {
		take_list(&maker->map, reply);
		maker->map_deleted = false;
	} else if (reply->code == -EPERM || reply->code == -ESTALE || reply->code == -ENOEXEC) {
		log_warning(0, "/tmp/perf-%u.map of process %u is ignored: %s",
			    maker->facts.inner_pid, maker->facts.pid,
			    reply->code == -EPERM    ? "it belongs to another user"
			    : reply->code == -ESTALE ? "it is older than the process"
						     : "it is not a regular file");
	}
	read_list(batch);
}

/* Runtimes write a map when asked to, so look for one again for each profile, and at the end. */
static bool should_look(const struct module *module)
{
	const struct maker *maker = module->maker;

	return maker->is_known && maker->dump.envelope < 0 &&
	       (maker->map.envelope < 0 || maker->map_deleted) &&
	       maker->looked_at <= MAX(module->registry->names_doubted_at, maker->ended_at);
}

static void find_list(struct batch *batch)
{
	struct maker *maker = batch->module->maker;
	struct buffer body = { 0 };

	if (should_look(batch->module)) {
		maker->looked_at = clock_now();
		buffer_append(&body, &maker->facts, sizeof(maker->facts));
		if (helper_ask_on(batch->module->registry->opener, ANY_DEVICE, REQUEST_PERF_MAP,
				  &body, maker->folder, on_map, batch) == 0)
			return;
	}
	read_list(batch);
}

static void question_answered(struct module *module)
{
	struct maker *maker = module->maker;

	if (--maker->questions == 0 && maker->batch)
		find_list(TAKE(maker->batch));
	module_return(module);
}

static void on_facts(void *context, struct message *reply)
{
	struct module *module = context;
	struct maker *maker = module->maker;
	struct reader body = reader_of(reply->body.data, reply->body.size);

	if (reply->code == 0 && !maker->is_known) {
		reader_copy(&body, &maker->facts, sizeof(maker->facts));
		maker->folder = take_fd(&reply->fd);
		maker->is_known = true;
	}
	question_answered(module);
}

static void ask_for_facts(struct module *module)
{
	const struct files *files = &module->registry->files;

	module_borrow(module)->maker->questions++;
	files->source->find_maker(files->source, files->opener, module->maker->facts.pid,
				  module->maker->born, on_facts, module);
}

static void on_dump(void *context, struct message *reply)
{
	struct module *module = context;
	struct maker *maker = module->maker;

	/* The worker may be reading the first. */
	if (reply->code == 0 && maker->dump.envelope < 0)
		take_list(&maker->dump, reply);
	if (maker->dump.envelope >= 0 || error_is_of_reach(reply->code) ||
	    error_is_of_content(reply->code))
		free(TAKE(maker->dump_path));
	question_answered(module);
}

static void ask_for_dump(struct module *module)
{
	struct maker *maker = module->maker;

	if (maker->dump_path && files_open(&module->registry->files, &maker->dump_request,
					   maker->dump_path, on_dump, module) == 0)
		module_borrow(module)->maker->questions++;
}

/* What could not be had before, for want of descriptors or helpers, is asked for again. */
static void ask(struct batch *batch)
{
	struct maker *maker = batch->module->maker;

	if (!maker) {
		batch_end(batch, 0);
		return;
	}
	if (!maker->questions && !maker->is_known && !maker->ended_at)
		ask_for_facts(batch->module);
	if (!maker->questions)
		ask_for_dump(batch->module);
	if (maker->questions)
		maker->batch = batch;
	else
		find_list(batch);
}

static bool doubts(const struct module *module, UNUSED const struct name *name)
{
	return module->maker;
}

const struct supplier list_supplier = { .ask = ask, .doubts = doubts };

struct module *jit_module_new(struct modules *registry, uint32_t pid, uint64_t born)
{
	CLEANUP(freep)
	struct maker *maker = registry->maker_count < MAX_MAKERS ? malloc(sizeof(*maker)) : NULL;
	struct module *module = maker ? modules_make(registry, RUNTIME_PERF_MAP) : NULL;

	if (!module)
		return NULL;
	*maker = (struct maker){
		{ pid }, born, .folder = -1, .map.envelope = -1, .dump.envelope = -1
	};
	module->maker = TAKE(maker);
	registry->maker_count++;
	ask_for_facts(module);
	return module;
}

void jit_module_add_dump(struct module *module, const struct locator *locator,
			 const struct file_id *file, const char *path)
{
	struct maker *maker = module->maker;

	if (!maker || maker->dump.envelope >= 0)
		return;
	free(maker->dump_path);
	maker->dump_path = strdup(path);
	maker->dump_request = (struct open_request){ OPEN_JITDUMP, *locator, *file };
	ask_for_dump(module);
}

void jit_module_end(struct module *module)
{
	if (!module->maker)
		return;
	module->maker->ended_at = clock_now();
	names_refresh(module->names);
	module_wants_names(module);
}

bool jit_module_has_list(const struct module *module)
{
	const struct maker *maker = module->maker;

	return maker && (maker->map.envelope >= 0 || maker->dump.envelope >= 0);
}

void jit_module_expire(struct module *module, uint64_t now)
{
	const struct maker *maker = module->maker;

	if (maker && maker->ended_at && maker->ended_at + AFTERLIFE < now &&
	    !module->file.borrowers && !module->names->queue.count)
		jit_module_release(module);
}

void jit_module_release(struct module *module)
{
	CLEANUP(freep) struct maker *maker = TAKE(module->maker);

	if (!maker)
		return;
	closep(&maker->folder);
	closep(&maker->map.envelope);
	closep(&maker->dump.envelope);
	free(maker->dump_path);
	module->registry->maker_count--;
}
