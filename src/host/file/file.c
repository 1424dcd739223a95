#include "host/file/file.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/image/names.h"

#define MAX_HELD 256
#define HOLD_TIME (4 * SECOND)
#define REOPEN_PAUSE SECOND /* after a failure */

struct job {
	struct list link;
	struct module *module;
	struct module_question question;
	bool has_file;
	bool worker_died;
};

void module_file_release(struct module *module)
{
	if (module->file.envelope < 0)
		return;
	closep(&module->file.envelope);
	list_remove(&module->file.held);
	module->registry->held_count--;
}

void module_files_expire(struct modules *registry, uint64_t now)
{
	list_for_each(struct module, module, &registry->held, file.held) {
		if (registry->held_count <= MAX_HELD && module->file.held_since + HOLD_TIME > now)
			break;
		module_ask_names(module); /* this may be the last chance */
		if (!module->file.borrowers)
			module_file_release(module);
	}
}

void module_file_hold(struct module *module, int envelope)
{
	struct module_file *file = &module->file;

	if (file->envelope >= 0) {
		close(envelope);
	} else {
		file->envelope = envelope;
		module->registry->held_count++;
	}
	file->failed_at = 0;
	file->held_since = clock_now();
	list_append(&module->registry->held, &file->held);
}

int modules_open(struct modules *registry, const struct open_request *request, const char *path,
		 reply_handler *handler, void *context)
{
	const struct recorded_files *recorded = registry->config.recorded;
	const struct debug_folders *folders = &registry->config.naming.debug_folders;
	struct open_request sent = *request;
	struct buffer body = { 0 };

	if (registry->held_count > MAX_HELD)
		module_files_expire(registry, clock_now());
	sent.is_recorded = recorded;
	buffer_append(&body, &sent, sizeof(sent));
	buffer_append_string(&body, path);
	if (recorded) {
		buffer_append_string(&body, recorded->root);
		for (size_t i = 0; i < folders->count; i++)
			buffer_append_string(&body, folders->paths[i]);
		if (recorded->cache)
			buffer_append_string(&body, recorded->cache);
	}
	return helper_ask_on(registry->opener, request->file.device, REQUEST_OPEN, &body, -1,
			     handler, context);
}

static void job_free(struct job *job)
{
	list_remove(&job->link);
	buffer_release(&job->question.body);
	module_unref(job->module);
	free(job);
}

static void job_finish(struct job *job, struct message *reply)
{
	list_remove(&job->link);
	job->question.handler(job->question.context, reply);
	job_free(job);
}

static int job_start(struct job *job);

static void on_answer(void *context, struct message *reply)
{
	struct job *job = context;
	bool again = false;

	job->module->file.borrowers -= job->has_file;
	/* The file that we held has been overwritten. */
	if (reply->code == -EBADF && job->has_file && !job->module->file.borrowers)
		module_file_release(job->module);
	if (reply->code == -EBADF && !job->has_file) {
		job->question.try_without_file = false;
		again = true;
	} else if (reply->code == -EPIPE && !job->worker_died) {
		again = job->worker_died = true;
	}
	if (again && job_start(job) == 0)
		return;
	if (reply->code == -EBADF)
		reply->code = -ENOENT;
	job_finish(job, reply);
}

static int job_send(struct job *job)
{
	struct module_file *file = &job->module->file;
	struct buffer body = { 0 };

	buffer_append(&body, job->question.body.data, job->question.body.size);

	int r = helper_ask_on(job->question.worker, file->id.device, job->question.type, &body,
			      file->envelope, on_answer, job);

	if (r == 0) {
		job->has_file = file->envelope >= 0;
		file->borrowers += job->has_file;
	}
	return r;
}

static void on_reopened(void *context, struct message *reply)
{
	struct module *module = module_ref(context);
	struct job *job;

	if (reply->code == 0 && reply->fd >= 0) {
		module_file_hold(module, take_fd(&reply->fd));
	} else {
		log_debug(reply->code, "cannot open %s again: %m", module->path);
		module->file.failed_at = clock_now();
	}
	while ((job = list_first(&module->file.jobs, struct job, link))) {
		list_remove(&job->link);

		int r = module->file.envelope >= 0 ? job_send(job) : -ENOENT;

		if (r < 0)
			job_finish(job, &(struct message){ .code = r, .fd = -1 });
	}
	module_unref(module);
}

static int job_start(struct job *job)
{
	struct module *module = job->module;
	struct module_file *file = &module->file;

	if (file->unreachable)
		return -ENOENT;
	if (file->envelope >= 0 || job->question.try_without_file)
		return job_send(job);
	if (file->failed_at && file->failed_at + REOPEN_PAUSE > clock_now())
		return -ENOENT;
	if (list_empty(&file->jobs)) {
		struct open_request request = { file->source, file->locator, file->id,
						.expected = module->identity,
						.build_id = file->build_id };
		int r = modules_open(module->registry, &request, module->path, on_reopened, module);

		if (r < 0)
			return -ENOENT;
	}
	list_append(&file->jobs, &job->link);
	return 0;
}

int module_ask(struct module *module, struct module_question *question)
{
	struct job *job = question->body.failed ? NULL : calloc(1, sizeof(*job));

	if (!job) {
		buffer_release(&question->body);
		return -ENOMEM;
	}
	job->module = module_ref(module);
	job->question = *question;
	job->question.body = buffer_take(&question->body);

	int r = job_start(job);

	if (r < 0)
		job_free(job);
	return r;
}
