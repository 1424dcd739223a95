/*
 * The file behind a mapping. The kernel names it by device and inode, which is not enough: inodes
 * are reused, and files are overwritten in place. So the opener looks at the file of each mapping
 * that a sample may need, and only then is its module known. One look serves every mapping of that
 * path that was made between the first and the look.
 */
#pragma once

#include "host/image/module.h"

struct mapped_file {
	struct modules *registry;
	struct file_id id;
	struct recorded_id build_id;
	uint64_t offset; /* of its first mapping */
	unsigned references;
	struct list recent; /* while later mappings may share it */

	struct module *module; /* NULL until the first look has ended */
	bool looking;	       /* wait in `waiters` */
	struct list waiters;
	bool is_put_off;    /* nobody has needed it yet */
	uint64_t since;	    /* its first mapping */
	uint64_t mapped_at; /* the same in wall time; or 0 if that mapping was older */
	uint64_t asked_at;  /* while it is put off, until when it may be shared */
	unsigned looks;
	struct retry retry;
	char path[];
};

/*
 * A reference to the file of a mapping that existed at `time`; NULL if memory ran out. `is_new`
 * says that it was made then, so that a file written since is known to be another. Without a
 * locator, the look is put off until mapped_file_look().
 */
struct mapped_file *mapped_file_get(struct modules *registry, const struct mmap_event *mmap,
				    const struct locator *locator, uint64_t time, bool is_new);
struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file);

/* Does nothing unless the first look has been put off. */
void mapped_file_look(struct mapped_file *file, const struct locator *locator);
/* If the file could not be opened, tries again, now and then, through this mapping of it. */
void mapped_file_retry(struct mapped_file *file, const struct locator *locator);
/* Its module, or one that stands in for it and has only its path. NULL if memory ran out. */
struct module *mapped_file_module(struct mapped_file *file);

void mapped_files_expire(struct modules *registry, uint64_t now);
