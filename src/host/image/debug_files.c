#include "host/image/debug_files.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/file/file.h"

#define MAX_CANDIDATES 32
#define SEARCH_PAUSE (10 * MINUTE)
#define RETRY_PAUSE MINUTE

struct debug_search {
	struct debug_link link;
	source_handler *handler;
	uint64_t passed; /* the paths that the opener has been through */
	unsigned offered;
	bool offered_download;
	char origin[PATH_MAX]; /* of the file that has the link */

	int envelope; /* of the last candidate that the opener found; or -1 */
	char path[PATH_MAX];
};

static struct debug_file *file_of(struct module *module, enum debug_link_kind kind)
{
	return kind == DEBUG_LINK_SHARED ? &module->debug.shared : &module->debug.separate;
}

unsigned debug_files_sought(const struct module *module)
{
	uint64_t now = clock_now();

	return (module->debug.separate.next_search <= now) << DEBUG_LINK_SEPARATE |
	       (module->debug.shared.next_search <= now) << DEBUG_LINK_SHARED;
}

static void on_download(void *context, struct message *reply)
{
	struct module *module = context;
	struct debug_file *file = TAKE(module->debug.downloading);

	if (reply->code == 0 && reply->fd >= 0) {
		log_debug(0, "downloaded a debug file for %s", module->path);
		file->download = take_fd(&reply->fd);
		if (file->next_search != NEVER)
			file->next_search = 0;
		module->names.stale_before = clock_now();
	} else if (reply->code == -ENOENT) {
		log_debug(0, "the debuginfod server has no debug file for %s", module->path);
	} else if (reply->code == -ECANCELED) {
		log_debug(0, "the download of a debug file for %s was cut short", module->path);
	} else {
		log_warning(reply->code, "cannot download a debug file for %s: %m", module->path);
	}
	module_unref(module);
}

/* libdebuginfod's own default is shared with other programs, and has no bound. */
static void append_cache_folder(struct buffer *body)
{
	const char *service = getenv("CACHE_DIRECTORY"), *user = getenv("XDG_CACHE_HOME");
	const char *home = geteuid() ? getenv("HOME") : NULL;
	char path[PATH_MAX];

	if (service)
		snprintf(path, sizeof(path), "%s", service);
	else if (home && !user)
		snprintf(path, sizeof(path), "%s/.cache/pilotlight", home);
	else
		snprintf(path, sizeof(path), "%s/pilotlight", user ? user : "/var/cache");
	buffer_append_string(body, path);
}

static void start_download(struct module *module, const struct debug_link *link)
{
	const char *url = module->registry->config.naming.debuginfod_url;
	struct debug_file *file = file_of(module, link->kind);
	struct buffer body = { 0 };

	if (!url || !link->build_id[0] || file->download >= 0 || module->debug.downloading)
		return;
	buffer_append_string(&body, url);
	append_cache_folder(&body);
	buffer_append_string(&body, link->build_id);
	if (helper_ask(module->registry->fetcher, REQUEST_DOWNLOAD, &body, -1, on_download, module))
		return;
	module_ref(module);
	module->debug.downloading = file;
	module->debug.downloading_since = clock_now();
}

/* The opener has no more candidates, for the reason in `error`. */
static void offer_download(struct module *module, int error)
{
	struct debug_search *search = module->debug.search;
	struct debug_file *file = file_of(module, search->link.kind);

	if (file->download >= 0 && !search->offered_download) {
		search->offered_download = true;
		search->handler(module,
				&(struct name_source){ file->download, module->file.id.device });
		return;
	}
	file->next_search = clock_now() + (error == -ENOENT ? SEARCH_PAUSE : RETRY_PAUSE);
	start_download(module, &search->link);
	search->handler(module, NULL);
}

