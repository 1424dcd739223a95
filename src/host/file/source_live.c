/* The files of running processes, which are reached through /proc and may change at any time. */
#include "base/clock.h"
#include "host/file/retry.h"
#include "host/file/source.h"

static void expect(UNUSED const struct file_source *source, UNUSED const struct mmap_event *mmap,
		   uint64_t made_at, struct open_request *request)
{
	request->mapped_at = made_at ? clock_to_wall(made_at) : 0;
}

static bool look_lasts(uint64_t looked_at, uint64_t time)
{
	return looked_at >= time;
}

static void write_open(UNUSED const struct file_source *source, struct open_request request,
		       const char *path, UNUSED const struct debug_folders *folders,
		       struct buffer *body)
{
	buffer_append(body, &request, sizeof(request));
	buffer_append_string(body, path);
}

static const char *place_search(UNUSED const struct file_source *source,
				const struct locator *locator, struct debug_request *request)
{
	request->pid = locator->pid;
	request->tid = locator->tid;
	return NULL;
}

struct maker_question {
	struct runtime_facts guess;
	reply_handler *handler;
	void *context;
};

/* A process that has gone is taken to have been one like ours. */
static void on_maker(void *context, struct message *reply)
{
	CLEANUP(freep) struct maker_question *question = context;

	if (reply->code == -ESRCH || reply->code == -EPERM || error_is_of_reach(reply->code)) {
		reply->code = 0;
		buffer_append(&reply->body, &question->guess, sizeof(question->guess));
	} else if (reply->code == 0 && reply->fd < 0) {
		reply->code = -EMFILE;
	}
	question->handler(question->context, reply);
}

static void find_maker(UNUSED const struct file_source *source, struct helper *opener, uint32_t pid,
		       uint64_t born, reply_handler *handler, void *context)
{
	struct maker_question *question = malloc(sizeof(*question));
	struct buffer body = { 0 };
	int r = -ENOMEM;

	if (question) {
		*question = (struct maker_question){ { pid, pid, getuid(), clock_to_wall(born) },
						     handler,
						     context };
		buffer_append(&body, &pid, sizeof(pid));
		r = helper_ask_on(opener, ANY_DEVICE, REQUEST_RUNTIME, &body, -1, on_maker,
				  question);
	}
	if (r < 0) {
		free(question);
		handler(context, &(struct message){ .code = r, .fd = -1 });
	}
}

const struct file_source live_files = { expect, look_lasts, write_open, place_search, find_maker };
