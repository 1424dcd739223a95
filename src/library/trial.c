/* The trial stands on the public API alone, as any other program would. */
#include "library/trial.h"

#include "base/clock.h"
#include "library/api.h"

#define TRIAL_FREQUENCY 499
#define TRIAL_TABLE_MEMORY (4 * MIB)
#define TRIAL_SAMPLES 20
#define TRIAL_LIMIT (5 * SECOND)
#define TABLE_LIMIT (60 * SECOND)
#define SPIN (SECOND * 2 * TRIAL_SAMPLES / TRIAL_FREQUENCY) /* of CPU time */

static bool start(const struct sampler_options *host, struct pilotlight_session **ret)
{
	CLEANUP(pilotlight_options_freep) struct pilotlight_options *options = NULL;

	if (pilotlight_options_new(&options) < 0)
		return false;
	pilotlight_options_allow_unsafe_kernel(options, host->allow_unsafe_kernel);
	return pilotlight_options_set_btf(options, host->btf) == 0 &&
	       pilotlight_options_set_frequency(options, TRIAL_FREQUENCY) == 0 &&
	       pilotlight_options_set_table_memory(options, TRIAL_TABLE_MEMORY) == 0 &&
	       pilotlight_options_add_pid(options, getpid()) == 0 &&
	       pilotlight_start(options, ret) == 0;
}

/* Mostly in user mode: only the CPU's clock takes a system call to read. */
static void spin(void)
{
	for (uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + SPIN;
	     clock_read(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (uint64_t pause = clock_now() + MILLISECOND; clock_now() < pause;)
			continue;
}

/* On a slow or crowded host, the first samples give up waiting for their tables. */
static bool needs_more(const struct trial *trial, uint64_t elapsed)
{
	if (trial->samples && !trial->complete)
		return elapsed < TABLE_LIMIT;
	return trial->samples < TRIAL_SAMPLES && elapsed < TRIAL_LIMIT;
}

const char *trial_run(const struct sampler_options *host, struct trial *ret)
{
	CLEANUP(pilotlight_stopp) struct pilotlight_session *session = NULL;
	struct trial trial = { 0 };

	if (!start(host, &session))
		return pilotlight_error();
	for (uint64_t began = clock_now(); needs_more(&trial, clock_now() - began);) {
		CLEANUP(pilotlight_profile_freep) struct pilotlight_profile *profile = NULL;

		spin();
		if (pilotlight_take(session, &profile) < 0)
			return pilotlight_error();
		for (int outcome = PILOTLIGHT_COMPLETE; outcome <= PILOTLIGHT_LOST; outcome++)
			trial.samples += pilotlight_profile_count(profile, outcome);
		trial.complete += pilotlight_profile_count(profile, PILOTLIGHT_COMPLETE);
	}
	if (!trial.samples && host->btf)
		return "no sample was taken; the types given with --btf must be this very kernel's";
	if (!trial.samples)
		return "the CPU clock event opens but never fires; check the hypervisor's timers";
	*ret = trial;
	return NULL;
}
