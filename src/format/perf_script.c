#include "format/perf_script.h"

#include "base/log.h"
#include "base/text.h"
#include "format/perf_names.h"
#include "format/perf_script_line.h"
#include "profile/stored.h"

struct parser {
	const struct input *input;
	struct profile *profile; /* NULL until a sample of the right event has come */
	struct event_name event;
	struct event_name other_event; /* one that was passed over */
	uint64_t earliest;
	uint64_t latest;

	struct script_head head;
	bool in_sample;		   /* and it is of the right event */
	ARRAY(uint32_t) stack;	   /* its locations so far */
	union location_draft next; /* inlined calls, which wait for the function that they are in */
};

static void parser_release(struct parser *parser)
{
	profile_free(parser->profile);
	free(parser->stack.items);
}

static int store_span(struct parser *parser, struct span span)
{
	return profile_store_string(parser->profile, span.start, span_size(span));
}

static int push_location(struct parser *parser)
{
	int location = profile_store_location(parser->profile, &parser->next);

	parser->next.location = (struct stored_location){ 0 };
	return location < 0 ? location : array_push(&parser->stack, location);
}

static int add_function(struct parser *parser, struct span function)
{
	struct stored_location *location = &parser->next.location;
	int number = store_span(parser, function);

	if (number >= 0)
		number = profile_store_function(parser->profile,
						&(struct stored_function){ .name = number });
	if (number >= 0)
		location->lines[location->line_count++] = (struct stored_line){ number, 0 };
	return MIN(number, 0);
}

static int add_frame(struct parser *parser, const struct script_frame *frame)
{
	struct stored_location *location = &parser->next.location;
	int error = 0;

	/* perf may call the outermost function inlined too, and then gives no path at all. */
	if (location->line_count &&
	    (location->address != frame->address || location->line_count == PROFILE_MAX_LINES))
		error = push_location(parser);
	location->address = frame->address;
	if (!error && span_size(frame->function))
		error = add_function(parser, frame->function);
	if (error || frame->is_inlined)
		return error;

	int path = store_span(parser, frame->path);
	int mapping = path <= 0
			      ? path
			      : profile_store_mapping(parser->profile,
						      &(struct stored_mapping){ .limit = UINT64_MAX,
										.path = path });

	if (mapping < 0)
		return mapping;
	location->mapping = mapping;
	location->kind = perf_mapping_kind(profile_string(parser->profile, path));
	return push_location(parser);
}

static int store_sample(struct parser *parser)
{
	const struct script_head *head = &parser->head;
	const struct profile_label numbers[] = { { LABEL_PID, NULL, head->pid },
						 { LABEL_TID, NULL, head->tid },
						 { LABEL_CPU, NULL, head->cpu } };
	CLEANUP(freep) char *name = strndup(head->thread.start, span_size(head->thread));
	struct profile_label labels[2 + ARRAY_SIZE(numbers)] = { { LABEL_PROCESS, name },
								 { LABEL_THREAD, name } };
	size_t count = 2;

	if (!name)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (numbers[i].number >= 0)
			labels[count++] = numbers[i];
	return profile_add_sample(parser->profile, parser->stack.items, parser->stack.count, labels,
				  count, (int64_t[]){ 1, (int64_t)head->period });
}

static int end_sample(struct parser *parser)
{
	struct script_frame frame;
	int error = 0;

	if (!parser->in_sample)
		return 0;
	if (parser->next.location.line_count)
		error = push_location(parser);
	else if (!parser->stack.count && script_frame_parse(parser->head.rest, &frame) &&
		 span_size(frame.path))
		error = add_frame(parser, &frame);
	if (!error)
		error = store_sample(parser);
	parser->in_sample = false;
	parser->stack.count = 0;
	return error ?: profile_footprint(parser->profile) > PROFILE_MAX_FOOTPRINT / 2 ? -EFBIG : 0;
}

