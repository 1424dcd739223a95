#include "query/why/cast.h"

#include "base/text.h"

#define SHORT_CPU 1.0 /* seconds */
#define YOUNG 2	      /* seconds, between two start times */
#define MAX_GENERATIONS 16

struct start_times {
	uint64_t seconds[MAX_GENERATIONS]; /* the oldest ancestor's first */
	size_t count;
};

static struct start_times parse_times(const char *text)
{
	struct start_times times = { 0 };

	for (char *end; text && times.count < MAX_GENERATIONS; text = end) {
		times.seconds[times.count] = strtoul(text, &end, 10);
		if (end == text)
			break;
		times.count++;
	}
	return times;
}

struct process {
	struct actor *actor;
	int64_t pid;
	const char *times;
	double seconds;
};

/* What is known of an actor while its processes are gone through. */
struct record {
	double busiest;
	double all_seconds;
	double short_seconds;
	struct start_times earliest; /* these two, of its short processes */
	struct start_times latest;
};

static void add_process(const struct process *process, struct record *record, struct range time)
{
	struct start_times times = parse_times(process->times);
	struct actor *actor = process->actor;

	actor->process_count += process->pid >= 0;
	record->all_seconds += process->seconds;
	if (process->seconds > record->busiest) {
		record->busiest = process->seconds;
		actor->busiest_pid = process->pid;
		actor->busiest_times = process->times;
	}
	if (!times.count || process->seconds >= SHORT_CPU ||
	    times.seconds[times.count - 1] + YOUNG < time.from / SECOND)
		return;
	record->short_seconds += process->seconds;
	if (!record->earliest.count)
		record->earliest = record->latest = times;
	for (size_t i = 0; i < times.count; i++) {
		record->earliest.seconds[i] = MIN(record->earliest.seconds[i], times.seconds[i]);
		record->latest.seconds[i] = MAX(record->latest.seconds[i], times.seconds[i]);
	}
}

/* The length of a lineage up to the end of its member at `index`. */
static size_t size_through(const char *lineage, size_t index)
{
	const char *end = strstr(lineage, LINEAGE_SEPARATOR);

	for (; end && index; index--)
		end = strstr(end + 1, LINEAGE_SEPARATOR);
	return end ? (size_t)(end - lineage) : strlen(lineage);
}

/* The nearest ancestor that was not started afresh for each of the processes. */
static void find_runner(struct actor *actor, const struct record *record, const char *lineage)
{
	const uint64_t *latest = record->latest.seconds;
	size_t own = record->latest.count - 1;

	for (size_t i = own; i-- && !actor->runner_size;) {
		if (record->earliest.seconds[i] == latest[i] || latest[i] + YOUNG < latest[own]) {
			actor->runner_size = size_through(lineage, i);
			actor->runner_started = latest[i] * SECOND;
		}
	}
}

/* A roll-up has no times. What is new there, and runs under a script, is that script's doing. */
static void guess_runner(struct actor *actor, const char *lineage)
{
	const char *name = lineage;

	if (10 * actor->levels[BEFORE] > actor->levels[AFTER])
		return;
	for (const char *end; (end = strstr(name, LINEAGE_SEPARATOR));
	     name = end + strlen(LINEAGE_SEPARATOR))
		if (*name == '/')
			actor->runner_size = end - lineage;
}

struct census {
	struct intern keys;
	ARRAY(struct process) processes;
	struct record *records;
};

static void census_release(struct census *census)
{
	intern_release(&census->keys);
	free(census->processes.items);
	free(census->records);
}

static int count_process(struct census *census, struct actor *actor, const struct profile *profile,
			 const struct profile_sample *sample)
{
	const struct stored_label *pid = profile_label(profile, sample, LABEL_PID);
	struct process process = { actor, pid ? pid->number : -1,
				   profile_label_text(profile, sample, LABEL_START_TIMES) };
	int number = intern_add(&census->keys, &process, offsetof(struct process, seconds));

	if (number < 0 || ((size_t)number == census->processes.count &&
			   array_push(&census->processes, process) < 0))
		return -ENOMEM;
	census->processes.items[number].seconds += (double)sample->value / SECOND;
	return 0;
}

