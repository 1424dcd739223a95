/* A mapping of executable memory, as the kernel reports it. */
#pragma once

#include "binary/elf/recorded_id.h"

/* A file as the kernel reports a mapping of it. This may differ from what stat(2) says. */
struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t generation; /* or 0 */
};

struct mmap_event {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct file_id file;
	const char *path;
	struct recorded_id build_id; /* in some recordings */
};

/* Whether a mapping is of memory, and not of a file that could hold an ELF image. */
bool mmap_is_anonymous(const struct mmap_event *mmap);
/* Whether it may hold a copy of some file's text: memory, or the start of a file without a name. */
bool mmap_may_be_copy(const struct mmap_event *mmap);
