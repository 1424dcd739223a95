/* Modules on an event loop of their own, for a caller who has nothing to do but wait for them. */
#pragma once

#include "host/image/module.h"

/* A zeroed one can be closed and released. */
struct errand {
	sd_event *loop;
	struct modules *modules;
};

/* `source` is borrowed; NULL stands for live_files. */
int errand_init(struct errand *errand, const struct naming *naming,
		const struct file_source *source);
/* Ends the helpers. Drop every reference to a module between this and the release. */
void errand_close(struct errand *errand);
void errand_release(struct errand *errand);

/* Call this until what is wanted has come. The helpers' own deadlines see to it that it does. */
void errand_wait(struct errand *errand);
/* As module_name, but waits for the best answer. */
void errand_name(struct errand *errand, struct module *module, uint64_t place,
		 struct symbol_answer *ret);
