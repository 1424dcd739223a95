#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "format/phrase.h"
#include "profile/breakdown.h"
#include "query/why/tell.h"

#define MINOR_SHARE 0.05
#define ANCESTORS_SHOWN 4

static struct phrase level_text(double level)
{
	return phrase_format("%.*f",
			     level >= 9.95		       ? 0
			     : level >= 0.995 || level < 0.005 ? 1
							       : 2,
			     level);
}

static struct phrase percent(double share)
{
	return phrase_format("%.0f%%", 100 * share);
}

static void start_line(const char *topic, FILE *out)
{
	fprintf(out, "  %-10s ", topic);
}

static void put_headline(const struct answer *answer, FILE *out)
{
	const struct episode *whole = &answer->whole;
	double change = whole->level - whole->usual;

	if (answer->misses_instant)
		fputs("Nothing was recorded at that very time, so this is of the time beside it.\n",
		      out);
	fprintf(out, "%s %s, %s CPUs were busy",
		answer->is_unusual ? "From" : "Nothing unusual. From",
		range_describe(answer->time, answer->history.options->calendar.utc).text,
		level_text(whole->level).text);
	if (answer->is_unusual && fabs(change) >= 0.01)
		fprintf(out, ": %s %s than usual.\n", level_text(fabs(change)).text,
			change > 0 ? "more" : "fewer");
	else
		fprintf(out, "; %s is usual.\n", level_text(whole->usual).text);
	if (answer->unrecorded >= 1)
		fprintf(out, "Of that time, %s was not recorded.\n",
			phrase_duration((uint64_t)(answer->unrecorded * SECOND)).text);
}

/* The start of the last `count` members of the first `size` bytes of a lineage. */
static const char *last_members(const char *lineage, size_t size, size_t count)
{
	size_t length = strlen(LINEAGE_SEPARATOR);

	for (; size >= length; size--)
		if (strncmp(lineage + size - length, LINEAGE_SEPARATOR, length) == 0 &&
		    --count == 0)
			return lineage + size;
	return lineage;
}

static void put_group(const struct answer *answer, const char *group, FILE *out)
{
	const char *label = answer->history.options->label;

	if (label)
		fprintf(out, "%s=", label);
	fputs(*group ? group : UNKNOWN_SUBJECT, out);
}

static void put_title(const struct answer *answer, const struct cause *cause, FILE *out)
{
	const struct origin *origin = &cause->origin;
	const char *own = last_members(origin->lineage, origin->lineage_size, 1);
	struct phrase level = level_text(cause->episode.level);

	if (cause->group)
		put_group(answer, cause->group, out);
	else if (origin->is_storm)
		fprintf(out, "%.*s", (int)(origin->lineage + origin->lineage_size - own), own);
	else
		fputs("Everything together", out);
	if (cause->departure == MORE_WAITING)
		fprintf(out, ": new waiting, %s threads %s", level.text, cause->state);
	else if (cause->departure == OTHER_CODE)
		fprintf(out, ": time has moved, to %s CPUs in one function", level.text);
	else
		fprintf(out, ": %s%s CPUs", cause->departure == LESS_CPU ? "only " : "",
			level.text);
	fprintf(out, ", usually %s", level_text(cause->episode.usual).text);
	if (cause->repeats)
		fprintf(out, ". It did the like %zu more times around then", cause->repeats);
	fputc('\n', out);
}

static void put_programs(const struct origin *origin, size_t first, FILE *out)
{
	for (size_t i = first;
	     i < origin->program_count && origin->programs[i].share >= MINOR_SHARE; i++)
		fprintf(out, "%s%s %s",
			i > first ? ", "
			: first	  ? "; also "
				  : ": ",
			origin->programs[i].name, percent(origin->programs[i].share).text);
	fputc('\n', out);
}

static void put_start(const struct origin *origin, const char *own, bool utc, FILE *out)
{
	const char *ancestors =
		last_members(origin->lineage, origin->lineage_size, ANCESTORS_SHOWN + 1);

	if (!origin->started && own == ancestors)
		return;
	start_line("started", out);
	if (origin->started)
		fprintf(out, "at %s%s", phrase_time(origin->started, utc, false).text,
			own > ancestors ? " " : "");
	if (own > ancestors)
		fprintf(out, "by %s%.*s",
			ancestors > origin->lineage ? "..." LINEAGE_SEPARATOR : "",
			(int)(own - ancestors - strlen(LINEAGE_SEPARATOR)), ancestors);
	fputc('\n', out);
}

