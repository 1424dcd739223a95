/*
 * pump() moves events from the reader to the pipeline until something must be waited for: input,
 * the opener, room among the waiting samples, or a window's names. All of those arrive through the
 * loop, so it runs again after whatever else the loop has done.
 */
#include "collect/perfdata/replay.h"

#include "base/clock.h"
#include "base/log.h"
#include "collect/perfdata/recorded_host.h"
#include "collect/perfdata/sample.h"

#define EVENTS_IN_TURN 4096
#define MAX_LOOKS 128
#define MAX_WAITING_BYTES (8 * MIB)
#define TABLE_BUDGET (512 * MIB)
/* A full tally would stop telling stacks apart, and with times no two samples are alike. */
#define MAX_WINDOW_BYTES (32 * MIB)
#define MAX_TIMED_WINDOW_BYTES (4 * MIB)

struct replay {
	struct replay_options options;
	struct perf_reader *reader;
	struct pipeline *pipeline;
	struct recorded_host host;

	sd_event_source *readable; /* NULL until a pipe has run dry */
	sd_event_source *again;
	sd_event_source *after;
	uint64_t ticked_at;
	uint64_t swept_at; /* this and the times below are on the recording's clock */

	struct event *next; /* read, but not yet sent on */
	bool has_begun;
	bool at_end;
	int error;

	enum {
		WINDOW_NONE,
		WINDOW_OPEN,
		WINDOW_CLOSING
	} window;
	uint64_t window_end; /* or that of the last */
	bool had_window;
};

/* What pump() does next. */
enum turn {
	TURN_ON,
	TURN_WAIT,
	TURN_END,
};

static void on_stack(void *context, const struct stack *stack)
{
	struct replay *replay = context;

	recorded_host_check(&replay->host, stack);
}

/* Once the kernel's frames have been moved, only stand-ins lie in the recorded modules. */
static const char *kernel_part_at(const void *context, uint64_t address)
{
	const struct replay *replay = context;
	const struct kernel_modules *modules = &replay->reader->kernel_modules;

	return replay->host.kernel_shift && address > modules->list.count
		       ? NULL
		       : kernel_modules_path(modules, address);
}

static bool answer_for_bpf(const void *context, uint64_t address, struct symbol_answer *ret)
{
	const struct replay *replay = context;

	return bpf_functions_answer(&replay->reader->bpf_functions, address, ret);
}

/*
 * The recording names BPF functions itself. Any other frame whose address is of no use in another
 * boot still tells its module.
 */
static void translate(struct replay *replay, struct sample_event *sample)
{
	const struct perf_reader *reader = replay->reader;
	uint64_t recorded[MAX_KERNEL_FRAMES];
	size_t depth = sample->kernel_depth;

	memcpy(recorded, sample->kernel_frames, depth * sizeof(*recorded));
	recorded_host_translate(&replay->host, replay->pipeline->modules, sample);
	for (size_t i = 0; i < depth; i++)
		sample->kernel_frames[i] = bpf_functions_stand_in(&reader->bpf_functions, recorded[i])
			?: sample->kernel_frames[i]
			?: kernel_modules_stand_in(&reader->kernel_modules, recorded[i]);
}

static void on_window(void *context, const struct profile *profile)
{
	struct replay *replay = context;

	replay->error = profile ? replay->options.on_window(replay->options.context, replay->reader,
							    profile)
				: -ENOMEM;
	replay->window = WINDOW_NONE;
	replay->had_window = true;
	timeline_forget(&replay->pipeline->timeline, replay->window_end);
}

/* By the first sample, the reader knows which counter it is of, and what time it is. */
static void begin(struct replay *replay)
{
	const struct perf_counter *counter = replay->reader->shown.counter;
	struct pipeline *pipeline = replay->pipeline;

	replay->has_begun = true;
	pipeline->wall_offset = perf_reader_wall_offset(replay->reader);
	pipeline->period = perf_usual_period(&counter->attr);
	pipeline->measure =
		perf_counts_time(&counter->attr) ? NULL : replay->reader->shown.name.text;
}

/* The window of a sample at `time`, which is in the range. */
static void open_window(struct replay *replay, uint64_t time)
{
	const struct replay_options *options = &replay->options;
	uint64_t wall = time + replay->pipeline->wall_offset;
	uint64_t before = wall - options->from, after = options->to - wall;

	if (options->step) {
		before = MIN(before, wall % options->step);
		after = MIN(after, options->step - wall % options->step);
	}
	timeline_begin(&replay->pipeline->timeline,
		       MAX(time - MIN(time, before),
			   MAX(replay->window_end, MIN(time, replay->reader->earliest))));
	replay->window_end = time + MIN(after, NEVER - time);
	replay->window = WINDOW_OPEN;
}

