#include "host/file/file.h"

#include "base/clock.h"
#include "base/log.h"

#define MAX_HELD 256
#define HOLD_TIME (4 * SECOND)

struct job {
	struct list link;
	struct file *file;
	struct file_question question;
	bool has_file;
	bool worker_died;
};

void file_let_go(struct file *file)
{
	if (file->envelope < 0)
		return;
	closep(&file->envelope);
	list_remove(&file->held);
	file->files->held_count--;
}

void files_expire(struct files *files)
{
	list_for_each(struct file, file, &files->held, held) {
		if (files->held_count <= MAX_HELD && file->held_since + HOLD_TIME > files->now)
			break;
		files->last_chance(file);
		if (!file->borrowers)
			file_let_go(file);
	}
}

void file_hold(struct file *file, int envelope)
{
	if (file->envelope >= 0) {
		closep(&envelope);
	} else {
		file->envelope = envelope;
		file->files->held_count++;
	}
	file->reopening = (struct retry){ 0 };
	file->held_since = clock_now();
	list_append(&file->files->held, &file->held);
}

int files_open(struct files *files, const struct open_request *request, const char *path,
	       reply_handler *handler, void *context)
{
	struct buffer body = { 0 };

	/* A file that is only opened again may be one whose last chance this is. */
	if (files->held_count > MAX_HELD && request->source == OPEN_MAPPED &&
	    !request->expected.inode)
		files_expire(files);
	files->source->write_open(files->source, *request, path, files->debug_folders, &body);
	return helper_ask_on(files->opener, request->file.device, REQUEST_OPEN, &body, -1, handler,
			     context);
}

static void job_free(struct job *job)
{
	list_remove(&job->link);
	buffer_release(&job->question.body);
	job->file->borrowers--;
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

	job->file->readers -= job->has_file;
	/* The file that we held has been overwritten. */
	if (reply->code == -EBADF && job->has_file && !job->file->readers)
		file_let_go(job->file);
	if (reply->code == -EBADF && !job->has_file) {
		job->question.try_without_file = false;
		again = true;
	} else if (reply->code == -EPIPE && !job->worker_died) {
		again = job->worker_died = true;
	}
	if (again)
		reply->code = job_start(job);
	if (again && reply->code == 0)
		return;
	if (reply->code == -EBADF)
		reply->code = -ENOENT;
	job_finish(job, reply);
}

static int job_send(struct job *job)
{
	struct file *file = job->file;
	struct buffer body = { 0 };

	buffer_append(&body, job->question.body.data, job->question.body.size);

	int r = helper_ask_on(job->question.worker, file->id.device, job->question.type, &body,
			      file->envelope, on_answer, job);

	if (r == 0) {
		job->has_file = file->envelope >= 0;
		file->readers += job->has_file;
	}
	return r;
}

/* What stands at the place of our file says nothing of what ours holds. */
static int reopening_error(const struct message *reply)
{
	if (reply->code == 0)
		return reply->fd < 0 ? -EMFILE : 0;
	return reply->code == -ESTALE || error_is_of_content(reply->code) ? -ENOENT : reply->code;
}

static void on_reopened(void *context, struct message *reply)
{
	struct file *file = context;
	int error = reopening_error(reply);
	struct job *job;

	if (error) {
		log_debug(error, "cannot open %s again: %m", file->path);
		retry_fail(&file->reopening, error, file->files->now);
	} else {
		file_hold(file, take_fd(&reply->fd));
	}
	while ((job = list_first(&file->jobs, struct job, link))) {
		list_remove(&job->link);

		int r = file->envelope >= 0 ? job_send(job) : error;

		if (r < 0)
			job_finish(job, &(struct message){ .code = r, .fd = -1 });
	}
}

static int job_start(struct job *job)
{
	struct file *file = job->file;
	struct open_request request = { file->source, file->locator, file->id,
					.expected = file->identity, .build_id = file->build_id };

	if (file->unreachable)
		return -ENOENT;
	if (file->envelope >= 0 || job->question.try_without_file)
		return job_send(job);

	int r = retry_error(&file->reopening, file->files->now);

	if (r == 0 && list_empty(&file->jobs))
		r = files_open(file->files, &request, file->path, on_reopened, file);
	if (r == 0)
		list_append(&file->jobs, &job->link);
	return r;
}

int file_ask(struct file *file, struct file_question *question)
{
	struct job *job = question->body.failed ? NULL : calloc(1, sizeof(*job));

	if (!job) {
		buffer_release(&question->body);
		return -ENOMEM;
	}
	file->borrowers++;
	job->file = file;
	job->question = *question;
	job->question.body = buffer_take(&question->body);

	int r = job_start(job);

	if (r < 0)
		job_free(job);
	return r;
}
