/*
 * A module is one file of code, however many processes map it, with what has been learnt of it:
 * its unwind table, and the names of its sampled places. Each is fetched from a worker when it is
 * first wanted; until then the caller waits in `waiters`. A module outlives its last user for a
 * while, so that the next process to map the file finds everything ready.
 */
#pragma once

#include "base/frame.h"
#include "base/intern.h"
#include "base/waiter.h"
#include "binary/unwind/table.h"
#include "host/helper/helper.h"

/* How to reach the file. See file.h. */
struct module_file {
	enum open_source source;
	struct file_id id;
	struct recorded_id build_id; /* that a recording says it has */
	struct locator locator;	     /* the mapping that was sampled last */
	bool unreachable;	     /* a stand-in for a file that could not be opened */
	int error;		     /* why not */

	int envelope; /* or -1 */
	struct list held;
	uint64_t held_since;
	unsigned borrowers; /* requests that are using the envelope */

	struct list jobs; /* waiting for the file to be opened again */
	uint64_t failed_at;
};

/* See unwinding.h. */
struct module_table {
	enum {
		TABLE_ABSENT,
		TABLE_BUILDING,
		TABLE_REBUILDING, /* after a search for a debug file */
		TABLE_READY,
		TABLE_FAILED
	} state;
	struct table view;
	bool resident;	  /* the words are in the kernel's memory, which the sampler owns */
	struct list link; /* if not, they are ours, and this is in `user_tables` */
	enum stop failure;
	uint64_t retry_at;
};

struct module_code {
	struct intern offsets;
	ARRAY(struct code_word) words;
	unsigned in_flight;
	uint64_t retry_at; /* if some word was missed for a reason that will pass; or 0 */
};

/* See names.h. */
struct module_names {
	struct intern places;
	ARRAY(struct name) answers; /* one for each place */
	ARRAY(struct name_line) lines;
	struct intern strings;
	uint64_t stale_before; /* answers asked for earlier could be better */
	bool broken;

	ARRAY(uint32_t) queue; /* places whose answers are wanted */
	struct list link;      /* in `unnamed`, while some of them have not been asked for */
	size_t in_flight;      /* the first so many */
	size_t asked;	       /* those, and the ones after them that get interim answers */
	uint64_t batch_time;
	bool worker_died; /* over this batch */
};

/* See debug_files.h. */
struct module_debug {
	struct debug_file {
		uint64_t next_search;
		int download; /* an envelope, or -1 */
		uint8_t failures;
		bool was_accepted;
	} separate, shared;
	struct debug_search *search; /* that is under way */
	struct debug_file *downloading;
	uint64_t downloading_since;
};

struct module {
	struct modules *registry;
	struct file_identity identity;
	uint64_t id; /* never reused */
	enum frame_kind kind;
	char *path;
	struct layout layout; /* empty until a worker has read the file */

	unsigned references;
	struct list unused;

	uint64_t sampled_at;
	uint64_t hits;	 /* samples, halved every second */
	void *residence; /* the sampler's */

	struct list waiters;
	struct module_file file;
	struct module_table table;
	struct module_code code;
	struct module_names names;
	struct module_debug debug;
	struct runtime *runtime; /* see jit.h; NULL once its names are final */
};

static inline struct module *module_ref(struct module *module)
{
	module->references++;
	list_remove(&module->unused);
	return module;
}

void module_unref(struct module *module);

/* Notes that a sample passed through the module, at a mapping through which it can be reached. */
void module_touch(struct module *module, uint64_t time, const struct locator *locator);

/* Takes the layout from a worker's reply. Returns false if it is not a valid one. */
bool module_set_layout(struct module *module, struct reader *reply);
