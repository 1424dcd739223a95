/* The walker of bpf/walk.h in user space, over memory and tables that the caller supplies. */
#pragma once

#include "base/macros.h"
#include "bpf/runtime/chain.h"
#include "bpf/walk_state.h"

struct walker;

/* All but the first return WALK_ON, or the reason for which the walk stops. */
struct walker_source {
	bool (*load)(struct walker *walker, uint64_t address, uint64_t *ret);
	enum stop (*code)(struct walker *walker, uint64_t address, uint64_t *ret);
	enum stop (*find)(struct walker *walker, uint64_t address, struct rule *ret);
	enum stop (*by_vm)(struct walker *walker); /* optional: see walk_by_vm() */
};

/* Embed it, so that the source can find its own state. */
struct walker {
	const struct walker_source *source;
	struct walk walk;
	uint64_t *frames;		  /* room for MAX_USER_FRAMES */
	uint64_t *sps;			  /* the same, for each one's stack pointer; or NULL */
	uint64_t stack_root;		  /* where the thread's own stack began, or 0 */
	struct generated_frame generated; /* of the process's interpreter; or zeroed */
	bool has_vm;
	struct rule rule;
};

/* Adds a caller whose registers were found some other way. */
enum stop walker_enter(struct walker *walker, const struct registers *caller);
/* Steps until the walk stops. It can be run again once the source knows more. */
enum stop walker_run(struct walker *walker);