static void on_candidate(void *context, struct message *reply)
{
	struct module *module = context;
	struct debug_search *search = module->debug.search;
	struct reader body = reader_of(reply->body.data, reply->body.size);

	if (reply->code < 0 || reply->fd < 0) {
		offer_download(module, reply->code);
		return;
	}
	search->passed = reader_u64(&body);

	uint64_t device = reader_u64(&body);

	snprintf(search->path, sizeof(search->path), "%s", reader_string(&body));
	closep(&search->envelope);
	search->envelope = take_fd(&reply->fd);
	search->handler(module, &(struct name_source){ search->envelope, device });
}

int debug_files_ask(struct module *module, const struct debug_link *link, const char *origin,
		    uint64_t skip, reply_handler *handler, void *context)
{
	const struct debug_folders *folders = &module->registry->config.naming.debug_folders;
	const struct recorded_files *recorded = module->registry->config.recorded;
	struct locator at = recorded ? (struct locator){ 0 } : module->file.locator;
	struct debug_request request = { at.pid, at.tid, module->identity.inode, skip };
	struct buffer body = { 0 };

	buffer_append(&body, &request, sizeof(request));
	buffer_append(&body, link, sizeof(*link));
	buffer_append_string(&body, recorded ? recorded->root : NULL);
	buffer_append_string(&body, module->path);
	buffer_append_string(&body, origin);
	for (size_t i = 0; i < MAX(folders->count, 1); i++)
		buffer_append_string(&body, folders->count ? folders->paths[i] : DEBUG_DIRECTORY);
	return helper_ask_on(module->registry->opener, ANY_DEVICE, REQUEST_DEBUG_FILE, &body, -1,
			     handler, context);
}

void debug_files_find(struct module *module, const struct debug_link *link, source_handler *handler)
{
	struct debug_search *search = module->debug.search;

	if (!search && (search = module->debug.search = malloc(sizeof(*search)))) {
		*search = (struct debug_search){ .handler = handler, .envelope = -1 };
		snprintf(search->path, sizeof(search->path), "%s", module->path);
	}
	if (!search) {
		handler(module, NULL);
		return;
	}
	if (search->link.kind != link->kind) {
		memcpy(search->origin, search->path, sizeof(search->origin));
		search->passed = 0;
		search->offered_download = false;
	}
	search->link = *link;
	search->link.build_id[sizeof(link->build_id) - 1] = '\0';
	if (search->offered++ >= MAX_CANDIDATES) {
		file_of(module, link->kind)->next_search = clock_now() + SEARCH_PAUSE;
		handler(module, NULL);
		return;
	}

	int r = search->offered_download ? -ENOENT
					 : debug_files_ask(module, &search->link, search->origin,
							   search->passed, on_candidate, module);

	if (r < 0)
		offer_download(module, r);
}

bool debug_files_accepted(struct module *module)
{
	const struct debug_search *search = module->debug.search;
	struct debug_file *file = file_of(module, search->link.kind);
	bool is_news = !file->was_accepted;

	log_debug(0, "names of %s: read %s", module->path,
		  search->offered_download ? "a downloaded file" : search->path);
	file->was_accepted = true;
	return is_news;
}

void debug_files_failed(struct module *module, int error)
{
	struct debug_file *file = file_of(module, module->debug.search->link.kind);
	bool own_fault = error != -ESRCH && !module_failure_passes(error);

	debug_files_end_search(module);
	if (file->failures++ == 0 && error != -ETIMEDOUT)
		return;
	if (own_fault)
		log_warning(error, "the debug file of %s cannot be read, and is left alone: %m",
			    module->path);
	file->next_search = own_fault ? NEVER : clock_now() + RETRY_PAUSE;
	file->failures = 0;
}

void debug_files_end_search(struct module *module)
{
	CLEANUP(freep) struct debug_search *search = TAKE(module->debug.search);

	if (search)
		closep(&search->envelope);
}

bool debug_files_awaited(const struct module *module)
{
	uint64_t patience = module->registry->config.naming.download_patience;

	return module->debug.downloading &&
	       module->debug.downloading_since + patience > clock_now();
}

void debug_files_release(struct module *module)
{
	closep(&module->debug.separate.download);
	closep(&module->debug.shared.download);
}