static void put_origin(const struct origin *origin, bool utc, FILE *out)
{
	const char *own = last_members(origin->lineage, origin->lineage_size, 1);
	int own_size = (int)(origin->lineage + origin->lineage_size - own);

	if (!origin->program_count)
		return;
	start_line(origin->is_storm && origin->process_count ? "storm" : "process", out);
	if (origin->is_storm && origin->process_count) {
		fprintf(out, "%.*s ran at least %zu short processes", own_size, own,
			origin->process_count);
	} else if (origin->is_storm) {
		fprintf(out, "%.*s and what it ran", own_size, own);
	} else {
		fputs(origin->programs[0].name, out);
		if (*own == '/')
			fprintf(out, ", running %.*s", own_size, own);
		if (origin->pid >= 0)
			fprintf(out, ", pid %" PRId64, origin->pid);
		if (origin->process_count > 1)
			fprintf(out, " and %zu like it", origin->process_count - 1);
	}
	put_programs(origin, !origin->is_storm, out);
	put_start(origin, own, utc, out);
}

static void put_place(const struct code_place *place, FILE *out)
{
	fputs(place->function, out);
	if (place->line && *place->file)
		fprintf(out, " (%s:%" PRIu32 ")", path_name(place->file), place->line);
	else if (*place->module && !text_after(place->function, place->module))
		fprintf(out, " (%s)",
			text_equal(place->module, KERNEL_PATH) ? "kernel" : place->module);
}

static void put_culprit(const struct culprit *culprit, FILE *out)
{
	if (!culprit->place.function)
		return;
	start_line("function", out);
	put_place(&culprit->place, out);
	fprintf(out, ", %s of the rise", percent(culprit->place.share).text);
	if (culprit->leaf.function) {
		fprintf(out, "; %s is in ", percent(culprit->leaf.share).text);
		put_place(&culprit->leaf, out);
	}
	fputs(culprit->is_usual_work ? ". It is the usual work, but more of it\n" : "\n", out);
	if (culprit->caller_count)
		start_line("called by", out);
	for (size_t i = 0; i < culprit->caller_count; i++) {
		if (culprit->callers[i].depth > (i ? culprit->callers[i - 1].depth + 1 : 0))
			fputs("... < ", out);
		put_place(&culprit->callers[i], out);
		fputs(i + 1 < culprit->caller_count ? " < " : "\n", out);
	}
}

static void put_other_time(const struct answer *answer, const struct other_time *other, FILE *out)
{
	fprintf(out, "  %s: %s %s",
		range_describe(other->time, answer->history.options->calendar.utc).text,
		level_text(fabs(other->change)).text,
		other->departure == MORE_WAITING ? "more threads waiting"
		: other->departure == LESS_CPU	 ? "fewer CPUs"
						 : "more CPUs");
	if (other->group) {
		fputs(", in ", out);
		put_group(answer, other->group, out);
	} else if (other->lineage) {
		fprintf(out, ", under %s", last_members(other->lineage, strlen(other->lineage), 1));
	}
	fputc('\n', out);
}

int tell_text(const void *content, FILE *out)
{
	const struct telling *telling = content;
	const struct answer *answer = telling->answer;

	put_headline(answer, out);
	for (size_t i = 0; i < answer->cause_count; i++) {
		const struct cause *cause = &answer->causes[i];

		put_title(answer, cause, out);
		if (cause->departure == LESS_CPU)
			continue;
		put_origin(&cause->origin, answer->history.options->calendar.utc, out);
		/* Every storm spends its time in starting and ending. */
		if (!cause->origin.is_storm || !cause->culprit.is_plumbing)
			put_culprit(&cause->culprit, out);
	}
	if (answer->other_time_count)
		fputs("\nAlso unusual:\n", out);
	for (size_t i = 0; i < answer->other_time_count; i++)
		put_other_time(answer, &answer->other_times[i], out);
	if (telling->commands->count)
		fputs("\nTo see more:\n", out);
	for (size_t i = 0; i < telling->commands->count; i++)
		fprintf(out, "  %s\n", telling->commands->lines[i]);
	return ferror(out) ? last_error() : 0;
}
