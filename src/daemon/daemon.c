#include "daemon/daemon.h"

#include <malloc.h>

#include <limits.h>

#include "base/log.h"
#include "base/timer.h"
#include "daemon/governor.h"
#include "profile/stored.h"

#define WINDOW_PATIENCE (2 * SECOND)
#define SNAPSHOT_PATIENCE (500 * MILLISECOND)
#define PAUSE_CHECK_INTERVAL (2 * SECOND) /* so that it falls on a tick, even at rest */

struct daemon {
	struct daemon_options options;
	struct store *store;
	struct session *session;
	struct uploader *uploader; /* these three may be NULL */
	struct uploader *stopped_uploader;
	struct http_pages *pages;

	struct timer timer;
	struct governor governor;
	unsigned windows_pending;
	bool stopping;

	uint64_t snapshot_time; /* wall time of the one being taken, or 0 */
	bool snapshot_wanted;
	struct list served;  /* requests that the one being taken answers */
	struct list waiting; /* for the next */

	struct timer pause_timer;
	bool paused;
	uint64_t resumed_at; /* or started */
	uint64_t paused_at;  /* wall time */
};

static struct metrics_subject subject_of(const void *context)
{
	const struct daemon *daemon = context;

	return (struct metrics_subject){ daemon->session, daemon->store, daemon->uploader,
					 daemon->paused, daemon->governor.halvings };
}

int daemon_write_stats(const struct daemon *daemon, FILE *out)
{
	return metrics_write_json(subject_of(daemon), out);
}

static void end(void *context)
{
	struct daemon *daemon = context;

	daemon->options.window_ended(daemon->options.context, true);
}

static void end_if_stopped(struct daemon *daemon)
{
	if (!daemon->stopping || daemon->windows_pending || daemon->snapshot_time)
		return;
	if (daemon->uploader)
		uploader_finish(daemon->uploader, end, daemon);
	else
		end(daemon);
}

static void protect_unsent(struct daemon *daemon)
{
	store_set_unsent(daemon->store,
			 daemon->uploader ? uploader_unsent_from(daemon->uploader) : NEVER);
}

static void on_window_stored(void *context, const struct stored_file *file)
{
	struct daemon *daemon = context;

	daemon->windows_pending--;
	malloc_trim(0); /* or the heap would stay as large as the busiest window made it */
	if (file && daemon->uploader)
		uploader_add(daemon->uploader, file);
	if (daemon->uploader)
		uploader_set_paused(daemon->uploader, daemon->paused);
	protect_unsent(daemon);
	if (!daemon->stopping)
		daemon->options.window_ended(daemon->options.context, false);
	end_if_stopped(daemon);
}

static void on_window(void *context, const struct profile *profile)
{
	struct daemon *daemon = context;

	store_write(daemon->store, STORED_WINDOW,
		    profile ? profile->wall_start : clock_read(CLOCK_REALTIME), profile,
		    on_window_stored, daemon);
}

/* Paused time is a gap between windows. An empty window would say that the host was idle. */
static void on_gap(void *context, const struct profile *profile)
{
	struct daemon *daemon = context;

	if (profile && profile_sample_count(profile))
		on_window(daemon, profile);
	else
		on_window_stored(daemon, NULL);
}

/* `wall_end` is 0 for now. If this fails, the samples stay for the next window. */
static void end_window(struct daemon *daemon, uint64_t wall_end)
{
	struct collection_request request = { .is_window = true,
					      .patience = WINDOW_PATIENCE,
					      .wall_end = wall_end,
					      .done = daemon->paused ? on_gap : on_window,
					      .context = daemon };

	daemon->windows_pending += session_collect(daemon->session, &request) == 0;
}

/* Windows end when the wall clock reads a multiple of the interval, so that hosts line up. */
static void schedule_window(struct daemon *daemon)
{
	uint64_t interval = daemon->options.interval;
	uint64_t left = interval - clock_read(CLOCK_REALTIME) % interval;

	timer_set(&daemon->timer, daemon->paused ? NEVER : clock_now() + left);
}

