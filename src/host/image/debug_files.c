#include "host/image/debug_files.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/image/debug_search.h"
#include "host/image/identify.h"
#include "host/image/parser.h"

#define SEARCH_PAUSE (10 * MINUTE)
#define LONG_SEARCH (200 * MILLISECOND)

struct choice {
	struct module *module;
	void (*ready)(struct module *module); /* NULL until the caller has been told to wait */
	uint64_t started_at;
	struct waiter waiter;
	struct debug_search *search;
	struct names *offered; /* a reference, while their head is awaited */
};

static void on_download(void *context, struct message *reply)
{
	struct module *module = context;

	if (reply->code == 0 && reply->fd >= 0) {
		log_debug(0, "downloaded a debug file for %s", module->path);
		module->debug.downloads[module->debug.downloading] = take_fd(&reply->fd);
		module->debug.retry = (struct retry){ -EAGAIN };
		module_wants_names(module);
	} else if (reply->code == -ENOENT) {
		log_debug(0, "the debuginfod server has no debug file for %s", module->path);
	} else if (reply->code == -ECANCELED) {
		log_debug(0, "the download of a debug file for %s was cut short", module->path);
	} else {
		log_warning(reply->code, "cannot download a debug file for %s: %m", module->path);
	}
	module->debug.downloading = DEBUG_LINK_NONE;
	module_unref(module);
}

static void start_download(struct module *module, const struct debug_link *link)
{
	const char *url = module->registry->config.naming.debuginfod_url;
	struct buffer body = { 0 };

	if (!url || !link->build_id[0] || module->debug.downloads[link->kind] >= 0 ||
	    module->debug.downloading)
		return;
	buffer_append_string(&body, url);
	buffer_append_string(&body, module->registry->cache.folder);
	buffer_append_string(&body, link->build_id);
	if (helper_ask(module->registry->fetcher, REQUEST_DOWNLOAD, &body, -1, on_download, module))
		return;
	module_ref(module)->debug.downloading = link->kind;
	module->debug.downloading_since = clock_now();
}

/* `error` is that of the search, or of the module's own file if there was none. */
static void end(struct choice *choice, int error)
{
	struct module *module = choice->module;
	void (*ready)(struct module * module) = choice->ready;

	if (choice->search && error == -ENOENT)
		module->debug.retry = (struct retry){ error, 0, module_now(module) + SEARCH_PAUSE };
	else if (error)
		retry_fail(module->names->part_size ? &module->debug.retry : &module->naming, error,
			   module_now(module));
	debug_search_free(choice->search);
	free(TAKE(module->debug.choice));
	if (ready)
		ready(module);
	module_return(module);
}

/* The places that were sampled so far are wanted of the new names. */
static void switch_names(struct module *module, struct names *names)
{
	const struct intern *places = &module->names->places;

	for (size_t i = 0; i < intern_count(places); i++)
		(void)names_entry(names, *(const uint64_t *)intern_data(places, i));
	names->used_at = module_now(module);
	names_unref(module->names);
	module->names = names;
	module->debug.retry = (struct retry){ 0 };
	module->debug.lacks_shared = false;
	if (names->parent)
		log_debug(0, "names of %s: read %s", module->path, names->path);
}

static void go_on(struct choice *choice);

static void judge(struct choice *choice, int error)
{
	struct names *names = TAKE(choice->offered);
	bool is_useless = names->retry.not_before == NEVER;

	if (names->part_size && !is_useless) {
		debug_search_free(TAKE(choice->search));
		switch_names(choice->module, names);
		go_on(choice);
		return;
	}
	names_unref(names);
	if (is_useless && choice->search)
		debug_search_next(choice->search);
	else
		end(choice, is_useless ? -ENOEXEC : error);
}

static void on_head(void *context, struct parser_reply reply)
{
	struct choice *choice = context;

	choice->offered->is_fetching_head = false;
	waiters_wake(&choice->offered->waiters);
	judge(choice, reply.error);
}

static void parse_head(struct choice *choice)
{
	parser_ask(&(struct parser_question){ choice->module, choice->offered, .handler = on_head,
					      .context = choice });
}

static void on_cached_head(void *context, struct message *reply)
{
	struct choice *choice = context;

	if (reply->code == 0 && names_take_head(choice->offered, choice->module,
						reader_of(reply->body.data, reply->body.size)))
		on_head(choice, (struct parser_reply){ 0 });
	else
		parse_head(choice);
}

