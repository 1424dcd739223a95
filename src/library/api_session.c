/*
 * A public session is a session.h one with an event loop of its own. Whoever holds the lock turns
 * the loop: a caller while it waits for a profile, and otherwise the session's thread, which
 * sleeps on the loop's descriptor without the lock.
 */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "collect/live/host.h"
#include "collect/live/session.h"
#include "library/api.h"
#include "profile/merge.h"

#define PATIENCE (20 * SECOND)

struct pilotlight_session {
	struct pilotlight_options *options;
	pthread_t thread;
	bool has_thread;
	int nudge; /* wakes the thread, for whatever has changed without it */

	pthread_mutex_t lock; /* for all below */
	bool stopping;
	sd_event *loop;
	struct session *session;
	struct sample_stats taken; /* as of the last profile */
	int failure;		   /* of the loop; it is never turned again */
};

/* Returns whether anything happened. */
static bool turn(struct pilotlight_session *session, uint64_t microseconds)
{
	int r = session->failure ? 0 : sd_event_run(session->loop, microseconds);

	if (r < 0 && r != -EINTR)
		session->failure = r;
	return r != 0;
}

static void *keep_turning(void *context)
{
	struct pilotlight_session *session = context;
	struct pollfd watched[] = { { session->nudge, POLLIN }, { -1, POLLIN } };
	eventfd_t nudges;

	pthread_setname_np(pthread_self(), "pilotlight");
	pthread_mutex_lock(&session->lock);
	while (!session->stopping && !session->failure) {
		bool is_busy = turn(session, 0);

		watched[1].fd = sd_event_get_fd(session->loop);
		pthread_mutex_unlock(&session->lock);
		if (poll(watched, ARRAY_SIZE(watched), is_busy ? 0 : -1) > 0 && watched[0].revents)
			eventfd_read(session->nudge, &nudges);
		pthread_mutex_lock(&session->lock);
	}
	pthread_mutex_unlock(&session->lock);
	return NULL;
}

static int start_thread(struct pilotlight_session *session)
{
	int r = thread_start(keep_turning, session, &session->thread);

	session->has_thread = r == 0;
	return r < 0 ? log_error(r, "cannot start a thread: %m") : 0;
}

int pilotlight_start(const struct pilotlight_options *options, struct pilotlight_session **ret)
{
	API_CALL;

	if (!options->sampler.scope.all && scope_is_all(&options->sampler.scope))
		return log_error(-EINVAL, "there is no scope; add a pid, a cgroup, or all");

	CLEANUP(pilotlight_stopp) struct pilotlight_session *session = malloc(sizeof(*session));

	if (!session)
		return log_error(-ENOMEM, "cannot start a session: %m");
	*session = (struct pilotlight_session){ .nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
						.lock = PTHREAD_MUTEX_INITIALIZER };

	int r = session->nudge < 0 ? last_error() : sd_event_new(&session->loop);

	if (r < 0)
		return log_error(r, "cannot make an event loop: %m");
	r = api_options_copy(options, &session->options);
	if (r == 0)
		r = host_require(&options->sampler);
	if (r == 0)
		r = session_start(session->loop,
				  &(struct session_options){ .sampler = session->options->sampler },
				  &session->session);
	if (r == 0)
		r = start_thread(session);
	if (r == 0)
		*ret = TAKE(session);
	return r;
}

void pilotlight_stop(struct pilotlight_session *session)
{
	if (!session)
		return;
	if (session->has_thread) {
		pthread_mutex_lock(&session->lock);
		session->stopping = true;
		pthread_mutex_unlock(&session->lock);
		eventfd_write(session->nudge, 1);
		pthread_join(session->thread, NULL);
	}
	session_free(session->session);
	sd_event_unref(session->loop);
	closep(&session->nudge);
	pilotlight_options_free(session->options);
	free(session);
}

struct taking {
	struct pilotlight_profile *into;
	bool finished;
	int error;
};

static void on_profile(void *context, const struct profile *profile)
{
	struct taking *taking = context;

	taking->finished = true;
	taking->error =
		profile ? profile_merge(&taking->into->profile, profile,
					&(struct merge_options){ .reshaping.frames = FRAMES_USUAL })
			: -ENOMEM;
}

static void count_outcomes(struct pilotlight_session *session, uint64_t *counts)
{
	const struct sample_stats *before = &session->taken;
	struct session_stats stats;
	const struct sample_stats *now = &stats.samples;

	session_get_stats(session->session, &stats);
	counts[PILOTLIGHT_COMPLETE] = now->by_stop[STOP_ROOT] - before->by_stop[STOP_ROOT];
	counts[PILOTLIGHT_KERNEL_ONLY] =
		now->by_stop[STOP_KERNEL_ONLY] - before->by_stop[STOP_KERNEL_ONLY];
	counts[PILOTLIGHT_INCOMPLETE] = stats_incomplete(now) - stats_incomplete(before);
	counts[PILOTLIGHT_LOST] = now->lost - before->lost;
	session->taken = *now;
}

static int take(struct pilotlight_session *session, struct pilotlight_profile *into)
{
	struct taking taking = { into };
	struct collection_request request = {
		.is_window = true, .patience = PATIENCE, .done = on_profile, .context = &taking
	};
	int r = session->failure ? session->failure : session_collect(session->session, &request);

	if (r < 0)
		return r;
	while (!taking.finished && !session->failure)
		turn(session, UINT64_MAX);
	count_outcomes(session, into->counts);
	return taking.finished ? taking.error : session->failure;
}

int pilotlight_take(struct pilotlight_session *session, struct pilotlight_profile **ret)
{
	API_CALL;
	CLEANUP(pilotlight_profile_freep)
	struct pilotlight_profile *profile = calloc(1, sizeof(*profile));
	int r = -ENOMEM;

	if (profile) {
		pthread_mutex_lock(&session->lock);
		r = take(session, profile);
		pthread_mutex_unlock(&session->lock);
		eventfd_write(session->nudge, 1);
	}
	if (r < 0)
		return log_error(r, "cannot take a profile: %m");
	*ret = TAKE(profile);
	return 0;
}
