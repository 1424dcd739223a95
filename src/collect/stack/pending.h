/* One sample on its way to being a stack. Private to this folder. */
#pragma once

#include "collect/stack/stack.h"
#include "collect/stack/walk.h"

/* What a sample has had from the reader of its process's VM. */
struct pending_vm {
	struct vm_errand *errand; /* steps that it is taking */
	uint16_t verdict_depth;	  /* where its last steps ended, and why */
	enum stop verdict;
	ARRAY(struct vm_mark) marks; /* the sample's own, once there are more than it came with */
	uint64_t round;		     /* of names, that has all of its marks; or 0 */
	size_t sought;		     /* how many of its marks have been asked for early */
	bool was_missed;	     /* generated code had to be walked without it */
};

struct pending {
	struct list link;
	struct waiter waiter;
	struct finisher *finisher;
	struct event *event;
	struct process *process;
	struct lineage *lineage;
	struct space *space;	/* the mappings of the sample's own moment */
	uint64_t trusted_since; /* see process_trusted_since() */
	size_t footprint;

	struct walker walker;
	enum stop stop; /* WALK_ON while the walk can go on */
	struct list *blocked_on;
	struct foreign_step *step;   /* that a worker is taking */
	struct chain_errand *errand; /* once the opener has been asked for its chain */
	struct pending_vm vm;
	bool surveyed;
	bool left_copy;
};

/* The mapping that held an address when the sample was taken, or NULL. */
static inline const struct mapping *pending_mapping(const struct pending *pending, uint64_t address)
{
	const struct mapping *mapping = space_find(pending->space, address);

	if (!mapping || mapping->since < pending->trusted_since)
		return NULL;
	return mapping_holds_at(mapping, pending->event->time) ? mapping : NULL;
}

static inline uint64_t pending_last_frame(const struct pending *pending)
{
	return pending->walker.frames[pending->walker.walk.depth - 1];
}

static inline struct locator pending_locator(const struct pending *pending,
					     const struct mapping *mapping)
{
	return (struct locator){ pending->event->pid, pending->event->tid, mapping->start,
				 mapping->end };
}

/* In deferred.c. */

/* Prepares to go on with the walk of a deferred sample. */
int deferred_begin(struct pending *pending);
/* Walks on. Returns true if it must wait; `waiter` is then woken when it should be called again. */
bool deferred_walk(struct pending *pending);
void deferred_end(struct pending *pending);

/* In resolve.c. */

/* Cuts the walk where the kernel used a mapping that had since been replaced. */
void cut_stale_frames(struct pending *pending);
/* Describes the sample as it stands. `frames` has room for MAX_STACK_DEPTH. */
struct stack resolve_stack(const struct pending *pending, struct modules *modules,
			   struct frame *frames);

/* In sleeper_chain.c. */

/* Where to wait for the chain of a sleeper that has an interpreter; or NULL. */
struct list *sleeper_chain_awaited(struct pending *pending);
void sleeper_chain_end(struct pending *pending);

/* In interleave.c. */

/* Looks for the process's interpreter, unless the kernel side knew it. */
void interpreter_seek(struct pending *pending);
/* Where to wait before the sample's chain can be judged; or NULL. */
struct list *interpreter_awaited(struct pending *pending);
/* The stack with its interpreter's frames, which go in `frames`. It points at `native`. */
struct stack interleave(const struct pending *pending, const struct stack *native,
			struct frame *frames);

/* In vm_walk.c. */

/* As walk_by_vm(). The steps are taken by the reader, so the walk must first wait for them. */
enum stop vm_walk(struct pending *pending);
void vm_walk_end(struct pending *pending);

/* In vm_frames.c. */

/* Asks for the names of its marks so far, since its process may end while it waits for a table. */
void vm_names_seek(struct pending *pending);
/* Where to wait for the names of the sample's marks; or NULL. */
struct list *vm_names_awaited(struct pending *pending);
/* `whole` with a VM's functions, which go in `frames`. It has all of `native`'s frames, in order.
 */
struct stack vm_expand(const struct pending *pending, const struct stack *native,
		       const struct stack *whole, struct frame *frames);
