#include "query/why/causes.h"

#include "base/text.h"
#include "query/why/cast.h"
#include "query/why/culprit.h"

#define MIN_STORM 8    /* processes that were sampled */
#define MIN_SHARE 0.05 /* of the largest cause of its kind */
#define MIN_NEW_CPUS 0.02

/* A cause, before it is looked into. */
struct lead {
	struct cause cause;
	const struct actor *runner; /* of a storm: any of its short actors */
	const struct track *track;  /* of any other */
};

struct search {
	struct answer *answer;
	const struct history *history;
	struct series *series;
	const struct episode *episode;
	struct cast cast;
	bool *chosen; /* these three, by the number of an actor's track */
	bool *tried;
	bool *taken; /* by a storm */
	ARRAY(struct lead) leads;
};

static void search_release(struct search *search)
{
	cast_release(&search->cast);
	free(search->chosen);
	free(search->leads.items);
}

/* Of what is in the series. */
static struct cause judge(const struct search *search, enum departure departure)
{
	struct cause cause = { departure };

	if (series_settle(search->series, departure))
		cause.episode =
			series_judge(search->series, search->episode->first, search->episode->end);
	if (cause.episode.is_unusual)
		cause.repeats = series_repeats(search->series, &cause.episode);
	return cause;
}

static struct cause judge_track(const struct search *search, const struct track *track,
				enum departure departure)
{
	series_clear(search->series);
	track_add_to(track, search->series->levels);
	return judge(search, departure);
}

static struct cause judge_chosen(const struct search *search, enum departure departure)
{
	series_clear(search->series);
	for (size_t i = 0; i < search->cast.count; i++)
		if (search->chosen[i])
			track_add_to(search->cast.actors[i].track, search->series->levels);
	return judge(search, departure);
}

/* The runner itself is a part of its storm. With a label to go by, no storm spans two groups. */
static bool is_in_storm(const struct search *search, const struct actor *actor,
			const struct actor *runner)
{
	const char *lineage = actor_lineage(&search->cast, actor);

	return (actor->runner_size ?: strlen(lineage)) == runner->runner_size &&
	       strncmp(lineage, actor_lineage(&search->cast, runner), runner->runner_size) == 0 &&
	       (!search->history->options->label ||
		actor->track->key.group == runner->track->key.group);
}

static bool is_of(const struct search *search, const struct lead *lead, const struct actor *actor)
{
	if (!actor->track)
		return false;
	if (lead->runner)
		return is_in_storm(search, actor, lead->runner);
	return !search->taken[actor - search->cast.actors] &&
	       (lead->track->key.kind == TRACK_ALL ||
		actor->track->key.group == lead->track->key.group);
}

/* Chooses the lead's actors. Returns their group, or NULL if those that ran have several. */
static const char *choose(struct search *search, const struct lead *lead)
{
	const char *group = NULL;
	bool are_several = false;

	for (size_t i = 0; i < search->cast.count; i++) {
		const struct actor *actor = &search->cast.actors[i];

		search->chosen[i] = is_of(search, lead, actor);
		if (!search->chosen[i] || (lead->runner && !actor->levels[AFTER]))
			continue;
		are_several |=
			group && group != history_text(search->history, actor->track->key.group);
		group = history_text(search->history, actor->track->key.group);
	}
	return are_several ? NULL : group;
}

