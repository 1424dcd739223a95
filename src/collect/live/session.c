/*
 * The session has two paces. At rest it drains at each tick, or when the kernel wakes it. While
 * anything is urgent (a deferred sample, the doorbell, a collection) it stops listening for
 * wake-ups and drains every few milliseconds, so that a burst of them costs little.
 */
#include "collect/live/session.h"

#include <malloc.h>

#include "base/log.h"
#include "base/timer.h"
#include "collect/live/executable.h"
#include "collect/live/switches.h"
#include "host/image/names.h"
#include "host/vm/vms.h"

/* An event reaches its ring this long, at most, after its time was read. */
#define MARGIN (8 * MILLISECOND)
#define SHORTEST_PAUSE (4 * MILLISECOND)
#define TICK_INTERVAL SECOND /* or twice that, after a tick in which nothing happened */
#define SLICES_IN_HISTORY 6
#define MIN_USER_TABLE_BUDGET (32 * MIB)

struct session {
	struct pipeline *pipeline;
	struct sampler *sampler;
	struct capture *capture;   /* or NULL */
	struct switches *switches; /* or NULL */
	uint64_t history;
	uint64_t kept_since;

	sd_event_source *wake;
	struct timer timer;
	uint64_t next_tick;
	uint64_t sideband_until; /* perf's earlier records are all in, by a drain's first sample */
	uint64_t urgent_time;	 /* of the latest urgent event */
	uint64_t mapped_time;	 /* of the latest mapping */
	uint64_t rung_time;	 /* of the doorbell, in this drain; or 0 */
	ARRAY(uint32_t) hurried; /* processes that have had an urgent event in this drain */
	bool had_events;	 /* since the last tick */
	bool tables_wanted;
};

static bool is_urgent(const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	if (event->type == EVENT_SAMPLE)
		return sample->deferred || sample->has_news || sample->stop == STOP_NO_ROOM;
	return event->type == EVENT_LOST || (event->type == EVENT_DOORBELL && event->pid);
}

static void on_event(void *context, struct event *event)
{
	struct session *session = context;

	session->had_events = true;
	if (is_urgent(event)) {
		session->urgent_time = MAX(session->urgent_time, event->time);
		(void)array_push(&session->hurried, event->pid); /* or it waits its turn */
	}
	if (event->type == EVENT_SAMPLE && !event_is_of_waits(event))
		event->sample.period = sampler_period_at(session->sampler, event->time);
	if (event->type == EVENT_DOORBELL)
		session->rung_time = event->time;
	if (event->type == EVENT_MMAP)
		session->mapped_time = MAX(session->mapped_time, event->time);
	/* A new process may be gone by its turn. */
	if (event->type == EVENT_SAMPLE && !event->sample.generation) {
		struct sighting sighting = sample_sighting(event);

		labeller_foresee(&session->pipeline->processes.labeller, &sighting);
	}
	/* The ring is nearly in order, so a sample can go on while it is in the CPU's cache. */
	if (event->type == EVENT_SAMPLE)
		pipeline_send_on(session->pipeline,
				 MIN(event->time - MARGIN, session->sideband_until));
	pipeline_push(session->pipeline, event);
}

/* For what this drain has brought, and has left waiting to be put in order. */
static void look_ahead(struct session *session)
{
	struct pipeline *pipeline = session->pipeline;

	session->urgent_time =
		MAX(session->urgent_time, MIN(session->rung_time, session->mapped_time));
	processes_foresee(&pipeline->processes, &pipeline->order, session->hurried.items,
			  session->hurried.count);
	session->hurried.count = session->rung_time = 0;
}

/* A sleeper's stack must be copied before it wakes. */
static void on_swept(void *context, struct event *event)
{
	struct session *session = context;

	if (event->type == EVENT_SAMPLE)
		timer_set(&session->timer, 0);
	on_event(session, event);
}

/* A sample that the kernel could not walk by itself shows what it lacks. */
static void on_stack(void *context, const struct stack *stack)
{
	struct session *session = context;
	const struct sample_event *sample = &stack->event->sample;

	if (stack->process && !sample->wait.lacks_copy &&
	    (sample->deferred || sample->stop == STOP_NO_ROOM || sample->stop == STOP_NO_TABLE ||
	     (sample->chain && sample->chain->basis != BASIS_PROCESS))) {
		publisher_publish(&session->sampler->publisher, stack->process, sample->stamp);
		session->tables_wanted = true;
		if (sample->chain)
			interpreters_rule_out(&session->sampler->interpreters, stack->process,
					      sample->chain);
	}
}

/* Windows must adjoin to the nanosecond, so only a real step of the wall clock is followed. */
static void follow_wall_clock(struct pipeline *pipeline)
{
	uint64_t before = clock_now();
	uint64_t offset = clock_read(CLOCK_REALTIME) - before;

	if (!pipeline->wall_offset ||
	    (clock_now() - before < MILLISECOND &&
	     llabs((long long)(offset - pipeline->wall_offset)) > (long long)(10 * MILLISECOND)))
		pipeline->wall_offset = offset;
}

