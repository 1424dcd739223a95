/* The whole stacks and labels of an episode, beside those of the quiet around it. */
#pragma once

#include "profile/comparison.h"
#include "query/why/episode.h"

/* The quiet is the slice with the key BEFORE, and the episode that with AFTER. */
struct scene {
	const struct history *history;
	struct range time;
	struct profile *cpu;
	struct profile *waits; /* or NULL */
};

/* Reads some of the episode's windows, and some in which `lead` is quiet. */
int scene_read(const struct series *lead, const struct episode *episode, struct scene **ret);
void scene_free(struct scene *scene);

static inline enum side scene_side(const struct profile *profile,
				   const struct profile_sample *sample)
{
	return (enum side)profile->slices.items[sample->stored.slice].key;
}

/* The CPUs, or threads, that a sample stands for on its side. */
static inline double scene_level(const struct profile *profile, const struct profile_sample *sample)
{
	return (double)sample->value / (double)profile->slices.items[sample->stored.slice].duration;
}

/* Some of a scene's samples. */
struct evidence {
	const struct profile *profile;
	const bool *chosen; /* for each sample; NULL for all */
};
