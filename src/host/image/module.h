/*
 * A module is what a frame lies in: one file under one path, however many processes map it, or else
 * the code of a runtime that has no file. What is known of its content is in its image and in its
 * names, which it may share. Each is fetched when it is first wanted; until then the caller waits
 * in `waiters`. A module outlives its last user for a while, so that the next process to map the
 * file finds everything ready.
 */
#pragma once

#include "base/waiter.h"
#include "host/cache/cache.h"
#include "host/file/file.h"
#include "host/image/answers.h"
#include "host/image/bpf_programs.h"
#include "host/image/image.h"
#include "host/image/naming.h"
#include "runtime/table.h"

struct modules_config {
	const char *executable;	  /* to start helpers from; borrowed */
	size_t user_table_budget; /* for tables that are not in the kernel */
	struct naming naming;
	const struct file_source *source; /* borrowed; NULL stands for live_files */
	bool compiles_ahead; /* the rest of a busy image's names, before they are sampled */
};

/* What all modules share. registry.h makes it and keeps it within bounds. */
struct modules {
	struct modules_config config;
	struct files files;
	struct images images;
	struct hashmap names;
	struct cache cache;

	struct helper *opener;
	struct helper *table_worker;
	struct helper *name_worker;
	struct helper *list_worker;
	struct helper *fetcher;
	struct vms *vms; /* and their readers */
	struct quarantine quarantine;

	struct hashmap by_key;
	struct hashmap by_signature; /* one module for each: see identify.h */
	struct hashmap recognisers;  /* the same, for recognition.h */
	struct hashmap by_mapping;   /* the one that the opener found last: see mapped_file.h */
	struct module *kernel;
	struct module *vdso;
	struct module *jit; /* generated code, whoever's it is; see also jit.h */
	uint64_t last_id;

	/* All oldest first. */
	struct list unused;
	struct list unnamed;
	struct list recent_files;

	struct hashmap recent_by_id; /* see mapped_file.h */
	size_t looks;		     /* at mapped files, that the opener has yet to answer */
	size_t maker_count;

	uint64_t names_doubted_at;
	uint64_t names_aged_at;
	uint64_t parser_needed_until;
	uint64_t deriving_paid_until;
	bool is_sweeping;
	size_t parts_awaited; /* requests for names that the cache has yet to answer */
	struct bpf_programs bpf_programs;
	struct code_range kernel_image; /* as much as has been seen of it */

	uint64_t files_hashed;
	uint64_t tables_compiled;
	uint64_t files_parsed; /* for their names */
};

/* See unwinding.h. */
struct module_table {
	/* With the rules of a debug file. Published mappings may name it, so it is never let go. */
	struct image *improved;
	bool uses_improved;
	bool has_searched;
	bool is_building;
	bool is_deriving;
	struct retry retry;
	struct retry deriving;
};

struct module_code {
	struct intern offsets;
	ARRAY(struct code_word) words;
	unsigned in_flight;
	struct retry retry; /* if some word was missed for a reason that will pass */
};

/* See debug_files.h. */
struct module_debug {
	struct choice *choice;		     /* that is under way */
	struct retry retry;		     /* of the search */
	int downloads[DEBUG_LINK_SPLIT + 1]; /* for each kind of link, an envelope or -1 */
	enum debug_link_kind downloading;
	uint64_t downloading_since;
	bool lacks_shared;
	bool has_warned;
};

/* See recognition.h. */
struct module_interpreter {
	struct interpreter_facts facts;
	struct digest signature;
	struct waiter follower; /* of a module with that signature, which is asking */
	bool is_asking;
	bool is_known;
	bool is_of_signature; /* the file was read well, and had not changed */
	bool has_warned;
	struct retry retry;
};

/* What a mapping says of its file, but for the path. */
struct mapping_key {
	struct file_id id;
	uint64_t offset;
};

/* A place in a module with ORIGIN_DESCRIPTION. */
#define DESCRIBED_PLACE(function, line) ((uint64_t)(function) << 32 | (line))

struct module {
	struct modules *registry;
	struct digest key; /* of its identity and its path */
	uint64_t id;	   /* never reused */
	enum runtime_id runtime;
	enum frame_kind kind; /* the runtime's */
	struct file file;
	struct mapping_key found_by; /* in the opener's last look at it, */
	uint64_t found_at;	     /* which was asked for then */

	unsigned references;
	struct list unused;
	uint64_t sampled_at;
	unsigned busy_ticks; /* in which it was sampled */
	bool was_sampled;    /* since the last */

	struct list waiters;
	struct waiter follower; /* waits for another module's work, and then wakes `waiters` */

	struct image *image; /* NULL until it has been identified */
	struct digest signature;
	bool is_identifying;
	struct module_table table;
	struct module_code code;
	struct module_interpreter interpreter;

	struct names *names;
	struct list unnamed;	 /* while some of its places have not been asked for */
	uint64_t names_due;	 /* when they must be, if no profile has wanted them by then */
	struct retry naming;	 /* of the places that were missed */
	struct intern functions; /* that were described: a u32 first line, a name and a file */
	struct module_debug debug;
	struct maker *maker; /* see jit.h; NULL once its names are final */

	char path[];
};

/* A reference to the module of this file, which is made if need be; or NULL. */
struct module *modules_get(struct modules *registry, const struct file_identity *identity,
			   const char *path, const struct file_id *id);
/* A reference to a new module that is no file's; or NULL. */
struct module *modules_make(struct modules *registry, enum runtime_id runtime);

static inline struct module *module_ref(struct module *module)
{
	module->references++;
	list_remove(&module->unused);
	return module;
}

void module_unref(struct module *module);

/* Between these two, the module lasts and its file is not let go. */
static inline struct module *module_borrow(struct module *module)
{
	module->file.borrowers++;
	return module;
}

static inline void module_return(struct module *module)
{
	module->file.borrowers--;
}

/* Makes it stand for a file that could not be opened. */
void module_stand_in(struct module *module, const struct recorded_id *build_id);
/* As file_hold(). What failed for want of that may be tried again at once. */
void module_hold(struct module *module, int envelope);
/* Notes that a sample passed through the module, at a mapping through which it can be reached. */
void module_touch(struct module *module, uint64_t time, const struct locator *locator);
/* Has the module link itself in `unnamed`, so that what it wants is asked for by that time. */
void module_wants_names_by(struct module *module, uint64_t time);

static inline void module_wants_names(struct module *module)
{
	module_wants_names_by(module, 0);
}

/* Empty until the image has been read. */
const struct layout *module_layout(const struct module *module);

static inline const struct runtime *module_runtime(const struct module *module)
{
	return runtime_table[module->runtime];
}

static inline bool module_is_named_later(const struct module *module)
{
	return module->registry->config.naming.later &&
	       module_runtime(module)->origin == ORIGIN_IMAGE;
}

/* The clock of pauses. */
static inline uint64_t module_now(const struct module *module)
{
	return module->registry->files.now;
}

/* A key that no other module has, and that means nothing in another process. */
static inline struct digest module_private_key(const struct module *module, const char *purpose)
{
	return digest_derive(&module->key, purpose, &module->id, sizeof(module->id));
}