static void tick(struct session *session, uint64_t now)
{
	struct pipeline *pipeline = session->pipeline;

	session->next_tick = clock_next(session->had_events ? TICK_INTERVAL : 2 * TICK_INTERVAL);
	session->had_events = false;
	follow_wall_clock(pipeline);
	pipeline_tick(pipeline, now);
	sampler_tick(session->sampler, now, on_event, session);
	if (session->history &&
	    timeline_last_cut(&pipeline->timeline) + session->history / SLICES_IN_HISTORY < now)
		(void)timeline_cut(&pipeline->timeline, now); /* or a snapshot is longer */
	collections_forget(pipeline, MIN(now - MIN(now, session->history), session->kept_since));
	modules_age_names(pipeline->modules, timeline_holds_since(&pipeline->timeline));
}

/* Sooner than MARGIN is worth a second wake-up only if the next tick is near. */
static uint64_t brisk_interval(const struct session *session)
{
	return CLAMP(session->sampler->period / 2, SHORTEST_PAUSE, MARGIN);
}

static void set_pace(struct session *session)
{
	bool brisk = session->urgent_time >= session->pipeline->time ||
		     pipeline_is_waiting(session->pipeline);

	sampler_set_polled(session->sampler, brisk);
	sd_event_source_set_enabled(session->wake, brisk ? SD_EVENT_OFF : SD_EVENT_ON);
	/* A perf ring signals only once, and listening again may have used that up. */
	if (brisk || sampler_has_sideband(session->sampler))
		timer_set(&session->timer, clock_now() + brisk_interval(session));
	else
		timer_set(&session->timer, session->next_tick);
}

static void drain(void *context)
{
	struct session *session = context;
	uint64_t now = clock_now();

	sampler_set_polled(session->sampler, false); /* this drain may be the last for a while */
	session->sideband_until = now - MARGIN;
	sampler_drain(session->sampler, now, on_event, session);
	pipeline_advance(session->pipeline, now - MARGIN);
	look_ahead(session);
	if (session->tables_wanted) {
		session->tables_wanted = false;
		tables_admit(&session->sampler->tables, now);
	}
	if (now >= session->next_tick)
		tick(session, now);
	else if (session->had_events)
		session->next_tick = MIN(session->next_tick, clock_next(TICK_INTERVAL));
	set_pace(session);
}

static int on_wake(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		   void *context)
{
	drain(context);
	return 0;
}

static int add_waits(struct session *session, sd_event *loop, bool has_budget)
{
	struct pipeline *pipeline = session->pipeline;
	int r = ledger_new(&pipeline->timeline, &pipeline->finisher, &pipeline->filter, clock_now(),
			   &pipeline->ledger);

	if (r < 0)
		return log_error(r, "cannot time waits: %m");
	return switches_new(loop, session->sampler, has_budget, pipeline->ledger, on_swept, session,
			    &session->switches);
}

static int enable(struct session *session, bool enabled)
{
	int r = session->switches ? switches_enable(session->switches, enabled) : 0;

	return r < 0 ? r : sampler_enable(session->sampler, enabled);
}

int session_start(sd_event *loop, const struct session_options *options, struct session **ret)
{
	CLEANUP(session_freep) struct session *session = calloc(1, sizeof(*session));
	struct pipeline_options pipeline_options = {
		.modules = { NULL, MAX(options->sampler.table_memory, MIN_USER_TABLE_BUDGET),
			     options->naming, .compiles_ahead = true },
		.filter = options->filter,
	};
	int r = session_executable(&pipeline_options.modules.executable);

	if (r < 0)
		return r;
	r = session ? pipeline_new(loop, &pipeline_options, &session->pipeline) : -ENOMEM;
	if (r < 0)
		return log_error(r, "cannot start a session: %m");

	struct pipeline *pipeline = session->pipeline;

	r = sampler_new(&options->sampler, &pipeline->processes, &session->sampler);
	if (r == 0 && options->sampler.off_cpu)
		r = add_waits(session, loop, options->budgets_waits);
	if (r == 0 && options->capture.name)
		r = capture_new(&options->capture, pipeline, &session->capture);
	if (r < 0)
		return r;
	r = timer_init(&session->timer, loop, drain, session);
	if (r >= 0)
		r = sd_event_add_io(loop, &session->wake, session->sampler->wake_fd, EPOLLIN,
				    on_wake, session);
	if (r < 0)
		return log_error(r, "cannot join the event loop: %m");

	session->history = options->history;
	session->kept_since = NEVER;
	session_set_labels(session, &options->labels);
	pipeline->processes.labeller.detail = options->detail;
	pipeline->period = session->sampler->period;
	pipeline->observer = on_stack;
	pipeline->observer_context = session;
	follow_wall_clock(pipeline);
	timeline_begin(&pipeline->timeline, clock_now());
	timer_set(&session->timer, 0);
	r = session->capture
		    ? capture_begin(session->capture, timeline_last_cut(&pipeline->timeline))
		    : 0;
	if (r == 0)
		r = enable(session, !options->stopped);
	if (r == 0)
		*ret = TAKE(session);
	return r;
}