static void fetch_head(struct choice *choice)
{
	struct names *names = choice->offered;
	struct digest key = names_head_key(names);

	if (names->part_size || names->retry.not_before == NEVER) {
		judge(choice, 0);
	} else if (names->is_fetching_head) {
		list_append(&names->waiters, &choice->waiter.link);
	} else {
		names->is_fetching_head = true;
		if (!names->is_cached ||
		    cache_get(&choice->module->registry->cache, &key, on_cached_head, choice) < 0)
			parse_head(choice);
	}
}

static void offer(struct choice *choice, struct digest key, bool is_cached, const char *path)
{
	struct module *module = choice->module;

	choice->offered = names_get(&module->registry->names, &key, is_cached,
				    choice->search ? module->names : NULL, path);
	if (choice->offered)
		fetch_head(choice);
	else
		end(choice, -ENOMEM);
}

static void on_candidate(void *context, int error)
{
	struct choice *choice = context;
	struct module *module = choice->module;
	const struct debug_search *search = choice->search;

	if (!error) {
		offer(choice, debug_search_key(search, &module->names->key),
		      module->names->is_cached && search->is_cached, search->path);
		return;
	}
	module->debug.lacks_shared = search->link.kind == DEBUG_LINK_SHARED;
	start_download(module, &search->link);
	end(choice, error);
}

static bool should_search(const struct module *module)
{
	return module->names->wanted.size && !module_is_named_later(module) &&
	       !retry_error(&module->debug.retry, module_now(module));
}

/* A link may be relative to the file that has it. */
static void start_search(struct choice *choice)
{
	struct module *module = choice->module;

	choice->search =
		debug_search_new(module, &module->names->wanted,
				 module_link_origin(module, module->names), on_candidate, choice);
	if (choice->search)
		debug_search_next(choice->search);
	else
		end(choice, -ENOMEM);
}

static void go_on(struct choice *choice)
{
	struct module *module = choice->module;
	uint32_t style = module->registry->config.naming.style;

	if (should_search(module))
		start_search(choice);
	else if (module->names->part_size)
		end(choice, 0);
	else if (!module_identify(module))
		list_append(&module->waiters, &choice->waiter.link);
	else if (!module->image)
		end(choice, -ENOMEM);
	else
		offer(choice, digest_derive(&module->image->key, "names", &style, sizeof(style)),
		      module->image->is_cached, "");
}

static void on_wake(struct waiter *waiter)
{
	struct choice *choice = CONTAINER_OF(waiter, struct choice, waiter);

	if (choice->offered)
		fetch_head(choice);
	else
		go_on(choice);
}

bool debug_files_prepare(struct module *module, void (*ready)(struct module *module))
{
	struct choice *choice = module->debug.choice;

	if (choice)
		return module->names->part_size && choice->started_at + LONG_SEARCH < clock_now();
	if (module->names->part_size ? !should_search(module)
				     : retry_error(&module->naming, module_now(module)))
		return true;
	choice = module->debug.choice = malloc(sizeof(*choice));
	if (!choice)
		return true;
	*choice =
		(struct choice){ module_borrow(module), NULL, clock_now(), .waiter.wake = on_wake };
	go_on(choice);
	if (module->debug.choice)
		module->debug.choice->ready = ready;
	return !module->debug.choice;
}

bool debug_files_awaited(const struct module *module)
{
	const struct module_debug *debug = &module->debug;
	uint64_t patience = module->registry->config.naming.download_patience;

	/* A search that found nothing is repeated only for a new place, but one that failed is not.
	 */
	return debug->choice ||
	       (debug->downloading && debug->downloading_since + patience > clock_now()) ||
	       (debug->retry.error && debug->retry.error != -ENOENT && should_search(module));
}

bool debug_files_lack_shared(const struct module *module, struct debug_link *ret)
{
	const struct buffer *wanted = &module->names->wanted;

	if (!module->debug.lacks_shared || module->debug.downloading)
		return false;
	debug_link_read(reader_of(wanted->data, wanted->size), ret);
	return true;
}

void debug_files_explain(struct module *module)
{
	struct debug_link link;

	if (module->debug.has_warned || !debug_files_lack_shared(module, &link))
		return;
	module->debug.has_warned = true;
	log_warning(
		0,
		"%s lacks its inlined functions: dwz moved their names to %s, which is missing; "
		"install the package that has it, or give --debug-dir or --debuginfod-url",
		module->path, link.name);
}

void debug_files_release(struct module *module)
{
	for (size_t i = 0; i < ARRAY_SIZE(module->debug.downloads); i++)
		closep(&module->debug.downloads[i]);
}
