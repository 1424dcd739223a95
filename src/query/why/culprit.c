/*
 * Every function on the way to the trouble has risen by as much, up to main(), and below it the
 * rise is spread over many. So the culprit is the deepest function that still holds most of the
 * rise. Its callers that matter are the nearest, the first that is somebody's own code, and the
 * outermost that is hardly ever seen otherwise, which is the request or the job. Where a VM runs
 * the program, only its managed frames are somebody's own.
 */
#include "query/why/culprit.h"

#include <fnmatch.h>
#include <math.h>

#include "base/text.h"
#include "profile/waiting_code.h"

#define MOST 0.6
#define NOTABLE 0.15
#define TELLING 0.85	/* of the culprit's own novelty */
#define USUAL_WORK 1.25 /* its share has grown by less */

struct frame {
	uint32_t name;
	uint32_t location;
	struct stored_line line;
};

struct suspect {
	double levels[2]; /* with all that it calls, by side */
	double own_rise;
	double depths; /* from the leaf, times the level in the episode */
	size_t sample; /* the latest that was added, plus one */
	/* The line at which it is most often found, by a running vote. */
	struct frame frame;
	double votes;
};

struct inquiry {
	const struct evidence *evidence;
	struct suspect *suspects; /* by name */
	size_t count;
	double levels[2];
	ARRAY(struct frame) path; /* leaf first */
	size_t own;		  /* the index there of the function that waits; or 0 */
	bool is_managed;	  /* most of the rise passes through such a frame */
};

static void inquiry_release(struct inquiry *inquiry)
{
	free(inquiry->suspects);
	free(inquiry->path.items);
}

