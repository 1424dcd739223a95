/* The helper that reads and writes the cache, so that the daemon never waits for its disk. */
#include "base/clock.h"
#include "host/cache/entries.h"
#include "host/cache/folder.h"
#include "host/cache/parts.h"
#include "host/helper/role.h"

/* The folder is opened each time, so that one that has been removed comes back. */
static int open_folder(struct reader *body, bool may_make, struct cache_request *ret)
{
	reader_copy(body, ret, sizeof(*ret));
	return cache_folder_open(reader_string(body), "compiled", may_make);
}

static int get(struct reader *body, UNUSED int file, struct message *reply)
{
	struct cache_request request;
	CLEANUP(closep) int folder = open_folder(body, false, &request);

	return folder < 0 ? folder : entry_read(folder, &request.key, &reply->body);
}

static int get_parts(struct reader *body, UNUSED int file, struct message *reply)
{
	struct cache_request request;
	CLEANUP(closep) int folder = open_folder(body, false, &request);
	uint32_t part_size = reader_u32(body);

	if (folder < 0 || !part_size)
		return folder < 0 ? folder : -EINVAL;
	parts_read(folder, &request.key, part_size, *body, &reply->body);
	return 0;
}

static int put(struct reader *body, UNUSED int file, UNUSED struct message *reply)
{
	struct cache_request request;
	CLEANUP(closep) int folder = open_folder(body, true, &request);

	if (folder < 0)
		return folder;
	return entry_write(folder, &request.key, reader_slice(body, reader_left(body)),
			   request.limit);
}

const struct role cache_role = {
	.name = "cache",
	.privileged = true,
	.pipeline = 32,
	.max_request = MAX_ENTRY + MAX_REQUEST,
	.max_reply = MAX_ENTRY,
	.deadline = 10 * SECOND,
	.linger = 15 * SECOND,
	.handlers = { [REQUEST_CACHE_GET] = get,
		      [REQUEST_CACHE_PARTS] = get_parts,
		      [REQUEST_CACHE_PUT] = put },
};