static void close_window(struct replay *replay, uint64_t time)
{
	struct collection_request request = {
		.is_window = true, .patience = NEVER, .done = on_window, .context = replay
	};

	replay->window_end = MIN(replay->window_end, time);
	replay->window = WINDOW_CLOSING;
	replay->error = collection_start(replay->pipeline, &request, replay->window_end);
}

/* Makes a window of the next idle stretch of the range before `time`, if there is one. */
static bool pass_idle_time(struct replay *replay, uint64_t time)
{
	const struct replay_options *options = &replay->options;
	uint64_t start = MAX(replay->window_end, replay->reader->earliest);
	uint64_t wall = start + replay->pipeline->wall_offset;
	uint64_t early = options->from - MIN(options->from, wall);

	if (!options->with_idle || replay->window != WINDOW_NONE || start >= time ||
	    early >= time - start || wall + early >= options->to)
		return false;
	start += early;
	wall += early;

	uint64_t length = MIN(time - start, options->to - wall);

	/* The rest of a step belongs with the samples that the step has had. */
	if (options->step && wall % options->step)
		length = MIN(length, options->step - wall % options->step);
	timeline_begin(&replay->pipeline->timeline, start);
	replay->window_end = start + length;
	close_window(replay, NEVER);
	return true;
}

/* The same, up to the step of the next event, if that is a sample. */
static bool pass_idle_steps(struct replay *replay)
{
	uint64_t time = replay->next->time, step = replay->options.step;

	if (!step || replay->next->type != EVENT_SAMPLE)
		return false;
	return pass_idle_time(replay,
			      time - MIN(time, (time + replay->pipeline->wall_offset) % step));
}

static bool window_is_over(const struct replay *replay, uint64_t time)
{
	return replay->window == WINDOW_OPEN &&
	       (time >= replay->window_end ||
		timeline_footprint(&replay->pipeline->timeline) >
			(replay->options.with_times ? MAX_TIMED_WINDOW_BYTES : MAX_WINDOW_BYTES));
}

/* A recorded chain may pass through any file, so a sample waits until all have been looked at. */
static bool must_wait(const struct replay *replay, const struct event *event)
{
	const struct pipeline *pipeline = replay->pipeline;

	return pipeline->modules->looks > (event->type == EVENT_SAMPLE ? 0 : MAX_LOOKS) ||
	       pipeline->finisher.waiting_bytes > MAX_WAITING_BYTES;
}

static void send_on(struct replay *replay, struct event *event)
{
	struct pipeline *pipeline = replay->pipeline;
	uint64_t time = event->time;

	if (!replay->host.kernel)
		recorded_host_begin(&replay->host, &replay->reader->header.kernel, pipeline);
	if (event->type == EVENT_SAMPLE) {
		uint64_t wall = time + pipeline->wall_offset;

		if (wall < replay->options.from || wall >= replay->options.to) {
			event_free(event);
			return;
		}
		if (replay->window == WINDOW_NONE)
			open_window(replay, time);
		translate(replay, &event->sample);
		pipeline->stats.samples++;
	}
	pipeline_push(pipeline, event);
	pipeline_advance(pipeline, time + 1);
	if (time >= replay->swept_at + SECOND) {
		replay->swept_at = time;
		processes_sweep(&pipeline->processes, time);
	}
}

static enum turn wind_up(struct replay *replay)
{
	if (!replay->has_begun)
		begin(replay);
	if (pass_idle_time(replay, replay->reader->latest + 1))
		return TURN_ON;
	if (replay->window == WINDOW_NONE && replay->had_window)
		return TURN_END;
	if (replay->window == WINDOW_NONE) {
		timeline_begin(&replay->pipeline->timeline, replay->reader->earliest);
		replay->window_end = NEVER;
	}
	close_window(replay, replay->reader->latest + 1);
	return TURN_ON;
}

static int pump(sd_event_source *source, void *context);

static int on_readable(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		       void *context)
{
	return pump(source, context);
}

