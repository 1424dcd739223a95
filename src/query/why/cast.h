/* The processes of a scene, by actor: how many there were, and who started them. */
#pragma once

#include "query/why/answer.h"
#include "query/why/scene.h"

struct actor {
	const struct track *track;
	double levels[2];	   /* by side */
	size_t process_count;	   /* this and the rest are of the episode */
	int64_t busiest_pid;	   /* or -1 */
	const char *busiest_times; /* its LABEL_START_TIMES; or NULL */
	/* If its processes are short, the length of the lineage of the ancestor that ran them. */
	size_t runner_size;
	uint64_t runner_started; /* or 0 */
};

/* Starts zeroed, and must be released also after a failure. */
struct cast {
	const struct history *history;
	struct actor *actors; /* by the number of the track; others have none */
	size_t count;
	struct actor **of_sample; /* NULL where there is none */
};

int cast_gather(struct cast *cast, const struct scene *scene, const struct evidence *evidence);
void cast_release(struct cast *cast);

static inline const char *actor_lineage(const struct cast *cast, const struct actor *actor)
{
	return history_text(cast->history, actor->track->key.detail);
}

/* Of the actors that are `chosen`, by number. With a `runner`, they are that one's storm. */
struct origin cast_origin(const struct cast *cast, const bool *chosen, const struct actor *runner);
