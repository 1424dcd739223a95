#include "session/trial.h"

#include "base/clock.h"
#include "session/session.h"

#define TRIAL_FREQUENCY 499
#define TRIAL_SAMPLES 20
#define TRIAL_LIMIT (5 * SECOND)

static void on_profile(void *finished, UNUSED const struct profile *profile)
{
	*(bool *)finished = true;
}

static void spin_until_sampled(const struct session *session)
{
	struct session_stats stats = { 0 };

	for (uint64_t end = clock_now() + TRIAL_LIMIT;
	     stats.samples.samples < TRIAL_SAMPLES && clock_now() < end;) {
		/* Ticks that fall in our own calls to BPF are skipped, so spin between them. */
		for (uint64_t pause = clock_now() + 5 * MILLISECOND; clock_now() < pause;)
			continue;
		session_get_stats(session, &stats);
	}
}

int trial_run(sd_event *loop, const struct sampler_options *sampler, struct sample_stats *ret)
{
	CLEANUP(session_freep) struct session *session = NULL;
	struct session_options options = { .sampler = *sampler };
	struct session_stats stats;
	pid_t self = getpid();
	bool finished = false;

	options.sampler.frequency = TRIAL_FREQUENCY;
	options.sampler.table_memory = 4 * MIB;
	options.sampler.scope = (struct scope){ .pids = &self, .pid_count = 1 };

	int r = session_start(loop, &options, &session);

	if (r < 0)
		return r;
	spin_until_sampled(session);
	session_stop(session);
	r = session_collect(session, &(struct collection_request){ .is_window = true,
								   .patience = TRIAL_LIMIT,
								   .done = on_profile,
								   .context = &finished });
	if (r < 0)
		return r;
	while (!finished && sd_event_run(loop, UINT64_MAX) >= 0)
		continue;
	session_get_stats(session, &stats);
	*ret = stats.samples;
	return 0;
}
