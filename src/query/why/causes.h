/* Shares an episode out among storms, groups and waits. */
#pragma once

#include "query/why/answer.h"
#include "query/why/scene.h"

/*
 * Puts the causes in the answer, in place of any that were there: habits only if there are no
 * others. It uses `series`, with its baseline, for working. Returns 0 or -ENOMEM.
 */
int causes_find(struct answer *answer, struct series *series, const struct episode *episode);
