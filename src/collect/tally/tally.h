/*
 * The aggregator: counts equal stacks. Its frames are still (module, place), so adding a sample
 * touches no string; names join when it is poured into a profile. A zeroed tally is empty.
 */
#pragma once

#include "binary/symbol/answer.h"
#include "bpf/wait_state.h"
#include "collect/stack/stack.h"
#include "collect/stack/stats.h"
#include "profile/profile.h"

/* What a count is of: the ticks of a clock, or one kind of wait. */
#define MEASURE_TICKS 0
#define MEASURE_WAIT(state, is_idle) (1 + 2 * (state) + (is_idle))
#define MEASURES MEASURE_WAIT(WAIT_STATES, false)

struct tally_count {
	uint64_t samples; /* 0 for waits */
	uint64_t periods; /* their sum, if samples have their own; or the time waited */
};

struct tally {
	struct intern frames;		  /* struct frame, each with a reference to its module */
	struct intern owners;		  /* each one's labels */
	struct intern stacks;		  /* uint32_t: owner, stop, measure, frames from the leaf */
	ARRAY(struct tally_count) counts; /* of each stack */
	ARRAY(int) newest;		  /* of each owner's stacks, the one counted last; or -1 */
	struct tally_count overflow[MEASURES]; /* what there was no room to tell apart */
	struct buffer draft;		       /* of an owner */
};

/* Never loses a sample. Once the tally is full, new stacks are only counted. */
void tally_add(struct tally *tally, const struct stack *stack);
/* Stores a stack without counting it, for tally_credit(). Returns its number; negative if full. */
int tally_keep(struct tally *tally, const struct stack *stack);
/* The same, for a stack that another tally has kept. */
int tally_keep_from(struct tally *tally, const struct tally *keeper, int number);

/* Time that was waited, in a stack that some tally has kept. */
struct credit {
	const struct tally *keeper;
	int stack;
	unsigned measure;
	uint64_t time;
};

void tally_credit(struct tally *tally, const struct credit *credit);
/* Adds all of another. */
void tally_absorb(struct tally *tally, const struct tally *other);
void tally_release(struct tally *tally);
/* The memory that it holds, in bytes. */
size_t tally_footprint(const struct tally *tally);

/* Wants the names that its frames lack. The last such frame, if there is one, is returned. */
void tally_want_names(const struct tally *tally, struct frame *ret_missing);
void tally_count_stops(const struct tally *tally, struct sample_stats *stats);
/* Adds one named place of a module to any profile, as profile_add_location does. */
int tally_add_location(struct profile *profile, const struct module *module, uint64_t place,
		       const struct symbol_answer *answer);

/* What a recording says of the kernel's code. With a zeroed one, the kernel is one mapping. */
struct kernel_parts {
	const char *(*path_at)(const void *context, uint64_t address); /* NULL in the image */
	bool (*answer)(const void *context, uint64_t address, struct symbol_answer *ret);
	const void *context;
};

/*
 * Adds every stack, with the names that are here, to a sampled profile of this period. If the tally
 * has waits, so must the profile.
 */
int tally_pour(const struct tally *tally, uint64_t period, struct kernel_parts kernel,
	       struct profile *profile);
/*
 * The same in steps. Begins at the stack *next, and advances that while there are frames in
 * *budget. Returns -EAGAIN if some stacks are left.
 */
int tally_pour_part(const struct tally *tally, uint64_t period, struct kernel_parts kernel,
		    struct profile *profile, size_t *next, size_t *budget);
