/* What the files that implement include/pilotlight.h share. */
#pragma once

#include "base/log.h"
#include "collect/live/options.h"
#include "include/pilotlight.h"
#include "profile/profile.h"

struct pilotlight_options {
	struct sampler_options sampler; /* its scope and its BTF point at what follows */
	ARRAY(pid_t) pids;
	ARRAY(char *) cgroups;
	char *btf;
};

struct pilotlight_profile {
	struct profile *profile;
	uint64_t counts[PILOTLIGHT_LOST + 1];
};

/* Starts a public function that can fail: until it returns, errors go to pilotlight_error(). */
#define API_CALL CLEANUP(api_leave) UNUSED struct log_capture *outer_capture = api_enter()

struct log_capture *api_enter(void);
void api_leave(struct log_capture **outer);

int api_options_copy(const struct pilotlight_options *options, struct pilotlight_options **ret);

DEFINE_CLEANUP(struct pilotlight_options *, pilotlight_options_free)
DEFINE_CLEANUP(struct pilotlight_session *, pilotlight_stop)
DEFINE_CLEANUP(struct pilotlight_profile *, pilotlight_profile_free)