static int trace(struct inquiry *inquiry, const struct profile_sample *sample)
{
	const struct profile *profile = inquiry->evidence->profile;
	struct stack_position own = own_time_position(profile, sample);

	inquiry->path.count = inquiry->own = 0;
	for (size_t i = 0; i < sample->depth; i++) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		for (size_t j = 0; location->kind != FRAME_MARKER && j < location->line_count;
		     j++) {
			struct stored_line line = location->lines[j];
			struct frame frame = { profile_function(profile, line.function)->name,
					       sample->locations[i], line };

			if (i == own.location && j == own.line)
				inquiry->own = inquiry->path.count;
			if (array_push(&inquiry->path, frame) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

static void vote(struct suspect *suspect, struct frame frame, double weight)
{
	bool agrees = suspect->frame.name && suspect->frame.line.line == frame.line.line;

	suspect->votes += agrees ? weight : -weight;
	if (suspect->votes <= 0) {
		suspect->frame = frame;
		suspect->votes = -suspect->votes;
	}
}

static void add_path(struct inquiry *inquiry, size_t number, size_t start, enum side side,
		     double level)
{
	inquiry->levels[side] += level;
	for (size_t i = start; i < inquiry->path.count; i++) {
		struct suspect *suspect = &inquiry->suspects[inquiry->path.items[i].name];

		if (suspect->sample == number + 1)
			continue;
		suspect->sample = number + 1;
		suspect->levels[side] += level;
		if (side == AFTER) {
			suspect->depths += level * (double)(i - start);
			vote(suspect, inquiry->path.items[i], level);
		}
	}
}

/* Every wait ends in the scheduler, so its leaf is what was called in order to wait. */
static void add_leaf(struct inquiry *inquiry, enum side side, double level)
{
	struct frame leaf = inquiry->path.items[MAX(inquiry->own, 1) - 1];

	inquiry->suspects[leaf.name].own_rise += side == AFTER ? level : -level;
	if (inquiry->own && side == AFTER)
		vote(&inquiry->suspects[leaf.name], leaf, level);
}

/* Adds up all stacks, with `callee` 0; or else the parts that are above its outermost call. */
static int add_up(struct inquiry *inquiry, uint32_t callee)
{
	const struct evidence *evidence = inquiry->evidence;

	inquiry->count = intern_count(&evidence->profile->strings);
	inquiry->suspects = calloc(inquiry->count, sizeof(*inquiry->suspects));
	if (!inquiry->suspects)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(evidence->profile); i++) {
		struct profile_sample sample = profile_sample(evidence->profile, i);

		if (!evidence->chosen[i])
			continue;
		if (trace(inquiry, &sample) < 0)
			return -ENOMEM;

		enum side side = scene_side(evidence->profile, &sample);
		double level = scene_level(evidence->profile, &sample);
		size_t above = inquiry->path.count;

		if (!callee && above) {
			add_leaf(inquiry, side, level);
			add_path(inquiry, i, inquiry->own, side, level);
		}
		while (above && inquiry->path.items[above - 1].name != callee)
			above--;
		if (above)
			add_path(inquiry, i, above, side, level);
	}
	return 0;
}

static double rise_of(const double levels[2])
{
	return levels[AFTER] - levels[BEFORE];
}

static double depth_of(const struct suspect *suspect)
{
	return suspect->depths > 0 ? suspect->depths / suspect->levels[AFTER] : 0;
}

/* The part of its level that is new. */
static double novelty_of(const struct suspect *suspect)
{
	return rise_of(suspect->levels) / suspect->levels[AFTER];
}

/* Load that happens to be high lifts every function a little. What is new counts for more. */
static double guilt_of(const struct suspect *suspect)
{
	return rise_of(suspect->levels) > 0 ? rise_of(suspect->levels) * novelty_of(suspect) : 0;
}

static struct code_place place_of(const struct inquiry *inquiry, const struct suspect *suspect,
				  double share)
{
	const struct profile *profile = inquiry->evidence->profile;
	struct frame frame = suspect->frame;

	return (struct code_place){
		profile_string(profile, frame.name),
		profile_module(profile, profile_location(profile, frame.location)->mapping),
		profile_string(profile, profile_function(profile, frame.line.function)->file),
		frame.line.line,
		fmin(share, 1),
		lround(depth_of(suspect)),
	};
}

static bool is_managed(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return profile_location(inquiry->evidence->profile, suspect->frame.location)->kind ==
	       FRAME_MANAGED;
}

/* A managed function that comes with its language, or from a package manager. */
static bool is_borrowed(const struct inquiry *inquiry, const struct suspect *suspect)
{
	static const char *const files[] = { "*/lib*/python[0-9]*", "<frozen *",
					     "*/lib/ruby/*",	    "*/gems/*",
					     "<internal:*",	    "*/vendor/*",
					     "*/node_modules/*",    "node:*" };
	static const char *const functions[] = { "java.", "javax.", "jdk.", "sun." };
	struct code_place place = place_of(inquiry, suspect, 0);
	bool found = !*place.file;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		found |= fnmatch(files[i], place.file, 0) == 0;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		found |= text_after(place.function, functions[i]) != NULL;
	return found && is_managed(inquiry, suspect);
}

/* It tells little: the kernel, the C and C++ libraries, what runs before main(), and no name. */
static bool is_plumbing(const struct inquiry *inquiry, const struct suspect *suspect)
{
	static const char *const modules[] = { "libc",	 "libpthread", "libm",	   "libstdc++",
					       "libc++", "ld-*",       "libgcc_s", "vdso" };
	static const char *const functions[] = { "_start", "__libc_", "runtime.goexit",
						 "runtime.main" };
	const struct profile *profile = inquiry->evidence->profile;
	const struct stored_location *location = profile_location(profile, suspect->frame.location);

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (module_is_called(profile_module(profile, location->mapping), modules[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (text_after(profile_string(profile, suspect->frame.name), functions[i]))
			return true;
	return location->kind == FRAME_KERNEL || location->nameless;
}

static void keep_nearer(const struct suspect **best, const struct suspect *suspect)
{
	if (!*best || depth_of(suspect) < depth_of(*best))
		*best = suspect;
}

static int compare_depths(const void *a, const void *b)
{
	return COMPARE(((const struct code_place *)a)->depth,
		       ((const struct code_place *)b)->depth);
}

enum {
	NEAREST,
	NEAREST_OWN,
	NEAREST_ELSEWHERE, /* outside the library that the culprit may be in */
	OUTERMOST_TELLING,
};

static bool carries_most(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return suspect->frame.name && rise_of(suspect->levels) >= MOST * rise_of(inquiry->levels);
}

static void choose_callers(const struct inquiry *whole, const struct inquiry *above,
			   const struct suspect *callee, const char *module,
			   const struct suspect *chosen[static MAX_CALLERS])
{
	for (const struct suspect *it = above->suspects; it < above->suspects + above->count;
	     it++) {
		if (!carries_most(above, it) || (above->is_managed && !is_managed(above, it)))
			continue;
		keep_nearer(&chosen[NEAREST], it);
		if (is_plumbing(above, it))
			continue;
		keep_nearer(&chosen[NEAREST_OWN], it);
		if (is_borrowed(above, it))
			continue;
		if (above->is_managed || !text_equal(place_of(above, it, 0).module, module))
			keep_nearer(&chosen[NEAREST_ELSEWHERE], it);
		if (novelty_of(&whole->suspects[it->frame.name]) >= TELLING * novelty_of(callee) &&
		    (!chosen[OUTERMOST_TELLING] ||
		     depth_of(it) > depth_of(chosen[OUTERMOST_TELLING])))
			chosen[OUTERMOST_TELLING] = it;
	}
}

static int find_callers(const struct inquiry *whole, const struct suspect *callee,
			struct culprit *culprit)
{
	CLEANUP(inquiry_release) struct inquiry above = { whole->evidence };
	const struct suspect *chosen[MAX_CALLERS] = { 0 };

	if (add_up(&above, callee->frame.name) < 0)
		return -ENOMEM;
	above.is_managed = is_managed(whole, callee);
	for (const struct suspect *it = above.suspects; it < above.suspects + above.count; it++)
		above.is_managed |= carries_most(&above, it) && is_managed(&above, it);
	choose_callers(whole, &above, callee, culprit->place.module, chosen);

	const struct suspect *own = chosen[above.is_managed ? NEAREST_ELSEWHERE : NEAREST_OWN];
	bool is_own = above.is_managed ? is_managed(whole, callee) && !is_borrowed(whole, callee)
				       : !culprit->is_plumbing;

	culprit->own = is_own || !own ? culprit->place : place_of(&above, own, 0);
	for (size_t i = 0; i < MAX_CALLERS; i++) {
		bool is_new = chosen[i];

		for (size_t j = 0; j < i; j++)
			is_new &= chosen[j] != chosen[i];
		if (is_new)
			culprit->callers[culprit->caller_count++] =
				place_of(&above, chosen[i],
					 rise_of(chosen[i]->levels) / rise_of(above.levels));
	}
	qsort(culprit->callers, culprit->caller_count, sizeof(*culprit->callers), compare_depths);
	return 0;
}

int culprit_find(const struct evidence *evidence, struct culprit *culprit)
{
	CLEANUP(inquiry_release) struct inquiry whole = { evidence };
	const struct suspect *deepest = NULL, *managed = NULL, *leaf = NULL;

	if (add_up(&whole, 0) < 0)
		return -ENOMEM;

	/* If time has moved from one function to another, the whole has not risen. */
	double rise = rise_of(whole.levels), guilt = 0;

	for (size_t i = 0; i < whole.count; i++) {
		rise = fmax(rise, rise_of(whole.suspects[i].levels));
		guilt = fmax(guilt, guilt_of(&whole.suspects[i]));
	}
	for (const struct suspect *it = whole.suspects;
	     rise > 0 && it < whole.suspects + whole.count; it++) {
		bool is_guilty =
			guilt_of(it) >= MOST * guilt && rise_of(it->levels) >= NOTABLE * rise;

		if (is_guilty)
			keep_nearer(&deepest, it);
		if (is_guilty && is_managed(&whole, it))
			keep_nearer(&managed, it);
		if (it->own_rise >= (leaf ? leaf->own_rise : NOTABLE * rise))
			leaf = it;
	}
	deepest = managed && is_plumbing(&whole, deepest) ? managed : deepest ?: leaf;
	if (!deepest)
		return 0;
	culprit->place = place_of(&whole, deepest, rise_of(deepest->levels) / rise);
	culprit->is_plumbing = is_plumbing(&whole, deepest);
	culprit->rise = rise_of(deepest->levels);
	if (leaf && leaf != deepest)
		culprit->leaf = place_of(&whole, leaf, leaf->own_rise / rise);
	culprit->is_usual_work =
		whole.levels[BEFORE] > 0 &&
		(leaf ?: deepest)->levels[AFTER] * whole.levels[BEFORE] <
			USUAL_WORK * (leaf ?: deepest)->levels[BEFORE] * whole.levels[AFTER];
	return find_callers(&whole, deepest, culprit);
}
