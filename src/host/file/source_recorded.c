/* The files that a recording names. Its processes are gone, and may have run on another host. */
#include <fcntl.h>

#include "host/file/source.h"

static const struct recorded_files *files_of(const struct file_source *source)
{
	return CONTAINER_OF(source, const struct recorded_files, source);
}

static void expect(const struct file_source *source, const struct mmap_event *mmap,
		   UNUSED uint64_t made_at, struct open_request *request)
{
	if (mmap->build_id.size)
		request->build_id = mmap->build_id;
	else if (!files_of(source)->root) /* an inode outlives a copy over it */
		request->mapped_at = files_of(source)->ended;
}

/* The files are taken not to change while the recording is read. */
static bool look_lasts(UNUSED uint64_t looked_at, UNUSED uint64_t time)
{
	return true;
}

static void write_open(const struct file_source *source, struct open_request request,
		       const char *path, const struct debug_folders *folders, struct buffer *body)
{
	request.is_recorded = true;
	buffer_append(body, &request, sizeof(request));
	buffer_append_string(body, path);
	buffer_append(body, &files_of(source)->are_for_names, 1);
	buffer_append_string(body, files_of(source)->root);
	for (size_t i = 0; i < folders->count; i++)
		buffer_append_string(body, folders->paths[i]);
	if (files_of(source)->cache)
		buffer_append_string(body, files_of(source)->cache);
}

static const char *place_search(const struct file_source *source,
				UNUSED const struct locator *locator,
				UNUSED struct debug_request *request)
{
	return files_of(source)->root;
}

/* Our own /tmp says nothing about another host's processes. */
static void find_maker(const struct file_source *source, UNUSED struct helper *opener, uint32_t pid,
		       UNUSED uint64_t born, reply_handler *handler, void *context)
{
	CLEANUP(message_release) struct message reply = EMPTY_MESSAGE;
	struct runtime_facts facts = { pid, pid, getuid() };

	reply.fd = fcntl(files_of(source)->tmp, F_DUPFD_CLOEXEC, 0);
	reply.code = reply.fd < 0 ? -ENOENT : 0;
	buffer_append(&reply.body, &facts, sizeof(facts));
	handler(context, &reply);
}

struct recorded_files recorded_files_under(const char *root)
{
	return (struct recorded_files){
		{ expect, look_lasts, write_open, place_search, find_maker }, root, .tmp = -1
	};
}
