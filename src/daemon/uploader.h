/* Has pl-upload send the stored windows, oldest first, and each until its fate is settled. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/upload_queue.h"

struct uploader;

/* Queues the windows found after the cursor. Borrows `folder`. These two log why they fail. */
int uploader_new(sd_event *loop, const char *folder, const stored_files *found,
		 struct uploader **ret);
/* Must follow, and may be repeated. `window` is the length of one. Borrows nothing. */
int uploader_configure(struct uploader *uploader, const struct upload_options *options,
		       uint64_t window);
/* Sends no more, and returns at once. The cursor is saved when the disk allows. */
void uploader_stop(struct uploader *uploader);
/* Waits for the disk. */
void uploader_free(struct uploader *uploader);

void uploader_add(struct uploader *uploader, const struct stored_file *window);
/* While sampling is paused, a batch goes as it is: it could grow too old before it filled. */
void uploader_set_paused(struct uploader *uploader, bool is_paused);
/* Sends what it can in a few seconds, and calls `done` from the loop. The rest awaits a restart. */
void uploader_finish(struct uploader *uploader, void (*done)(void *context), void *context);

/* No window from this wall time on is known to have been dealt with. */
uint64_t uploader_unsent_from(const struct uploader *uploader);
struct upload_stats uploader_stats(const struct uploader *uploader);
