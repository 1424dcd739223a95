#include <jansson.h>

#include "base/text.h"
#include "format/phrase.h"
#include "query/why/tell.h"

/* Packing takes over the references that it is given, and fails on a NULL for want of memory. */

static const char *const departure_names[] = {
	[MORE_CPU] = "more_cpu",
	[OTHER_CODE] = "other_code",
	[MORE_WAITING] = "more_waiting",
	[LESS_CPU] = "less_cpu",
};

static json_t *time_json(uint64_t wall)
{
	return wall ? json_string(phrase_timestamp(wall).text) : json_null();
}

static json_t *text_json(const char *text)
{
	return text && *text ? json_string(text) : json_null();
}

static json_t *number_json(int64_t number, int64_t unknown)
{
	return number == unknown ? json_null() : json_integer(number);
}

static json_t *append(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

static json_t *place_json(const struct code_place *place)
{
	if (!place->function)
		return json_null();
	return json_pack("{ss so so so sf}", "name", place->function, "module",
			 text_json(place->module), "file", text_json(place->file), "line",
			 number_json(place->line, 0), "share", place->share);
}

static json_t *lineage_json(const struct origin *origin)
{
	const char *name = origin->lineage, *last = name + origin->lineage_size;
	json_t *names = json_array();

	for (const char *end; name < last; name = MIN(end + strlen(LINEAGE_SEPARATOR), last)) {
		end = strstr(name, LINEAGE_SEPARATOR) ?: last;
		names = append(names, json_stringn(name, end - name));
	}
	return names;
}

static json_t *cause_json(const struct cause *cause)
{
	const struct origin *origin = &cause->origin;
	const struct culprit *culprit = &cause->culprit;
	json_t *programs = json_array(), *callers = json_array();

	for (size_t i = 0; i < origin->program_count; i++)
		programs = append(programs, json_pack("{ss sf}", "name", origin->programs[i].name,
						      "share", origin->programs[i].share));
	for (size_t i = 0; i < culprit->caller_count; i++)
		callers = append(callers, place_json(&culprit->callers[i]));
	/* clang-format off */
	return json_pack("{ss so so sf sf sI sb so so so so so so so so sb}",
			 "kind", departure_names[cause->departure],
			 "group", text_json(cause->group),
			 "state", text_json(cause->state),
			 "level", cause->episode.level,
			 "usual_level", cause->episode.usual,
			 "repeats", (json_int_t)cause->repeats,
			 "storm", origin->is_storm,
			 "programs", programs,
			 "processes", number_json((int64_t)origin->process_count, 0),
			 "pid", number_json(origin->pid, -1),
			 "lineage", lineage_json(origin),
			 "started", time_json(origin->started),
			 "function", place_json(&culprit->place),
			 "leaf", place_json(&culprit->leaf),
			 "callers", callers,
			 "usual_work", culprit->is_usual_work);
	/* clang-format on */
}

static json_t *other_time_json(const struct other_time *other)
{
	return json_pack("{so so ss so sf}", "from", time_json(other->time.from), "to",
			 time_json(other->time.to), "kind", departure_names[other->departure],
			 "group", text_json(other->group), "change", other->change);
}

int tell_json(const void *content, FILE *out)
{
	const struct telling *telling = content;
	const struct answer *answer = telling->answer;
	json_t *causes = json_array(), *others = json_array(), *commands = json_array();

	for (size_t i = 0; i < answer->cause_count; i++)
		causes = append(causes, cause_json(&answer->causes[i]));
	for (size_t i = 0; i < answer->other_time_count; i++)
		others = append(others, other_time_json(&answer->other_times[i]));
	for (size_t i = 0; i < telling->commands->count; i++)
		commands = append(commands, json_string(telling->commands->lines[i]));

	/* clang-format off */
	json_auto_t *all = json_pack("{sb so so sf sb sf sf so so so}",
				     "unusual", answer->is_unusual,
				     "from", time_json(answer->time.from),
				     "to", time_json(answer->time.to),
				     "unrecorded_seconds", answer->unrecorded,
				     "instant_unrecorded", answer->misses_instant,
				     "cpus", answer->whole.level,
				     "usual_cpus", answer->whole.usual,
				     "causes", causes,
				     "other_times", others,
				     "commands", commands);
	/* clang-format on */

	if (!all)
		return -ENOMEM;
	if (json_dumpf(all, out, JSON_INDENT(1) | JSON_REAL_PRECISION(4)) < 0 ||
	    fputc('\n', out) < 0)
		return last_error();
	return 0;
}
