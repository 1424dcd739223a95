#include "host/image/debug_frame.h"

#include "host/image/debug_files.h"

#define MAX_CANDIDATES 8

struct frame_search {
	struct module *module;
	struct debug_link link;
	debug_frame_handler *handler;
	uint64_t passed; /* the paths that the opener has been through */
	unsigned offered;
	int envelope;
};

static void end(struct frame_search *search, const struct buffer *section)
{
	search->handler(search->module, section);
	closep(&search->envelope);
	module_unref(search->module);
	free(search);
}

static void ask_for_candidate(struct frame_search *search);

static void on_section(void *context, struct message *reply)
{
	if (reply->code == -ESTALE)
		ask_for_candidate(context);
	else
		end(context, &reply->body);
}

static void on_candidate(void *context, struct message *reply)
{
	struct frame_search *search = context;
	struct reader found = reader_of(reply->body.data, reply->body.size);
	struct buffer body = { 0 };

	search->passed = reader_u64(&found);
	closep(&search->envelope);
	search->envelope = take_fd(&reply->fd);
	if (reply->code == 0)
		buffer_append(&body, &search->link, sizeof(search->link));
	if (reply->code < 0 ||
	    helper_ask(search->module->registry->table_worker, REQUEST_DEBUG_FRAME, &body,
		       search->envelope, on_section, search) < 0)
		end(search, &(struct buffer){ 0 });
}

static void ask_for_candidate(struct frame_search *search)
{
	if (search->offered++ == MAX_CANDIDATES ||
	    debug_files_ask(search->module, &search->link, search->module->path, search->passed,
			    on_candidate, search) < 0)
		end(search, &(struct buffer){ 0 });
}

void debug_frame_find(struct module *module, const struct debug_link *link,
		      debug_frame_handler *handler)
{
	struct frame_search *search = malloc(sizeof(*search));

	if (!search) {
		handler(module, &(struct buffer){ 0 });
		return;
	}
	*search = (struct frame_search){ module_ref(module), *link, handler, .envelope = -1 };
	ask_for_candidate(search);
}