void session_stop(struct session *session)
{
	(void)enable(session, false);
}

int session_resume(struct session *session)
{
	struct event *gap = event_new(EVENT_LOST, clock_now(), 0);

	if (!gap)
		return log_error(-ENOMEM, "cannot resume: %m");
	on_event(session, gap);
	return enable(session, true);
}

void session_free(struct session *session)
{
	if (!session)
		return;
	sd_event_source_disable_unref(session->wake);
	timer_release(&session->timer);
	switches_free(session->switches);
	capture_free(session->capture);
	pipeline_close(session->pipeline);
	sampler_free(session->sampler);
	pipeline_free(session->pipeline);
	free(session->hurried.items);
	free(session);
}

int session_set_period(struct session *session, uint64_t period)
{
	int r = sampler_set_period(session->sampler, period);

	session->pipeline->period = session->sampler->period;
	return r;
}

uint64_t session_cost(const struct session *session)
{
	return sampler_count(session->sampler).time + clock_read(CLOCK_PROCESS_CPUTIME_ID) +
	       helper_cpu_time(session->pipeline->modules->opener) +
	       vms_cpu_time(session->pipeline->modules->vms);
}

void session_set_labels(struct session *session, const struct label_options *labels)
{
	labeller_configure(&session->pipeline->processes.labeller, labels);
}

int session_collect(struct session *session, const struct collection_request *request)
{
	timer_set(&session->timer, 0);

	int r = collection_start(session->pipeline, request, clock_now());

	if (r == 0 && session->switches)
		switches_settle(session->switches, timeline_last_cut(&session->pipeline->timeline),
				request->is_window);
	return r;
}

uint64_t session_mark(struct session *session)
{
	uint64_t now = clock_now();

	(void)timeline_cut(&session->pipeline->timeline, now); /* or it only begins earlier */
	return now;
}

void session_keep_since(struct session *session, uint64_t time)
{
	session->kept_since = time;
}

int session_flush_capture(struct session *session)
{
	return session->capture ? capture_flush(session->capture) : 0;
}

int session_finish_capture(struct session *session)
{
	if (!session->capture)
		return 0;
	return capture_finish(session->capture, timeline_last_cut(&session->pipeline->timeline),
			      sampler_count(session->sampler).lost);
}

bool session_has_pids(const struct session *session)
{
	return live_scope_has_pids(&session->sampler->scope);
}

void session_get_stats(const struct session *session, struct session_stats *ret)
{
	const struct pipeline *pipeline = session->pipeline;
	const struct tables *tables = &session->sampler->tables;
	struct sampler_counters counters = sampler_count(session->sampler);
	struct mallinfo2 heap = mallinfo2();

	*ret = (struct session_stats){
		.samples = pipeline->stats,
		.lost_records = pipeline->lost_records,
		.period = pipeline->period,
		.table_bytes = tables->bytes,
		.table_bytes_peak = tables->bytes_peak,
		.table_memory_peak = tables->arenas.bytes_peak,
		.tables_compiled = pipeline->modules->tables_compiled,
		.files_hashed = pipeline->modules->files_hashed,
		.files_parsed = pipeline->modules->files_parsed,
		.images = pipeline->modules->images.by_key.count,
		.evictions = tables->evictions,
		.eviction_rounds = tables->rounds,
		.user_table_bytes = pipeline->modules->images.user_table_bytes,
		.user_table_bytes_peak = pipeline->modules->images.user_table_bytes_peak,
		.user_table_budget = pipeline->modules->config.user_table_budget,
		.modules = pipeline->modules->by_key.count,
		.heap_bytes = heap.uordblks + heap.hblkhd,
		.files_held = pipeline->modules->files.held_count,
		.processes = pipeline->processes.by_pid.count,
		.processes_published = session->sampler->publisher.count,
		.process_evictions = session->sampler->publisher.evictions,
	};
	ret->has_waits = session->switches;
	if (ret->has_waits)
		ret->waits = switches_count(session->switches);
	ret->samples.samples = counters.samples;
	ret->samples.lost = counters.lost;
	list_for_each(struct residence, residence, &tables->residences, link)
		ret->tables_loaded += residence->image->is_resident;
}

void session_visit_tables(const struct session *session,
			  void (*visit)(void *context, const char *path, bool loaded,
					bool was_evicted),
			  void *context)
{
	list_for_each(struct residence, residence, &session->sampler->tables.residences, link)
		if (residence->image->is_resident || residence->was_evicted)
			visit(context, residence->image->path, residence->image->is_resident,
			      residence->was_evicted);
}
