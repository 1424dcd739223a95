/*
 * Some files are stripped of their only unwind information, which is then the .debug_frame of a
 * separate debug file. This finds that section, among the local candidates of debug_files.h.
 */
#pragma once

#include "binary/symbol/debug_link.h"
#include "host/image/registry.h"

/* `section` is empty if none was found. It is a worker's untrusted bytes, and only passed on. */
typedef void debug_frame_handler(struct module *module, const struct buffer *section);

/* Calls the handler once, perhaps before it returns. */
void debug_frame_find(struct module *module, const struct debug_link *link,
		      debug_frame_handler *handler);
