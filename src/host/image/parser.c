#include "host/image/parser.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/image/debug_search.h"

#define MAX_RESTARTS 3
#define LONGEST_KEEP MINUTE

struct inquiry {
	struct parser_question question;
	struct names *stage; /* the names asked about, or the ancestor that is being loaded */
	struct debug_search *search; /* for the stage's debug file */
	unsigned restarts;
};

static size_t debug_file_count(const struct names *names)
{
	size_t count = 0;

	while ((names = names->parent))
		count++;
	return count;
}

bool names_take_head(struct names *names, struct module *module, struct reader head)
{
	struct layout layout;

	if (!head.size && names->parent) {
		names->retry = (struct retry){ -ENOEXEC, .not_before = NEVER };
		return true;
	}

	uint32_t part_size = reader_u32(&head);

	reader_copy(&head, &layout, sizeof(layout));
	if (head.failed || !part_size || !image_set_layout(module->image, &layout))
		return false;

	struct debug_link link;

	debug_link_read(reader_slice(&head, reader_left(&head)), &link);
	if (!names->part_size && debug_file_count(names) < DEBUG_LINK_MAX_FILES)
		debug_link_write(&link, &names->wanted);
	names->part_size = names->part_size ?: part_size;
	return true;
}

static void keep_head(const struct inquiry *inquiry, struct reader head)
{
	struct digest key = names_head_key(inquiry->stage);

	if (inquiry->stage->is_cached)
		cache_put(&inquiry->question.module->registry->cache, &key, head.data, head.size);
}

static void finish(struct inquiry *inquiry, struct parser_reply reply)
{
	struct parser_question question = inquiry->question;

	debug_search_free(inquiry->search);
	free(inquiry);
	buffer_release(&question.places);
	question.handler(question.context, reply);
}

static void fail(struct inquiry *inquiry, int error)
{
	struct module *module = inquiry->question.module;
	struct names *stage = inquiry->stage;

	if (inquiry->search &&
	    (error == -ESTALE || error == -ENODATA || error_is_of_content(error))) {
		names_take_head(stage, module, (struct reader){ 0 });
		keep_head(inquiry, (struct reader){ 0 });
	} else if (error_is_of_content(error)) {
		log_warning(error, "the code of %s will have no names: %m", module->path);
	}
	/* Other modules may reach their files, on other devices. */
	if (!error_is_of_reach(error) && error != -EHOSTDOWN)
		retry_fail(&stage->retry, error, module_now(module));
	finish(inquiry, (struct parser_reply){ error });
}

static reply_handler on_reply;

static struct buffer request_for(const struct inquiry *inquiry)
{
	const struct parser_question *question = &inquiry->question;
	const struct modules *registry = question->module->registry;
	const struct names *stage = inquiry->stage;
	struct names_request request = {
		.key = stage->key,
		.changed = stage->parent ? 0 : question->module->file.identity.changed,
		.runtime = question->module->runtime,
		.style = registry->config.naming.style,
		.version = question->version,
	};
	struct buffer body = { .failed = question->places.failed };

	if (stage->parent)
		request.parent = stage->parent->key;
	if (question->names->is_cached && cache_takes_values(&registry->cache))
		request.extent = question->is_ahead ? EXTENT_PART : EXTENT_PART_IF_QUICK;
	buffer_append(&body, &request, sizeof(request));
	if (stage == question->names && question->places.size)
		buffer_append(&body, question->places.data, question->places.size);
	return body;
}

static void ask_stage(struct inquiry *inquiry)
{
	const struct parser_question *question = &inquiry->question;
	const struct debug_search *search = inquiry->search;
	struct module *module = question->module;
	struct helper *worker = module_runtime(module)->outline ? module->registry->name_worker
								: module->registry->list_worker;
	struct buffer body = request_for(inquiry);
	int r;

	if (question->list)
		r = helper_ask_on(worker, question->list_device, REQUEST_NAMES, &body,
				  *question->list, on_reply, inquiry);
	else if (inquiry->stage->parent)
		r = helper_ask_on(worker, search ? search->device : NO_DEVICE, REQUEST_NAMES, &body,
				  search ? search->envelope : -1, on_reply, inquiry);
	else
		r = file_ask(&module->file, &(struct file_question){ worker, REQUEST_NAMES, body,
								     true, on_reply, inquiry });
	if (r < 0)
		fail(inquiry, r);
}

