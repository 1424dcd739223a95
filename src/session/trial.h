/* Nothing but a whole stack proves that everything works, so we profile ourselves for a moment. */
#pragma once

#include <systemd/sd-event.h>

#include "sampler/options.h"
#include "stack/stats.h"

#define TRIAL_NO_SAMPLES "the CPU clock event opens but never fires; check the hypervisor's timers"

/* Runs the loop, which must not be running. Only the host's options count. Logs why it fails. */
int trial_run(sd_event *loop, const struct sampler_options *sampler, struct sample_stats *ret);
