/* The function that a rise is in, and the few callers that tell it from its usual calls. */
#pragma once

#include "query/why/answer.h"
#include "query/why/scene.h"

/* Fills a zeroed culprit. Returns 0 or -ENOMEM. */
int culprit_find(const struct evidence *evidence, struct culprit *culprit);
