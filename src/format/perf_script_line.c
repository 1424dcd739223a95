#include "format/perf_script_line.h"

#include "base/clock.h"

#define MAX_THREAD_WORDS 8 /* in a name of 15 bytes */

/* perf writes -1 for a thread that has gone. */
static bool take_id(struct span *word, int64_t *ret)
{
	uint64_t number;

	if (span_take_prefix(word, "-1"))
		*ret = -1;
	else if (span_take_number(word, 10, &number) && number <= INT32_MAX)
		*ret = (int64_t)number;
	else
		return false;
	return true;
}

static bool parse_ids(struct span word, struct script_head *head)
{
	if (!take_id(&word, &head->tid))
		return false;
	if (!span_take_prefix(&word, "/"))
		return !span_size(word);
	head->pid = head->tid;
	return take_id(&word, &head->tid) && !span_size(word);
}

static bool parse_cpu(struct span word, int64_t *ret)
{
	return span_take_prefix(&word, "[") && take_id(&word, ret) && span_is(word, "]");
}

static bool parse_time(struct span word, uint64_t *ret)
{
	uint64_t seconds, rest;

	if (!span_has(word, ".") || !span_take_decimal(&word, SECOND, &seconds, &rest) ||
	    !span_is(word, ":") || seconds >= INT64_MAX / SECOND)
		return false;
	*ret = seconds * SECOND + rest;
	return true;
}

/* All that follows the thread's name. */
static bool parse_fields(struct span line, bool needs_time, struct script_head *head)
{
	uint64_t number;

	if (!parse_ids(span_take_word(&line), head))
		return false;

	struct span rest = line;

	if (parse_cpu(span_take_word(&rest), &head->cpu))
		line = rest;
	rest = line;

	bool has_time = parse_time(span_take_word(&rest), &head->time);

	head->rest = rest = has_time ? rest : line;

	struct span word = span_take_word(&rest), digits = word;
	bool has_number = span_take_number(&digits, 10, &number) && !span_size(digits);

	if (has_number)
		word = span_take_word(&rest);

	bool has_event = span_take_suffix(&word, ":");

	/* A number before anything else is the address of the one frame. */
	if (has_event || !span_size(word)) {
		head->period = has_number ? number : 0;
		head->event = word;
		head->rest = rest;
	}
	return has_time || (has_event && !needs_time);
}

/* A thread's name may have spaces and numbers in it, so a reading that finds a time goes first. */
bool script_head_parse(struct span line, struct script_head *ret)
{
	for (int needs_time = 1; needs_time >= 0; needs_time--) {
		struct span rest = line;

		for (size_t i = 0; i < MAX_THREAD_WORDS && span_size(rest); i++) {
			struct script_head head = {
				{ line.start, span_take_word(&rest).end }, -1, -1, -1
			};

			if (parse_fields(rest, needs_time, &head)) {
				*ret = head;
				return true;
			}
		}
	}
	return false;
}

/* The parentheses at the end. Both a function's name and a path may have more of them. */
static struct span take_path(struct span *line)
{
	const char *at = line->end;
	size_t depth = 0;

	if (!span_size(*line) || at[-1] != ')')
		return (struct span){ at, at };
	do {
		at--;
		depth += (*at == ')') - (*at == '(');
	} while (depth && at > line->start);
	if (depth || (at > line->start && at[-1] != ' '))
		return (struct span){ line->end, line->end };

	struct span path = { at + 1, line->end - 1 };

	line->end = at - (at > line->start);
	return path;
}

static void drop_offset(struct span *function)
{
	const char *plus = memrchr(function->start, '+', span_size(*function));

	if (plus && span_take_prefix(&(struct span){ plus, function->end }, "+0x"))
		function->end = plus;
}

bool script_frame_parse(struct span line, struct script_frame *ret)
{
	struct span word = span_take_word(&line);
	struct script_frame frame;

	if (!span_take_number(&word, 16, &frame.address) || span_size(word))
		return false;
	frame.path = take_path(&line);
	frame.is_inlined = span_is(frame.path, "inlined");
	drop_offset(&line);
	frame.function = line;
	if (span_is(frame.function, "[unknown]"))
		frame.function.end = frame.function.start;
	if (frame.is_inlined || span_is(frame.path, "[unknown]"))
		frame.path.end = frame.path.start;
	*ret = frame;
	return true;
}
