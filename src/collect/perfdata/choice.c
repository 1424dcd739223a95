#include "collect/perfdata/choice.h"

#include "base/log.h"
#include "base/text.h"

#define for_each_counter(counter, header)                                   \
	for (const struct perf_counter *counter = (header)->counters.items; \
	     (size_t)(counter - (header)->counters.items) < (header)->counters.count; (counter)++)

/*
 * perf adds a dummy counter to hear of mappings through it. One without a period is only read, when
 * the leader of its group takes a sample.
 */
static bool takes_samples(const struct perf_counter *counter)
{
	const struct perf_event_attr *attr = &counter->attr;

	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY)
		return false;
	return attr->sample_period || !(attr->sample_type & PERF_SAMPLE_READ);
}

/* A generic event has its PMU in the upper half of its config. Any other has it for its type. */
static uint32_t pmu_of(const struct perf_event_attr *attr)
{
	return perf_is_generic(attr) ? attr->config >> 32 : attr->type;
}

bool counter_choice_shows(const struct counter_choice *choice, const struct perf_counter *counter)
{
	if (counter == choice->counter)
		return true;
	return pmu_of(&counter->attr) != pmu_of(&choice->counter->attr) &&
	       text_equal(counter->shared_name.text, choice->counter->shared_name.text) &&
	       (!choice->wanted || perf_event_answers_to(counter->name, choice->wanted));
}

static void choose(struct counter_choice *choice, const struct perf_header *header,
		   const struct perf_counter *counter)
{
	const struct perf_counter *first = counter;
	size_t count = 0;

	choice->counter = counter;
	for_each_counter(other, header) if (counter_choice_shows(choice, other) && !count++) first =
		other;
	choice->counter = first;
	snprintf(choice->name.text, sizeof(choice->name.text), "%s",
		 count > 1 ? counter->shared_name.text : counter->name);
}

struct names {
	char text[256];
};

static struct names list_counters(const struct perf_header *header)
{
	struct names names = { "" };

	for_each_counter(counter, header)
	{
		size_t length = strlen(names.text);

		if (takes_samples(counter))
			snprintf(names.text + length, sizeof(names.text) - length, "%s%s",
				 length ? ", " : "", counter->name);
	}
	return names;
}

/* An exact name is the better match. */
static const struct perf_counter *find_counter(const struct perf_header *header, const char *wanted)
{
	const struct perf_counter *found = NULL;

	for_each_counter(counter, header)
	{
		if (!takes_samples(counter))
			continue;
		if (!wanted || text_equal(counter->name, wanted))
			return counter;
		if (!found && perf_event_answers_to(counter->name, wanted))
			found = counter;
	}
	return found;
}

int counter_choice_make(struct counter_choice *choice, const struct perf_header *header,
			const char *wanted, const char *source)
{
	const struct perf_counter *counter = find_counter(header, wanted);

	if (!find_counter(header, NULL))
		return log_error(-ENOENT, "%s: it describes no event that takes samples", source);
	if (!counter)
		return log_error(-ENOENT, "%s: it has no event '%s', only %s", source, wanted,
				 list_counters(header).text);
	*choice = (struct counter_choice){ .wanted = wanted, .is_final = wanted };
	choose(choice, header, counter);
	return 0;
}

bool counter_choice_reconsider(struct counter_choice *choice, const struct perf_header *header,
			       const struct perf_counter *sampled, bool is_first_sample)
{
	if (!takes_samples(sampled) || counter_choice_shows(choice, sampled))
		return false;

	struct counter_choice rival = *choice;

	choose(&rival, header, sampled);
	if (!is_first_sample && rival.counter > choice->counter)
		return false;
	*choice = rival;
	return true;
}

bool counter_choice_is_first(const struct counter_choice *choice, const struct perf_header *header)
{
	return choice->counter == find_counter(header, NULL);
}

void counter_choice_settle(struct counter_choice *choice, const struct perf_header *header,
			   const char *source)
{
	bool has_others = false;

	for_each_counter(counter, header) has_others |=
		takes_samples(counter) && !counter_choice_shows(choice, counter);
	if (has_others && !choice->is_final)
		log_line(LEVEL_INFO, NULL, 0, "%s: showing %s; --event chooses among %s", source,
			 choice->name.text, list_counters(header).text);
	choice->is_final = true;
}
