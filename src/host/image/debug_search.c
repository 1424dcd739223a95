#include "host/image/debug_search.h"

#include <fcntl.h>

#include "base/log.h"

#define MAX_CANDIDATES 32

struct debug_search *debug_search_new(struct module *module, const struct buffer *link,
				      const char *origin, candidate_handler *handler, void *context)
{
	struct debug_search *search = malloc(sizeof(*search));

	if (!search)
		return NULL;
	*search =
		(struct debug_search){ module, .origin = origin, handler, context, .envelope = -1 };
	debug_link_read(reader_of(link->data, link->size), &search->link);
	if (search->link.kind == DEBUG_LINK_SPLIT) /* not the last .dwo */
		search->origin = module->path;
	return search;
}

void debug_search_free(struct debug_search *search)
{
	if (search)
		closep(&search->envelope);
	free(search);
}

/* The opener has no more candidates, for the reason in `error`. */
static void offer_download(struct debug_search *search, int error)
{
	const struct module *module = search->module;
	const char *url = module->registry->config.naming.debuginfod_url;
	int download = module->debug.downloads[search->link.kind];

	if (download >= 0 && !search->offered_download) {
		search->offered_download = search->is_cached = true;
		search->envelope = fcntl(download, F_DUPFD_CLOEXEC, 0);
		search->device = module->file.id.device;
		search->signature = digest_of(url, strlen(url));
		snprintf(search->path, sizeof(search->path), "a downloaded file");
		error = search->envelope < 0 ? last_error() : 0;
	}
	search->handler(search->context, error);
}

/* Nothing is known of who owns a file that is not trusted, and it shares its names with no other.
 */
static bool may_name(const struct debug_candidate *candidate, const struct file_identity *file)
{
	uid_t owner = candidate->identity.writers.owner;

	return candidate->is_chosen || file->trust == TRUST_NOTHING ||
	       (candidate->identity.trust != TRUST_NOTHING &&
		(owner == 0 || owner == file->writers.owner || owner == geteuid()));
}

static void on_candidate(void *context, struct message *reply)
{
	struct debug_search *search = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct debug_candidate found;

	if (reply->code < 0 || reply->fd < 0) {
		offer_download(search, reply->code ?: -EMFILE);
		return;
	}
	reader_copy(&body, &found, sizeof(found));
	search->passed = found.passed;
	snprintf(search->path, sizeof(search->path), "%s", reader_string(&body));
	if (!may_name(&found, &search->module->file.identity)) {
		log_warning(0,
			    "%s is not used for %s: it belongs to another user; "
			    "--debug-dir can name its folder",
			    search->path, search->module->path);
		debug_search_next(search);
		return;
	}
	search->envelope = take_fd(&reply->fd);
	search->device = found.identity.device;
	search->is_cached = found.identity.trust == TRUST_TIMES;
	search->signature = search->is_cached
				    ? file_signature(&found.identity)
				    : digest_derive(&search->module->key, "candidate",
						    &found.identity, sizeof(found.identity));
	search->handler(search->context, 0);
}

static int ask_opener(struct debug_search *search)
{
	const struct file *file = &search->module->file;
	const struct file_source *source = file->files->source;
	const struct debug_folders *folders = file->files->debug_folders;
	struct debug_request request = { .inode = file->identity.inode, .skip = search->passed };
	const char *root = source->place_search(source, &file->locator, &request);
	struct buffer body = { 0 };

	buffer_append(&body, &request, sizeof(request));
	buffer_append(&body, &search->link, sizeof(search->link));
	buffer_append_string(&body, root);
	buffer_append_string(&body, file->path);
	buffer_append_string(&body, search->origin);
	for (size_t i = 0; i < MAX(folders->count, 1); i++)
		buffer_append_string(&body, folders->count ? folders->paths[i] : DEBUG_DIRECTORY);
	return helper_ask_on(file->files->opener, ANY_DEVICE, REQUEST_DEBUG_FILE, &body, -1,
			     on_candidate, search);
}

void debug_search_next(struct debug_search *search)
{
	bool is_over = search->offered_download || search->offered++ >= MAX_CANDIDATES;

	closep(&search->envelope);

	int r = is_over ? -ENOENT : ask_opener(search);

	if (r < 0)
		offer_download(search, r);
}