static int wait_for_input(struct replay *replay)
{
	int r = replay->readable ? 0
				 : sd_event_add_io(sd_event_source_get_event(replay->after),
						   &replay->readable, replay->options.source.fd,
						   EPOLLIN, on_readable, replay);

	if (r >= 0)
		r = sd_event_source_set_enabled(replay->readable, SD_EVENT_ONESHOT);
	return r < 0 ? log_error(r, "cannot wait for %s: %m", replay->options.source.name) : 0;
}

static enum turn take_turn(struct replay *replay)
{
	if (replay->error)
		return TURN_END;
	if (replay->window == WINDOW_CLOSING) {
		pipeline_advance(replay->pipeline, replay->window_end);
		return replay->window == WINDOW_CLOSING ? TURN_WAIT : TURN_ON;
	}
	if (replay->at_end)
		return wind_up(replay);
	if (!replay->next) {
		int r = perf_reader_next(replay->reader, &replay->next);

		replay->at_end = r == 0;
		replay->error = r == -EAGAIN ? wait_for_input(replay) : MIN(r, 0);
		return r == -EAGAIN && !replay->error ? TURN_WAIT : TURN_ON;
	}
	if (replay->next->type == EVENT_SAMPLE && !replay->has_begun)
		begin(replay);
	if (pass_idle_steps(replay))
		return TURN_ON;
	if (window_is_over(replay, replay->next->time))
		close_window(replay, replay->next->time);
	else if (must_wait(replay, replay->next))
		return TURN_WAIT;
	else
		send_on(replay, TAKE(replay->next));
	return TURN_ON;
}

static void leave_loop(struct replay *replay)
{
	replay->readable = sd_event_source_disable_unref(replay->readable);
	replay->again = sd_event_source_disable_unref(replay->again);
	replay->after = sd_event_source_disable_unref(replay->after);
}

static void end(struct replay *replay)
{
	sd_event *loop = sd_event_source_get_event(replay->after);

	leave_loop(replay);
	if (replay->options.on_end)
		replay->options.on_end(replay->options.context, replay->error);
	else
		sd_event_exit(loop, replay->error);
}

static int pump(UNUSED sd_event_source *source, void *context)
{
	struct replay *replay = context;
	enum turn turn = TURN_ON;
	uint64_t now = clock_now();

	/* A tick may forget names, so there is none while a window gathers them. */
	if (now >= replay->ticked_at + SECOND && replay->window != WINDOW_CLOSING) {
		replay->ticked_at = now;
		modules_tick(replay->pipeline->modules, now);
	}
	for (size_t i = 0; turn == TURN_ON && i < EVENTS_IN_TURN; i++)
		turn = take_turn(replay);
	if (turn == TURN_ON)
		sd_event_source_set_enabled(replay->again, SD_EVENT_ONESHOT);
	if (turn == TURN_END)
		end(replay);
	return 0;
}

static int make_pipeline(struct replay *replay, sd_event *loop)
{
	struct pipeline_options options = { .modules = { OWN_EXECUTABLE, TABLE_BUDGET,
							 replay->options.naming,
							 &replay->host.files.source } };
	int r = pipeline_new(loop, &options, &replay->pipeline);

	if (r < 0)
		return r;
	replay->pipeline->kernel_parts =
		(struct kernel_parts){ kernel_part_at, answer_for_bpf, replay };
	replay->pipeline->observer = on_stack;
	replay->pipeline->observer_context = replay;
	replay->pipeline->processes.labeller.detail =
		replay->options.with_times ? DETAIL_TIME : DETAIL_THREAD;
	return 0;
}

int replay_start(sd_event *loop, const struct replay_options *options, struct replay **ret)
{
	CLEANUP(replay_freep) struct replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return log_error(-ENOMEM, "cannot read %s: %m", options->source.name);
	replay->options = *options;
	recorded_host_init(&replay->host, options->source.name, options->root);

	int r = perf_reader_open(&options->source, &replay->reader);

	if (r < 0)
		return r;
	replay->host.files.ended = replay->reader->modified;
	r = make_pipeline(replay, loop);
	if (r >= 0)
		r = sd_event_add_post(loop, &replay->after, pump, replay);
	if (r >= 0)
		r = sd_event_add_defer(loop, &replay->again, pump, replay);
	if (r < 0)
		return log_error(r, "cannot read %s: %m", options->source.name);
	*ret = TAKE(replay);
	return 0;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	leave_loop(replay);
	event_free(replay->next);
	pipeline_free(replay->pipeline);
	recorded_host_release(&replay->host);
	perf_reader_free(replay->reader);
	free(replay);
}