static int start_profile(struct parser *parser, uint64_t period)
{
	const char *event = parser->event.text;

	if (!period)
		return profile_new(&(struct profile_type){ "samples", "count" }, 1,
				   &parser->profile);
	if (perf_event_answers_to(event, "cpu-clock") || perf_event_answers_to(event, "task-clock"))
		return profile_new_cpu(period, &parser->profile);
	return profile_new_counted(*event ? event : "events", 1, &parser->profile);
}

static int begin_sample(struct parser *parser, const struct script_head *head)
{
	const char *wanted = parser->input->event;
	struct event_name name;

	snprintf(name.text, sizeof(name.text), "%.*s", (int)span_size(head->event),
		 head->event.start);

	struct event_name shared = perf_event_without_pmu(name.text);

	if ((wanted && !perf_event_answers_to(name.text, wanted)) ||
	    (parser->profile && !text_equal(shared.text, parser->event.text))) {
		parser->other_event = name;
		return 0;
	}
	parser->event = shared;
	parser->head = *head;
	parser->in_sample = true;
	parser->earliest = MIN(parser->earliest, head->time);
	parser->latest = MAX(parser->latest, head->time);
	return parser->profile ? 0 : start_profile(parser, head->period);
}

/* What `--header`, `--show-mmap-events` and the like add. */
static bool is_remark(struct span line)
{
	return !span_size(line) || *line.start == '#' || span_has(line, "PERF_RECORD_");
}

/* What `-F +srcline` puts under a frame: "FILE:LINE", or "MODULE[ADDRESS]". */
static bool is_source_line(struct span line)
{
	span_take_suffix(&line, " (inlined)");
	return !span_has(line, " ") && (span_has(line, ":") || span_take_suffix(&line, "]"));
}

/* "cc1 100 ..." reads as a frame too, so a head is tried first, unless a tab suggests a frame. */
static int parse_line(struct parser *parser, struct span line, bool has_tab)
{
	struct script_frame frame;
	struct script_head head;

	if (is_remark(line))
		return 0;
	if (!has_tab && script_head_parse(line, &head))
		return end_sample(parser) ?: begin_sample(parser, &head);
	if (script_frame_parse(line, &frame))
		return parser->profile && parser->in_sample ? add_frame(parser, &frame) : 0;
	if (has_tab && script_head_parse(line, &head))
		return end_sample(parser) ?: begin_sample(parser, &head);
	return is_source_line(line) ? 0 : -EBADMSG;
}

static int parse_lines(struct parser *parser)
{
	const struct input *input = parser->input;
	struct span text = span_of(input->bytes.data, input->bytes.size);
	size_t number = 0;
	int error = 0;

	while (!error && span_size(text)) {
		bool has_tab = *text.start == '\t';
		struct span line = span_take_line(&text);

		number++;
		error = parse_line(parser, line, has_tab);
		if (error == -EBADMSG)
			return span_refuse_line(input, number, line,
						"a sample or a frame of 'perf script'");
	}
	if (!error)
		error = end_sample(parser);
	return error ? input_error(input, error, "line %zu: %m", number) : 0;
}

bool perf_script_recognise(const uint8_t *text, size_t size)
{
	struct span rest = span_of(text, size), line = span_of(text, 0);
	struct script_head head;

	while (span_size(rest) && is_remark(line))
		line = span_take_line(&rest);
	return !is_remark(line) && script_head_parse(line, &head) && !span_has(head.thread, ";") &&
	       (head.time || !span_size(head.rest));
}

int perf_script_read(struct input *input)
{
	CLEANUP(parser_release) struct parser parser = { input, .earliest = UINT64_MAX };
	int error = input_read_text(input) ?: parse_lines(&parser);

	if (error)
		return error;
	if (!parser.profile)
		return input_error(input, -ENOENT, "it has no event '%s', only such as '%s'",
				   input->event ?: "", parser.other_event.text);
	if (*parser.other_event.text && !input->event)
		log_line(LEVEL_INFO, NULL, 0, "%s: showing %s; --event chooses another, such as %s",
			 input->name, parser.event.text, parser.other_event.text);
	/* Its clock says how long it took, but not when. */
	profile_set_time(parser.profile, 0, parser.latest - parser.earliest);
	return input->deliver(input, parser.profile);
}
