/*
 * This is the Gecko format, which the profiler upgrades from any version. Each thread has tables of
 * its own: strings, frames, and stacks as a tree of (caller's stack, frame). A sample has no
 * weight, so one of several periods is written as so many, one after another.
 */
#include "format/firefox.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/escape.h"
#include "format/gzip.h"
#include "profile/stored.h"

#define GECKO_VERSION 32
#define MAX_TICKS (4 * MIB)
#define NO_STACK UINT32_MAX

enum category {
	CATEGORY_OTHER, /* the profiler needs a grey one */
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_RUNTIME,
	CATEGORIES
};

static const char *const categories[CATEGORIES][2] = {
	[CATEGORY_OTHER] = { "Other", "grey" },
	[CATEGORY_NATIVE] = { "Native", "yellow" },
	[CATEGORY_KERNEL] = { "Kernel", "orange" },
	[CATEGORY_RUNTIME] = { "Managed", "green" },
};

struct tick {
	int64_t pid;
	int64_t tid;
	uint64_t time;
	uint32_t sample;
	uint32_t stack; /* in its thread's table */
};

typedef ARRAY(struct tick) tick_list;

struct frame {
	uint32_t text;
	uint32_t line;
	uint32_t category;
};

struct node {
	uint32_t caller;
	uint32_t frame;
};

struct tables {
	struct intern texts;
	struct intern frames;
	struct intern nodes;
	struct buffer draft;
};

static void tables_release(struct tables *tables)
{
	intern_release(&tables->texts);
	intern_release(&tables->frames);
	intern_release(&tables->nodes);
	buffer_release(&tables->draft);
}

static enum category category_of(enum frame_kind kind)
{
	switch (kind) {
	case FRAME_NATIVE:
		return CATEGORY_NATIVE;
	case FRAME_KERNEL:
		return CATEGORY_KERNEL;
	case FRAME_MARKER:
		return CATEGORY_OTHER;
	default:
		return CATEGORY_RUNTIME;
	}
}

/* The profiler takes "NAME (in MODULE)" apart. */
static int add_frame(struct tables *tables, const struct profile *profile,
		     const struct stored_location *location, struct stored_line line)
{
	const char *module = profile_module(profile, location->mapping);
	const char *parts[] = { profile_line_name(profile, line), " (in ", module, ")" };

	tables->draft.size = 0;
	for (size_t i = 0; i < (*module ? ARRAY_SIZE(parts) : 1); i++)
		buffer_append(&tables->draft, parts[i], strlen(parts[i]));

	int text = tables->draft.failed
			   ? -ENOMEM
			   : intern_add(&tables->texts, tables->draft.data, tables->draft.size);
	struct frame frame = { text, line.line, category_of(location->kind) };

	return text < 0 ? text : intern_add(&tables->frames, &frame, sizeof(frame));
}

static int add_stack(struct tables *tables, const struct profile *profile, struct tick *tick)
{
	struct profile_sample sample = profile_sample(profile, tick->sample);

	tick->stack = NO_STACK;
	for (size_t i = sample.depth; i--;) {
		const struct stored_location *location =
			profile_location(profile, sample.locations[i]);

		for (size_t j = location->line_count; j--;) {
			int frame = add_frame(tables, profile, location, location->lines[j]);
			int node = intern_add(&tables->nodes, &(struct node){ tick->stack, frame },
					      sizeof(struct node));

			if (frame < 0 || node < 0)
				return -ENOMEM;
			tick->stack = node;
		}
	}
	return 0;
}

static void put_index(const char *before, uint32_t index, uint32_t none, FILE *out)
{
	fputs(before, out);
	if (index == none)
		fputs("null", out);
	else
		fprintf(out, "%" PRIu32, index);
}

static void put_tables(const struct tables *tables, FILE *out)
{
	fputs("\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[", out);
	for (size_t i = 0; i < intern_count(&tables->nodes); i++) {
		const struct node *node = intern_data(&tables->nodes, i);

		put_index(i ? ",[" : "[", node->caller, NO_STACK, out);
		fprintf(out, ",%" PRIu32 "]", node->frame);
	}
	fputs("]},\n\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,"
	      "\"innerWindowID\":2,"
	      "\"implementation\":3,\"line\":4,\"column\":5,\"category\":6,\"subcategory\":7},"
	      "\"data\":[",
	      out);
	for (size_t i = 0; i < intern_count(&tables->frames); i++) {
		const struct frame *frame = intern_data(&tables->frames, i);

		fprintf(out, "%s[%" PRIu32 ",false,0,null", i ? "," : "", frame->text);
		put_index(",", frame->line, 0, out);
		fprintf(out, ",null,%" PRIu32 ",0]", frame->category);
	}
	fputs("]},\n\"stringTable\":[", out);
	for (size_t i = 0; i < intern_count(&tables->texts); i++) {
		fputs(i ? "," : "", out);
		escape_json(intern_data(&tables->texts, i), out);
	}
	fputs("]", out);
}

static double milliseconds(uint64_t time)
{
	return (double)time / MILLISECOND;
}