static void on_candidate(void *context, int error)
{
	struct inquiry *inquiry = context;
	struct digest key = debug_search_key(inquiry->search, &inquiry->stage->parent->key);

	if (error)
		finish(inquiry, (struct parser_reply){ error });
	else if (digests_equal(&key, &inquiry->stage->key))
		ask_stage(inquiry);
	else
		debug_search_next(inquiry->search);
}

/* Goes on to the child of `loaded`, or with NULL to the first ancestor. */
static void load_after(struct inquiry *inquiry, const struct names *loaded)
{
	inquiry->stage = inquiry->question.names;
	while (inquiry->stage->parent != loaded)
		inquiry->stage = inquiry->stage->parent;
	debug_search_free(TAKE(inquiry->search));

	int error = retry_error(&inquiry->stage->retry, module_now(inquiry->question.module));

	if (error)
		finish(inquiry, (struct parser_reply){ error });
	else if (!loaded)
		ask_stage(inquiry);
	else if ((inquiry->search =
			  debug_search_new(inquiry->question.module, &loaded->wanted,
					   module_link_origin(inquiry->question.module, loaded),
					   on_candidate, inquiry)))
		debug_search_next(inquiry->search);
	else
		fail(inquiry, -ENOMEM);
}

static bool take_reply(struct inquiry *inquiry, struct reader *body, struct names_reply *ret)
{
	struct module *module = inquiry->question.module;
	struct modules *registry = module->registry;
	bool had_head = inquiry->stage->part_size;

	reader_copy(body, ret, sizeof(*ret));

	struct reader head = reader_slice(body, ret->head_size);

	if (!module_runtime(module)->outline)
		return !body->failed;
	if (!head.size || !names_take_head(inquiry->stage, module, head))
		return false;
	if (!had_head && !(ret->flags & NAMES_DOUBTFUL))
		keep_head(inquiry, head);
	if (ret->flags & NAMES_PARSED) {
		log_debug(0, "parsed %s%s for the names of %s",
			  *inquiry->stage->path ? inquiry->stage->path : "the file",
			  had_head ? " again" : "", module->path);
		registry->files_parsed++;
	}
	registry->parser_needed_until =
		MAX(registry->parser_needed_until, clock_now() + MIN(ret->kept_for, LONGEST_KEEP));
	return true;
}

/* file_ask() does as much for a module's own file. */
static bool should_restart(struct inquiry *inquiry, int error)
{
	return (inquiry->stage->parent || inquiry->question.list) &&
	       (error == -EBADF || error == -ESRCH || error == -EPIPE) &&
	       inquiry->restarts++ <
		       (inquiry->question.list ? 1 : MAX_RESTARTS - (error == -EPIPE));
}

static void on_reply(void *context, struct message *reply)
{
	struct inquiry *inquiry = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct names_reply about;

	if (should_restart(inquiry, reply->code)) {
		load_after(inquiry, NULL);
	} else if (reply->code < 0 || !take_reply(inquiry, &body, &about)) {
		fail(inquiry, reply->code ?: -EPROTO);
	} else if (inquiry->stage != inquiry->question.names) {
		load_after(inquiry, inquiry->stage);
	} else {
		inquiry->stage->retry = (struct retry){ 0 };
		finish(inquiry, (struct parser_reply){ 0, about.flags, body });
	}
}

void parser_ask(struct parser_question *question)
{
	int error = retry_error(&question->names->retry, module_now(question->module));
	struct inquiry *inquiry = error ? NULL : malloc(sizeof(*inquiry));

	if (!inquiry) {
		buffer_release(&question->places);
		question->handler(question->context, (struct parser_reply){ error ?: -ENOMEM });
		return;
	}
	*inquiry = (struct inquiry){ .question = *question, .stage = question->names };
	inquiry->question.places = buffer_take(&question->places);
	ask_stage(inquiry);
}

static void on_expired(UNUSED void *context, UNUSED struct message *reply)
{
}

void parser_tick(struct modules *registry, uint64_t now)
{
	if (now + name_role.linger < registry->parser_needed_until)
		(void)helper_ask(registry->name_worker, REQUEST_EXPIRE, &(struct buffer){ 0 }, -1,
				 on_expired, NULL);
}
