/*
 * Opens the memory of a process, for a reader. The descriptor stays with that run of the program:
 * after an exec or an exit it reads nothing. So a look at the mappings, afterwards, shows that it
 * is the right one.
 */
#include <sys/stat.h>

#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/vm/protocol.h"

/* Returns a thread that is still there. */
static int find_mapping(const struct memory_request *request)
{
	CLEANUP(proc_maps_close) struct proc_maps maps = { 0 };
	const struct locator *at = &request->locator;
	struct mmap_event entry;
	bool executable;
	int r = proc_maps_open(&maps, at->pid, at->tid);

	while (r == 0 && proc_maps_next(&maps, &entry, &executable))
		if (entry.file.inode == request->inode && entry.start < at->end &&
		    at->start < entry.end)
			return (int)maps.tid;
	return r ?: -ESRCH;
}

int opener_memory(struct reader *body, UNUSED int file, struct message *reply)
{
	struct memory_request request;
	struct stat status;

	reader_copy(body, &request, sizeof(request));

	int tid = find_mapping(&request);
	CLEANUP(closep) int memory = tid < 0 ? tid : opener_open_memory(&(struct sleeper){ tid });

	if (memory < 0)
		return memory;
	/* Its owner is the process's user, or root if that user may not read it. */
	if (fstat(memory, &status) < 0)
		return last_error();
	request.locator.tid = tid;
	tid = find_mapping(&request);
	if (tid < 0)
		return tid;
	buffer_append(&reply->body, &(uint64_t){ status.st_uid }, sizeof(uint64_t));
	reply->fd = envelope_seal(memory);
	return MIN(reply->fd, 0);
}
