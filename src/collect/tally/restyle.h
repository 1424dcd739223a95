/* Demangles a stored profile's names again, from the linker's names that it keeps beside them. */
#pragma once

#include "binary/symbol/demangle.h"
#include "profile/profile.h"

/* Gives a copy of the profile, with names in that style. */
int profile_restyle(const struct profile *profile, enum demangle_style style, struct profile **ret);
