/* Every known module, the helpers that serve them, and the bounds on what they hold. */
#pragma once

#include "base/hashmap.h"
#include "host/image/bpf_programs.h"
#include "host/image/module.h"
#include "host/image/naming.h"

/* Where the files that a recording names are looked for, besides the debug folders. */
struct recorded_files {
	const char *root;  /* or NULL */
	const char *cache; /* perf's, which has files by build ID; or NULL */
	int tmp;	   /* an envelope of the recorded host's /tmp, or -1 */
	uint64_t ended;	   /* wall time: a file written since is not what was recorded. Or 0 */
};

struct modules_config {
	const char *executable;	  /* to start helpers from; borrowed */
	size_t user_table_budget; /* for tables that are not in the kernel */
	struct naming naming;
	const struct recorded_files *recorded; /* NULL if the processes are live; borrowed */
};

struct modules {
	struct modules_config config;
	struct helper *opener;
	struct helper *table_worker;
	struct helper *name_worker;
	struct helper *fetcher;

	/* Called, if set, before a module is freed. */
	void (*released)(void *context, struct module *module);
	void *context;

	struct hashmap by_identity;
	struct module *kernel;
	struct module *vdso;
	struct module *jit; /* generated code, whoever's it is; see also jit.h */
	uint64_t last_id;

	/* All oldest first. */
	struct list unused;
	struct list held;
	struct list user_tables;
	struct list unnamed;
	struct list recent_files;

	struct hashmap recent_by_id; /* see mapped_file.h */
	struct quarantine quarantine;

	uint64_t names_doubted_at;
	struct bpf_programs bpf_programs;

	size_t looks; /* at mapped files, that the opener has yet to answer */
	size_t held_count;
	size_t runtime_count;
	size_t user_table_bytes;
	size_t user_table_bytes_peak;
	uint64_t tables_compiled;
};

int modules_new(sd_event *loop, const struct modules_config *config, struct modules **ret);
/* Cancels what the helpers are doing, which wakes whatever waits for them. */
void modules_close(struct modules *registry);
/* Every reference to a module must have been dropped. */
void modules_free(struct modules *registry);

/* Asks for new names, and lets go of what has been idle. Call it about once a second. */
void modules_tick(struct modules *registry, uint64_t now);

/* A reference to the module with this identity, which is made if need be; or NULL. */
struct module *modules_get(struct modules *registry, const struct file_identity *identity,
			   const char *path, const struct file_id *id);
/* A reference to a new module that is no file's; or NULL. */
struct module *modules_make(struct modules *registry, const char *path, enum frame_kind kind);