/* Between two windows, so that each has one period. */
static void review_cost(struct daemon *daemon)
{
	struct governor *governor = &daemon->governor;
	unsigned before = governor->halvings;

	/* The first window ends at a mark of the clock, and so may be too short for start-up. */
	if (clock_now() < daemon->resumed_at + daemon->options.interval ||
	    !governor_review(governor, clock_now(), session_cost(daemon->session)))
		return;

	uint64_t period = SECOND / governor->frequency << governor->halvings;
	double hertz = (double)SECOND / (double)period;
	double percent = governor->use / governor->cpus * daemon->options.max_cpu;

	if (session_set_period(daemon->session, period) < 0)
		governor->halvings = before;
	else if (governor->halvings > before)
		log_warning(0,
			    "sampling took %.2g%% of the host, above --max-cpu %g, so it slows to "
			    "%.4g Hz; CPU times stay right",
			    percent, daemon->options.max_cpu, hertz);
	else
		log_info("sampling is well within --max-cpu, and rises to %.4g Hz", hertz);
}

/* After a stall, such as SIGSTOP's, one long window beats a burst of empty ones. */
static void on_timer(void *context)
{
	struct daemon *daemon = context;
	uint64_t interval = daemon->options.interval;

	end_window(daemon, clock_read(CLOCK_REALTIME) / interval * interval);
	review_cost(daemon);
	schedule_window(daemon);
}

static void answer(struct list *requests, const char *path, int error)
{
	list_for_each(struct snapshot_request, request, requests, link) {
		list_remove(&request->link);
		request->done(request, path, error);
	}
}

static void on_snapshot_stored(void *context, const struct stored_file *file)
{
	struct daemon *daemon = context;
	CLEANUP(freep) char *folder = realpath(daemon->options.folder, NULL);
	char name[STORED_NAME_SIZE], path[PATH_MAX];

	if (file) {
		stored_name(file, name);
		snprintf(path, sizeof(path), "%s/%s", folder ? folder : daemon->options.folder,
			 name);
		log_info("wrote %s", path);
	}
	answer(&daemon->served, file ? path : NULL, -EIO);
	daemon->snapshot_time = 0;
	if (daemon->snapshot_wanted)
		daemon_snapshot(daemon, NULL);
	end_if_stopped(daemon);
}

static bool on_snapshot_part(void *context, struct profile *profile)
{
	return store_take_part(((struct daemon *)context)->store, profile);
}

static void on_snapshot(void *context, const struct profile *profile)
{
	struct daemon *daemon = context;
	struct profile view;

	if (profile && daemon->paused) {
		uint64_t start = MIN(profile->wall_start, daemon->paused_at);

		view = *profile;
		profile_set_time(&view, start, MIN(view.duration, daemon->paused_at - start));
		profile = &view;
	}
	store_write(daemon->store, STORED_SNAPSHOT, daemon->snapshot_time, profile,
		    on_snapshot_stored, daemon);
}

/* A snapshot holds no paused time: it reaches back to the last pause, and ends at a present one. */
void daemon_snapshot(struct daemon *daemon, struct snapshot_request *request)
{
	struct collection_request collection = {
		.span = MIN(daemon->options.session.history, clock_now() - daemon->resumed_at),
		.patience = SNAPSHOT_PATIENCE,
		.done = on_snapshot,
		.context = daemon,
		.take_part = on_snapshot_part,
	};

	if (request)
		list_append(&daemon->waiting, &request->link);
	daemon->snapshot_wanted = daemon->snapshot_time != 0;
	if (daemon->snapshot_wanted)
		return;

	int r = daemon->stopping ? -ESHUTDOWN : session_collect(daemon->session, &collection);

	if (r < 0) {
		answer(&daemon->waiting, NULL, r);
		return;
	}
	daemon->snapshot_time = clock_read(CLOCK_REALTIME);
	while (!list_empty(&daemon->waiting))
		list_append(&daemon->served, daemon->waiting.next);
}

static bool pause_is_wanted(const struct daemon_options *options)
{
	return options->pause_file && access(options->pause_file, F_OK) == 0;
}

static void pause_sampling(struct daemon *daemon)
{
	session_stop(daemon->session);
	end_window(daemon, 0);
	daemon->paused = true;
	daemon->paused_at = clock_read(CLOCK_REALTIME);
	log_info("paused until %s is removed", daemon->options.pause_file);
}

static void resume_sampling(struct daemon *daemon)
{
	end_window(daemon, 0);
	if (session_resume(daemon->session) < 0)
		return;
	daemon->paused = false;
	daemon->resumed_at = clock_now();
	log_info("resumed");
}

