/* This needs no stacks, so it takes the reader's events as they are. */
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/perfdata/listing.h"

#define MAX_LIVES (4 * MIB)

/* One process, through any number of execs. A time is 0 if the recording did not see it. */
struct life {
	uint32_t pid;
	uint32_t parent;
	uint64_t start;
	uint64_t exit;
	uint64_t samples;
	char name[COMM_SIZE]; /* its last */
};

struct census {
	const struct perf_listing *listing;
	uint64_t wall_offset;
	ARRAY(struct life) lives; /* in order of first sight */
	struct intern pids;
	ARRAY(size_t) life_of_pid;
};

static void census_release(struct census *census)
{
	free(census->lives.items);
	intern_release(&census->pids);
	free(census->life_of_pid.items);
}

static int find_life(struct census *census, const struct event *event, struct life **ret)
{
	bool is_birth = event->type == EVENT_FORK && event->pid == event->tid;

	if (array_reserve(&census->life_of_pid, 1) < 0 || array_reserve(&census->lives, 1) < 0)
		return -ENOMEM;

	int number = intern_add(&census->pids, &event->pid, sizeof(event->pid));

	if (number < 0)
		return number;
	if (is_birth || (size_t)number == census->life_of_pid.count) {
		if (census->lives.count == MAX_LIVES)
			return -E2BIG;
		census->life_of_pid.count = intern_count(&census->pids);
		census->life_of_pid.items[number] = census->lives.count;
		census->lives.items[census->lives.count++] = (struct life){ event->pid };
	}
	*ret = &census->lives.items[census->life_of_pid.items[number]];
	return 0;
}

static int count_event(struct census *census, const struct event *event)
{
	bool is_of_process = event->pid == event->tid;
	struct life *life;

	if (event->type == EVENT_LOST || event->type == EVENT_MMAP || (int32_t)event->pid <= 0)
		return 0;

	int r = find_life(census, event, &life);

	if (r < 0)
		return r;
	if (event->type == EVENT_SAMPLE) {
		life->samples++;
		memcpy(life->name, event->sample.process, COMM_SIZE);
		return 0;
	}
	if (is_of_process)
		memcpy(life->name, event->name, COMM_SIZE);
	if (is_of_process && (event->type == EVENT_FORK || event->type == EVENT_EXIT))
		life->parent = life->parent ?: event->parent_pid;
	/* perf starts at its command's exec, and so never sees that fork. */
	if (is_of_process &&
	    (event->type == EVENT_FORK || (event->type == EVENT_EXEC && !life->samples)))
		life->start = life->start ?: event->time;
	/* The first thread may exit before the others do, or to let one of them exec. */
	if (event->type == EVENT_EXIT && (is_of_process || life->exit))
		life->exit = event->time;
	if (event->type == EVENT_EXEC)
		life->exit = 0;
	return 0;
}

static int take_census(struct census *census, struct perf_reader *reader)
{
	for (;;) {
		struct event *event;
		int r = perf_reader_next(reader, &event);

		if (r == -EAGAIN) {
			poll(&(struct pollfd){ reader->source.fd, POLLIN }, 1, -1);
			continue;
		}
		if (r <= 0)
			return r;
		r = count_event(census, event);
		event_free(event);
		if (r == -E2BIG)
			return log_error(
				r, "%s has more than %zu processes, the most that can be listed",
				reader->source.name, MAX_LIVES);
		if (r < 0)
			return log_error(r, "cannot list the processes: %m");
	}
}

static bool is_wanted(const struct census *census, const struct life *life)
{
	const struct perf_listing *listing = census->listing;
	uint64_t start = life->start ? life->start + census->wall_offset : 0;
	uint64_t end = life->exit ? life->exit + census->wall_offset : NEVER;

	return start < MAX(listing->input.to, listing->input.from + 1) &&
	       listing->input.from < MAX(end, start + 1) &&
	       filter_admits_process(listing->filter, life->pid, life->name);
}

static void put_time(struct grid *grid, const struct census *census, const char *column,
		     uint64_t time)
{
	grid_text(grid, column,
		  time ? listing_time(census->listing, time + census->wall_offset).text : "");
}

static void put_life(struct grid *grid, size_t number, const void *context)
{
	const struct census *census = context;
	struct life life = number == GRID_HEADER ? (struct life){ 0 } : census->lives.items[number];
	struct phrase duration = census->listing->style == GRID_TEXT
					 ? phrase_duration(life.exit - life.start)
					 : phrase_format("%" PRIu64, life.exit - life.start);

	grid_number(grid, "pid", phrase_format("%u", life.pid).text);
	grid_number(grid, "parent", life.parent ? phrase_format("%u", life.parent).text : "");
	put_time(grid, census, "start", life.start);
	put_time(grid, census, "exit", life.exit);
	grid_number(grid, "duration", life.start && life.exit ? duration.text : "");
	grid_number(grid, "samples", phrase_format("%" PRIu64, life.samples).text);
	grid_text(grid, "process", life.name);
}

int list_processes(struct perf_listing *listing)
{
	struct replay_options options = recording_replay_options(&listing->input);
	CLEANUP(census_release) struct census census = { listing };
	CLEANUP(perf_reader_freep) struct perf_reader *reader = NULL;

	recording_outlast_writer(options.source.fd);

	int r = perf_reader_open(&options.source, &reader) ?: take_census(&census, reader);
	size_t count = 0;

	if (r < 0)
		return r;
	recording_explain_times(reader);
	census.wall_offset = perf_reader_wall_offset(reader);
	for (size_t i = 0; i < census.lives.count; i++) {
		struct life *life = &census.lives.items[i];

		text_clean(life->name, strlen(life->name));
		if (is_wanted(&census, life))
			census.lives.items[count++] = *life;
	}
	grid_write(listing->style, MIN(count, listing->limit ?: SIZE_MAX), put_life, &census,
		   listing->out);
	if (listing->style == GRID_JSON)
		fputc('\n', listing->out);
	return 0;
}