/* Without each sample's CPU time, the profiler would draw a thread as busy through its gaps. */
static void put_samples(const struct profile *profile, const struct tick *ticks, size_t count,
			FILE *out)
{
	fputs("\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"eventDelay\":2,\"threadCPUDelta\":"
	      "3},\"data\":[",
	      out);
	for (size_t i = 0; i < count; i++) {
		struct profile_sample sample = profile_sample(profile, ticks[i].sample);
		const char *state =
			profile_label_text(profile, &sample, LABEL_STATE) ?: STATE_RUNNING;

		put_index(i ? ",[" : "[", ticks[i].stack, NO_STACK, out);
		fprintf(out, ",%.3f,0,%" PRIu64 "]", milliseconds(ticks[i].time),
			text_equal(state, STATE_RUNNING) ? profile->period / MICROSECOND : 0);
	}
	fputs("]},\n", out);
}

/* It has the names that it had last, which for a new process are those after its exec. */
static int put_thread(const struct profile *profile, struct tick *ticks, size_t count, FILE *out)
{
	CLEANUP(tables_release) struct tables tables = { 0 };
	struct profile_sample last = profile_sample(profile, ticks[count - 1].sample);

	for (size_t i = 0; i < count; i++)
		if (add_stack(&tables, profile, &ticks[i]) < 0)
			return -ENOMEM;
	fputs("{\"name\":", out);
	escape_json(profile_label_text(profile, &last, LABEL_THREAD) ?: "", out);
	fputs(",\"processName\":", out);
	escape_json(profile_label_text(profile, &last, LABEL_PROCESS) ?: "", out);
	fprintf(out,
		",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"processType\":\"default\","
		"\"registerTime\":0,\"unregisterTime\":null,\"markers\":{\"schema\":{\"name\":0,"
		"\"startTime\":1,\"endTime\":2,\"phase\":3,\"category\":4,\"data\":5},\"data\":[]},"
		"\n",
		ticks->pid, ticks->tid);
	put_samples(profile, ticks, count, out);
	put_tables(&tables, out);
	fputs("}", out);
	return 0;
}

static void put_meta(const struct profile *profile, FILE *out)
{
	fprintf(out,
		"{\"meta\":{\"version\":%d,\"product\":\"pilotlight\",\"startTime\":%.3f,"
		"\"shutdownTime\":null,\"interval\":%.6f,\"processType\":0,\"stackwalk\":1,"
		"\"debug\":0,"
		"\"gcpoison\":0,\"asyncstack\":0,\"presymbolicated\":true,\"markerSchema\":[],"
		"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":"
		"\"\\u00b5s\"},"
		"\"categories\":[",
		GECKO_VERSION, milliseconds(profile->wall_start), milliseconds(profile->period));
	for (size_t i = 0; i < CATEGORIES; i++)
		fprintf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			i ? "," : "", categories[i][0], categories[i][1]);
	fputs("]},\"libs\":[],\"processes\":[],\"pausedRanges\":[],\"threads\":[\n", out);
}

static int64_t number_of(const struct profile *profile, const struct profile_sample *sample,
			 const char *key)
{
	const struct stored_label *label = profile_label(profile, sample, key);

	return label && !label->text ? label->number : -1;
}

static int compare_threads(const struct tick *a, const struct tick *b)
{
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int compare_ticks(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;

	return compare_threads(a, b) ?: COMPARE(a->time, b->time);
}

/* By thread, and then in order. Times count from the first. */
static int list_ticks(const struct profile *profile, tick_list *ticks)
{
	size_t count_type = profile_count_type(profile);
	uint64_t origin = NEVER;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		int64_t time = number_of(profile, &sample, LABEL_TIME);
		struct tick tick = { number_of(profile, &sample, LABEL_PID),
				     number_of(profile, &sample, LABEL_TID), time, i };

		for (int64_t n = 0; time >= 0 && n < sample.values[count_type]; n++) {
			if (ticks->count == MAX_TICKS)
				return -E2BIG;
			if (array_push(ticks, tick) < 0)
				return -ENOMEM;
			origin = MIN(origin, tick.time);
			tick.time += profile->period;
		}
	}
	if (!ticks->count)
		return profile->totals[count_type] ? -ENOMSG : 0;
	for (size_t i = 0; i < ticks->count; i++)
		ticks->items[i].time -= origin;
	qsort(ticks->items, ticks->count, sizeof(struct tick), compare_ticks);
	return 0;
}

static int put_profile(const struct profile *profile, FILE *out)
{
	tick_list ticks = { 0 };
	int error = list_ticks(profile, &ticks);

	put_meta(profile, out);
	for (size_t first = 0, end = 0; !error && first < ticks.count; first = end) {
		while (end < ticks.count &&
		       compare_threads(&ticks.items[first], &ticks.items[end]) == 0)
			end++;
		fputs(first ? ",\n" : "", out);
		error = put_thread(profile, &ticks.items[first], end - first, out);
	}
	fputs("]}\n", out);
	free(ticks.items);
	return error;
}

int firefox_write(const struct profile *profile, FILE *out)
{
	CLEANUP(freep) char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	int error = stream ? put_profile(profile, stream) : -ENOMEM;

	if (stream && fclose(stream) != 0)
		return -ENOMEM;
	return error ?: gzip_write(text, size, out);
}
