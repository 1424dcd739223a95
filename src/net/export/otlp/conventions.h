/* Our labels and frames, in the words of OpenTelemetry's semantic conventions 1.44. */
#pragma once

#include "profile/stored.h"

#define OTLP_FRAME_TYPE "profile.frame.type"
#define OTLP_BUILD_ID "process.executable.build_id.gnu"
#define OTLP_EXECUTABLE_NAME "process.executable.name"

struct otlp_convention {
	const char *label;
	const char *attribute;
	bool is_of_sample; /* and not of its resource */
};

/* A label without a convention keeps its name. */
struct otlp_convention otlp_convention_of(const char *label);
/* NULL for a marker, and for the code of a runtime that is not known. */
const char *otlp_frame_type(const struct profile *profile, const struct stored_location *location);
