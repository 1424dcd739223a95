/* Lists a process's executable mappings, when no record has told of them. */
#include <fcntl.h>
#include <limits.h>

#include "host/file/opener.h"
#include "host/file/proc_maps.h"
#include "host/file/roots.h"

#define COMPARED_BYTES 4096
#define MAX_LIST_BYTES (8 * MIB)

static bool is_copy_of(uint32_t tid, uint64_t address, int file, uint64_t offset)
{
	static const uint8_t zeros[COMPARED_BYTES];
	uint8_t in_memory[COMPARED_BYTES], in_file[COMPARED_BYTES];
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", tid);

	CLEANUP(closep) int memory = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = pread(file, in_file, sizeof(in_file), (off_t)offset);

	return size > 0 && memory >= 0 && memcmp(in_file, zeros, size) != 0 &&
	       pread(memory, in_memory, size, (off_t)address) == size &&
	       memcmp(in_memory, in_file, size) == 0;
}

/*
 * Some programs replace their text with a copy, to have it on huge pages. Such memory
 * follows another part of the same file, and starts with that file's bytes. Linkers differ by a
 * page in where the next segment's offset lies.
 */
static void adopt_copied_text(uint32_t tid, const struct mmap_event *before,
			      struct mmap_event *entry)
{
	if (!before->file.inode || before->end != entry->start || mmap_is_anonymous(before) ||
	    before->file.inode == entry->file.inode)
		return;

	CLEANUP(closep) int path_fd = root_open_mapping(tid, before->start, before->end);
	CLEANUP(closep) int file = path_fd < 0 ? -1 : proc_reopen(path_fd);
	uint64_t offset = before->offset + (before->end - before->start);

	for (int i = 0; file >= 0 && i < 2; i++, offset -= getpagesize())
		if (is_copy_of(tid, entry->start, file, offset)) {
			*entry = (struct mmap_event){ entry->start, entry->end, offset,
						      before->file, before->path };
			return;
		}
}

int opener_maps(struct reader *body, UNUSED int file, struct message *reply)
{
	CLEANUP(proc_maps_close) struct proc_maps maps = { 0 };
	char before_path[PATH_MAX] = "";
	struct mmap_event entry, before = { .path = before_path };
	struct maps_request request;
	bool executable;

	reader_copy(body, &request, sizeof(request));

	int r = proc_maps_open(&maps, request.pid, request.tid);

	while (r == 0 && reply->body.size < MAX_LIST_BYTES &&
	       proc_maps_next(&maps, &entry, &executable)) {
		if (executable && mmap_may_be_copy(&entry))
			adopt_copied_text(maps.tid, &before, &entry);
		if (executable) {
			struct maps_entry sent = { entry.start, entry.end, entry.offset,
						   entry.file };

			buffer_append(&reply->body, &sent, sizeof(sent));
			buffer_append_string(&reply->body, entry.path);
		}
		if (entry.path != before_path)
			snprintf(before_path, sizeof(before_path), "%s", entry.path);
		before = entry;
		before.path = before_path;
	}
	return r;
}
