#include "daemon/daemon.h"

#include "base/log.h"
#include "base/timer.h"
#include "profile/stored.h"

#define WINDOW_PATIENCE (2 * SECOND)
#define SNAPSHOT_PATIENCE (500 * MILLISECOND)

struct daemon {
	struct daemon_options options;
	struct store *store;
	struct session *session;

	struct timer timer;
	uint64_t window_end;
	unsigned windows_pending;
	bool stopping;

	uint64_t snapshot_time; /* wall time of the one being taken, or 0 */
	bool snapshot_wanted;
};

static void end_if_stopped(struct daemon *daemon)
{
	if (daemon->stopping && !daemon->windows_pending && !daemon->snapshot_time)
		daemon->options.window_ended(daemon->options.context, daemon->session, true);
}

static void on_window_stored(void *context, UNUSED const struct stored_file *file)
{
	struct daemon *daemon = context;

	daemon->windows_pending--;
	if (!daemon->stopping)
		daemon->options.window_ended(daemon->options.context, daemon->session, false);
	end_if_stopped(daemon);
}

static void on_window(void *context, const struct profile *profile)
{
	struct daemon *daemon = context;

	store_write(daemon->store, STORED_WINDOW,
		    profile ? profile->wall_start : clock_read(CLOCK_REALTIME), profile,
		    on_window_stored, daemon);
}

/* If this fails, the samples stay for the next window. */
static void end_window(struct daemon *daemon)
{
	struct collection_request request = {
		.is_window = true, .patience = WINDOW_PATIENCE, .done = on_window, .context = daemon
	};

	daemon->windows_pending += session_collect(daemon->session, &request) == 0;
}

static void on_timer(void *context)
{
	struct daemon *daemon = context;
	uint64_t interval = daemon->options.interval;

	end_window(daemon);
	/* After a pause, such as SIGSTOP's, one long window is better than a burst of empty ones.
	 */
	daemon->window_end += ((clock_now() - daemon->window_end) / interval + 1) * interval;
	timer_set(&daemon->timer, daemon->window_end);
}

static void on_snapshot_stored(void *context, const struct stored_file *file)
{
	struct daemon *daemon = context;
	char name[STORED_NAME_SIZE];

	if (file) {
		stored_name(file, name);
		log_info("wrote %s/%s", daemon->options.folder, name);
	}
	daemon->snapshot_time = 0;
	if (daemon->snapshot_wanted)
		daemon_snapshot(daemon);
	end_if_stopped(daemon);
}

static void on_snapshot(void *context, const struct profile *profile)
{
	struct daemon *daemon = context;

	store_write(daemon->store, STORED_SNAPSHOT, daemon->snapshot_time, profile,
		    on_snapshot_stored, daemon);
}

void daemon_snapshot(struct daemon *daemon)
{
	struct collection_request request = { .span = daemon->options.session.history,
					      .patience = SNAPSHOT_PATIENCE,
					      .done = on_snapshot,
					      .context = daemon };

	daemon->snapshot_wanted = daemon->snapshot_time != 0;
	if (!daemon->snapshot_wanted && session_collect(daemon->session, &request) == 0)
		daemon->snapshot_time = clock_read(CLOCK_REALTIME);
}

int daemon_start(sd_event *loop, const struct daemon_options *options, struct daemon **ret)
{
	CLEANUP(daemon_freep) struct daemon *daemon = calloc(1, sizeof(*daemon));
	int r = daemon ? timer_init(&daemon->timer, loop, on_timer, daemon) : -ENOMEM;

	if (r < 0)
		return log_error(r, "cannot start the daemon: %m");
	daemon->options = *options;
	r = store_open(loop, options->folder, &options->retention, &daemon->store);
	if (r == 0)
		r = session_start(loop, &options->session, &daemon->session);
	if (r < 0)
		return r;
	daemon->window_end = clock_now() + options->interval;
	timer_set(&daemon->timer, daemon->window_end);
	*ret = TAKE(daemon);
	return 0;
}

void daemon_stop(struct daemon *daemon)
{
	daemon->stopping = true;
	timer_set(&daemon->timer, NEVER);
	session_stop(daemon->session);
	end_window(daemon);
	end_if_stopped(daemon);
}

void daemon_free(struct daemon *daemon)
{
	if (!daemon)
		return;
	store_free(daemon->store); /* first, since its handlers use the rest */
	timer_release(&daemon->timer);
	session_free(daemon->session);
	free(daemon);
}