static void follow_pause_file(void *context)
{
	struct daemon *daemon = context;

	if (pause_is_wanted(&daemon->options) != daemon->paused) {
		(daemon->paused ? resume_sampling : pause_sampling)(daemon);
		schedule_window(daemon);
	}
	timer_set(&daemon->pause_timer, clock_next(PAUSE_CHECK_INTERVAL));
}

static int start_uploads(struct daemon *daemon, sd_event *loop)
{
	const struct daemon_options *options = &daemon->options;
	CLEANUP(listing_close) struct listing found = { 0 };
	int r = listing_open(options->folder, &found);

	if (r < 0)
		return log_error(r, "cannot list %s: %m", options->folder);
	for (size_t i = 0; i < found.windows.count; i++)
		stored_measure(dirfd(found.folder), &found.windows.items[i]);
	r = uploader_new(loop, options->folder, &found.windows, &daemon->uploader);
	if (r < 0)
		return r;
	uploader_set_paused(daemon->uploader, daemon->paused);
	return uploader_configure(daemon->uploader, &options->upload, options->interval);
}

int daemon_start(sd_event *loop, const struct daemon_options *options, struct daemon **ret)
{
	CLEANUP(daemon_freep) struct daemon *daemon = calloc(1, sizeof(*daemon));
	int r = daemon ? timer_init(&daemon->timer, loop, on_timer, daemon) : -ENOMEM;

	if (r >= 0)
		r = timer_init(&daemon->pause_timer, loop, follow_pause_file, daemon);
	if (r < 0)
		return log_error(r, "cannot start the daemon: %m");
	daemon->options = *options;
	daemon->governor =
		(struct governor){ options->max_cpu / 100 * (double)sysconf(_SC_NPROCESSORS_ONLN),
				   options->session.sampler.frequency };
	daemon->paused = daemon->options.session.stopped = pause_is_wanted(options);
	daemon->resumed_at = clock_now();
	daemon->paused_at = clock_to_wall(daemon->resumed_at);
	list_init(&daemon->served);
	list_init(&daemon->waiting);
	r = store_open(loop, options->folder, &options->retention, &daemon->store);
	if (r == 0 && options->upload.target.route.url)
		r = start_uploads(daemon, loop);
	if (r == 0)
		r = session_start(loop, &daemon->options.session, &daemon->session);
	if (r == 0 && options->listen.address)
		r = http_pages_new(loop, &options->listen, subject_of, daemon, &daemon->pages);
	if (r < 0)
		return r;
	protect_unsent(daemon);
	/* Ahead of the session's own timer, which would let later samples into the window. */
	sd_event_source_set_priority(daemon->timer.source, SD_EVENT_PRIORITY_IMPORTANT);
	schedule_window(daemon);
	timer_set(&daemon->pause_timer, 0);
	if (daemon->paused)
		log_info("paused until %s is removed", options->pause_file);
	*ret = TAKE(daemon);
	return 0;
}

static void reconfigure_uploads(struct daemon *daemon, const struct daemon_options *options)
{
	bool is_wanted = options->upload.target.route.url;

	if (daemon->uploader && is_wanted) {
		(void)uploader_configure(daemon->uploader, &options->upload, options->interval);
	} else if (daemon->uploader) {
		uploader_stop(daemon->uploader);
		daemon->stopped_uploader = TAKE(daemon->uploader);
	} else if (is_wanted) {
		log_warning(0, "upload-url has been set, and needs a restart");
	}
}

void daemon_reconfigure(struct daemon *daemon, const struct daemon_options *options)
{
	daemon->options.interval = options->interval;
	schedule_window(daemon);
	daemon->options.pause_file = options->pause_file;
	store_set_retention(daemon->store, &options->retention);
	session_set_labels(daemon->session, &options->session.labels);
	reconfigure_uploads(daemon, options);
}

void daemon_stop(struct daemon *daemon)
{
	daemon->stopping = true;
	timer_set(&daemon->timer, NEVER);
	timer_set(&daemon->pause_timer, NEVER);
	session_stop(daemon->session);
	end_window(daemon, 0);
	end_if_stopped(daemon);
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	store_free(daemon->store); /* first, since its handlers use the rest */
	timer_release(&daemon->timer);
	timer_release(&daemon->pause_timer);
	uploader_free(daemon->uploader);
	uploader_free(daemon->stopped_uploader);
	http_pages_free(daemon->pages);
	session_free(daemon->session);
	free(daemon);
}