static int find_storms(struct search *search)
{
	for (size_t i = 0; i < search->cast.count; i++) {
		struct lead lead = { .runner = &search->cast.actors[i] };
		size_t processes = 0;

		if (!lead.runner->runner_size || search->tried[i])
			continue;
		choose(search, &lead);
		lead.cause = judge_chosen(search, MORE_CPU);
		for (size_t j = 0; j < search->cast.count; j++) {
			search->tried[j] |= search->chosen[j];
			processes += search->chosen[j] ? search->cast.actors[j].process_count : 0;
		}
		if (!lead.cause.episode.is_unusual || (processes && processes < MIN_STORM))
			continue;
		for (size_t j = 0; j < search->cast.count; j++)
			search->taken[j] |= search->chosen[j];
		if (array_push(&search->leads, lead) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool has_part_in_storm(const struct search *search, uint32_t group)
{
	for (size_t i = 0; i < search->cast.count; i++)
		if (search->taken[i] && search->cast.actors[i].track->key.group == group)
			return true;
	return false;
}

/* Habits come last. Of the rest, CPU comes before waiting, and each of those goes by size. */
static int compare_causes(const struct cause *a, const struct cause *b)
{
	return COMPARE(a->repeats > 0, b->repeats > 0) ?:
	       COMPARE(MAX(a->departure, OTHER_CODE), MAX(b->departure, OTHER_CODE)) ?:
	       COMPARE(b->episode.size, a->episode.size);
}

static int compare_leads(const void *a, const void *b)
{
	return compare_causes(&((const struct lead *)a)->cause, &((const struct lead *)b)->cause);
}

static struct cause judge_functions(const struct search *search, uint32_t group)
{
	struct cause best = { 0 };

	for (size_t i = 0; i < search->history->tracks.count; i++) {
		const struct track *track = &search->history->tracks.items[i];

		if (track->key.kind != TRACK_FUNCTION || track->key.group != group)
			continue;

		struct cause cause = judge_track(search, track, OTHER_CODE);

		if (cause.episode.is_unusual &&
		    (!best.episode.is_unusual || compare_causes(&cause, &best) < 0))
			best = cause;
	}
	return best;
}

/* A rise that is the group's habit is news all the same, if it is in other code than before. */
static struct cause judge_group(struct search *search, const struct lead *lead)
{
	uint32_t group = lead->track->key.group;

	choose(search, lead);

	struct cause more = judge_chosen(search, MORE_CPU);

	if ((more.episode.is_unusual && !more.repeats) || has_part_in_storm(search, group))
		return more;

	struct cause code = judge_functions(search, group);

	if (code.episode.is_unusual && !code.repeats)
		more.repeats = 0;
	if (more.episode.is_unusual)
		return more;
	return code.episode.is_unusual ? code : judge_chosen(search, LESS_CPU);
}

static int find_in_tracks(struct search *search, enum track_kind kind)
{
	for (size_t i = 0; i < search->history->tracks.count; i++) {
		struct lead lead = { .track = &search->history->tracks.items[i] };

		if (lead.track->key.kind != kind)
			continue;
		if (kind == TRACK_GROUP)
			lead.cause = judge_group(search, &lead);
		else if (kind == TRACK_ALL)
			lead.cause = judge_track(search, lead.track, MORE_CPU);
		else if (search->answer->scene->waits &&
			 history_heeds_wait(search->history, lead.track))
			lead.cause = judge_track(search, lead.track, MORE_WAITING);
		if (lead.cause.episode.is_unusual && array_push(&search->leads, lead) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool is_in_wait(const struct history *history, struct track_key wait,
		       const struct profile *profile, const struct profile_sample *sample)
{
	const struct track *actor = history_actor(history, profile, sample);

	return actor && actor->key.group == wait.group &&
	       text_equal(profile_label_text(profile, sample, LABEL_STATE) ?: "",
			  history_text(history, wait.detail)) &&
	       text_equal(wait_site(profile, sample), history_text(history, wait.name));
}

/*
 * A group that waits for a CPU may be another's victim, or want more than it can get. It is the
 * latter if most of what it did run is new.
 */
static int look_into_demand(struct search *search, uint32_t group, struct culprit *ret)
{
	const struct profile *cpu = search->answer->scene->cpu;
	CLEANUP(freep) bool *samples = calloc(profile_sample_count(cpu) + 1, sizeof(*samples));
	struct culprit culprit = { 0 };
	double level = 0;

	for (size_t i = 0; samples && i < profile_sample_count(cpu); i++) {
		struct profile_sample sample = profile_sample(cpu, i);
		const struct actor *actor = search->cast.of_sample[i];

		samples[i] = actor && actor->track && actor->track->key.group == group;
		if (samples[i] && scene_side(cpu, &sample) == AFTER)
			level += scene_level(cpu, &sample);
	}
	if (!samples || culprit_find(&(struct evidence){ cpu, samples }, &culprit) < 0)
		return -ENOMEM;
	if (culprit.rise >= MAX(level / 2, MIN_NEW_CPUS))
		*ret = culprit;
	return 0;
}

static int look_into_wait(struct search *search, const struct lead *lead, struct cause *cause)
{
	const struct profile *waits = search->answer->scene->waits;
	CLEANUP(freep) bool *samples = calloc(profile_sample_count(waits) + 1, sizeof(*samples));
	CLEANUP(cast_release) struct cast cast = { 0 };
	struct evidence evidence = { waits, samples };

	for (size_t i = 0; samples && i < profile_sample_count(waits); i++) {
		struct profile_sample sample = profile_sample(waits, i);

		samples[i] = is_in_wait(search->history, lead->track->key, waits, &sample);
	}
	if (!samples || cast_gather(&cast, search->answer->scene, &evidence) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < cast.count; i++)
		search->chosen[i] = cast.actors[i].levels[AFTER] > 0;
	*cause = lead->cause;
	cause->group = history_text(search->history, lead->track->key.group);
	cause->state = history_text(search->history, lead->track->key.detail);
	cause->origin = cast_origin(&cast, search->chosen, NULL);
	return lead->track->key.name
		       ? culprit_find(&evidence, &cause->culprit)
		       : look_into_demand(search, lead->track->key.group, &cause->culprit);
}

static int look_into_cpu(struct search *search, const struct lead *lead, struct cause *cause)
{
	const struct scene *scene = search->answer->scene;
	size_t count = profile_sample_count(scene->cpu);
	CLEANUP(freep) bool *samples = calloc(count + 1, sizeof(*samples));

	if (!samples)
		return -ENOMEM;
	*cause = lead->cause;
	cause->group = choose(search, lead);
	cause->origin = cast_origin(&search->cast, search->chosen, lead->runner);
	if (cause->departure == LESS_CPU)
		return 0;
	for (size_t i = 0; i < count; i++)
		samples[i] = search->cast.of_sample[i] &&
			     search->chosen[search->cast.of_sample[i] - search->cast.actors];
	return culprit_find(&(struct evidence){ scene->cpu, samples }, &cause->culprit);
}

static bool is_worth_telling(const struct answer *answer, const struct cause *cause)
{
	for (size_t i = 0; i < answer->cause_count; i++) {
		const struct cause *told = &answer->causes[i];

		if ((cause->repeats && !told->repeats) ||
		    (cause->departure == told->departure &&
		     cause->episode.size < MIN_SHARE * told->episode.size))
			return false;
	}
	return answer->cause_count < MAX_CAUSES;
}

int causes_find(struct answer *answer, struct series *series, const struct episode *episode)
{
	size_t count = answer->history.tracks.count;
	CLEANUP(search_release)
	struct search search = { answer, &answer->history, series, episode,
				 .chosen = calloc(3 * count, sizeof(bool)) };

	answer->cause_count = 0;
	if (!search.chosen)
		return -ENOMEM;
	search.tried = search.chosen + count;
	search.taken = search.tried + count;

	int error = cast_gather(&search.cast, answer->scene, &(struct evidence){ answer->scene->cpu })
			    ?: find_storms(&search) ?: find_in_tracks(&search, TRACK_GROUP);

	if (!error && !search.leads.count) /* a little more of everything */
		error = find_in_tracks(&search, TRACK_ALL);
	error = error ?: find_in_tracks(&search, TRACK_WAIT);
	if (search.leads.count)
		qsort(search.leads.items, search.leads.count, sizeof(struct lead), compare_leads);
	for (size_t i = 0; !error && i < search.leads.count; i++) {
		const struct lead *lead = &search.leads.items[i];

		if (is_worth_telling(answer, &lead->cause))
			error = (lead->cause.departure == MORE_WAITING ? look_into_wait
								       : look_into_cpu)(
				&search, lead, &answer->causes[answer->cause_count++]);
	}
	return error;
}