static void sum_up(struct cast *cast, const struct census *census, struct range time)
{
	for (size_t i = 0; i < census->processes.count; i++) {
		const struct process *process = &census->processes.items[i];

		add_process(process, &census->records[process->actor - cast->actors], time);
	}
	for (size_t i = 0; i < cast->count; i++) {
		const struct record *record = &census->records[i];
		struct actor *actor = &cast->actors[i];

		if (2 * record->short_seconds > record->all_seconds)
			find_runner(actor, record, actor_lineage(cast, actor));
		else if (record->all_seconds > 0 && !actor->busiest_times)
			guess_runner(actor, actor_lineage(cast, actor));
	}
}

int cast_gather(struct cast *cast, const struct scene *scene, const struct evidence *evidence)
{
	const struct profile *profile = evidence->profile;
	const struct history *history = scene->history;
	size_t count = history->tracks.count, samples = profile_sample_count(profile);
	CLEANUP(census_release)
	struct census census = { .records = calloc(count, sizeof(struct record)) };

	*cast = (struct cast){ history, calloc(count, sizeof(struct actor)), count,
			       calloc(samples + 1, sizeof(struct actor *)) };
	if (!cast->actors || !cast->of_sample || !census.records)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		if (history->tracks.items[i].key.kind == TRACK_ACTOR)
			cast->actors[i] =
				(struct actor){ &history->tracks.items[i], .busiest_pid = -1 };
	for (size_t i = 0; i < samples; i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct track *track = history_actor(history, profile, &sample);
		enum side side = scene_side(profile, &sample);

		if (!track || !sample.value || (evidence->chosen && !evidence->chosen[i]))
			continue;
		cast->of_sample[i] = &cast->actors[track - history->tracks.items];
		cast->of_sample[i]->levels[side] += scene_level(profile, &sample);
		if (side == AFTER &&
		    count_process(&census, cast->of_sample[i], profile, &sample) < 0)
			return -ENOMEM;
	}
	sum_up(cast, &census, scene->time);
	return 0;
}

void cast_release(struct cast *cast)
{
	free(cast->actors);
	free(cast->of_sample);
}

/* If nothing has risen, time has moved within the busiest. */
static double weight_of(const struct actor *actor)
{
	return MAX(actor->levels[AFTER] - actor->levels[BEFORE], actor->levels[AFTER] / 100);
}

static bool is_listed(const struct origin *origin, const char *name)
{
	for (size_t i = 0; i < origin->program_count; i++)
		if (origin->programs[i].name == name)
			return true;
	return false;
}

/* Lists the program of the heaviest actor whose program is not listed yet. Returns that actor. */
static const struct actor *list_next(const struct cast *cast, const bool *chosen,
				     struct origin *origin)
{
	const struct actor *next = NULL;
	double own = 0, all = 0;

	for (const struct actor *it = cast->actors; it < cast->actors + cast->count; it++)
		if (chosen[it - cast->actors] && weight_of(it) > (next ? weight_of(next) : 0) &&
		    !is_listed(origin, history_text(cast->history, it->track->key.name)))
			next = it;
	for (size_t i = 0; next && i < cast->count; i++) {
		double weight = chosen[i] ? weight_of(&cast->actors[i]) : 0;

		all += weight;
		own += chosen[i] && cast->actors[i].track->key.name == next->track->key.name
			       ? weight
			       : 0;
	}
	if (next)
		origin->programs[origin->program_count++] =
			(struct program){ history_text(cast->history, next->track->key.name),
					  own / all };
	return next;
}

static int compare_programs(const void *a, const void *b)
{
	return COMPARE(((const struct program *)b)->share, ((const struct program *)a)->share);
}

struct origin cast_origin(const struct cast *cast, const bool *chosen, const struct actor *runner)
{
	struct origin origin = { "", .pid = -1, .is_storm = runner };
	const struct actor *heaviest = list_next(cast, chosen, &origin);

	while (origin.program_count < MAX_PROGRAMS && list_next(cast, chosen, &origin))
		;
	if (runner) {
		qsort(origin.programs, origin.program_count, sizeof(struct program),
		      compare_programs);
		origin.lineage = actor_lineage(cast, runner);
		origin.lineage_size = runner->runner_size;
		origin.started = runner->runner_started;
		for (size_t i = 0; i < cast->count; i++)
			origin.process_count += chosen[i] ? cast->actors[i].process_count : 0;
	} else if (heaviest) {
		struct start_times times = parse_times(heaviest->busiest_times);

		origin.lineage = actor_lineage(cast, heaviest);
		origin.lineage_size = strlen(origin.lineage);
		origin.started = times.count ? times.seconds[times.count - 1] * SECOND : 0;
		origin.pid = heaviest->busiest_pid;
		origin.process_count = heaviest->process_count;
	}
	return origin;
}
