/* What all VMs share: a reader for each user, and the names that those have found. */
#pragma once

#include "host/vm/glossary.h"

struct vm_reader {
	struct list link;
	uint64_t user;
	struct helper *helper;
	unsigned users; /* the VMs that it serves */
};

struct vms {
	sd_event *loop;
	struct modules *modules;
	struct list readers;
	struct quarantine quarantine;
	struct glossary glossary;
	size_t open_count; /* of processes whose memory is held open */
	uint64_t last_id;
	uint64_t had_readers_at;
	uint64_t past_cpu_time; /* of readers that have been freed */
	bool is_closed;
};

int vms_new(sd_event *loop, struct modules *modules, struct vms **ret);
/* These two accept NULL. The first cancels every request. */
void vms_close(struct vms *vms);
void vms_free(struct vms *vms);
void vms_tick(struct vms *vms);
uint64_t vms_cpu_time(struct vms *vms);

/* A user's reader, with one more in its `users`; or NULL, if there are too many. */
struct vm_reader *vms_reader(struct vms *vms, uint64_t user);
