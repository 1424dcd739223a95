/* Names the code in profiles that hold only addresses and build IDs, from this host's files. */
#pragma once

#include "host/image/naming.h"
#include "profile/profile.h"

struct namer;

/* `root` is where the recorded paths start, or NULL. It and the naming's strings are borrowed. */
int namer_new(const struct naming *naming, const char *root, struct namer **ret);
void namer_free(struct namer *namer);

/*
 * Gives a copy of the profile with names, or NULL if it has left nothing to name. Waits for the
 * helpers, on a loop of its own. A file that is missing, or of another build, is warned of once.
 */
int namer_name(struct namer *namer, const struct profile *profile, struct profile **ret);
