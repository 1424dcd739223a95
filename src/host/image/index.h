/*
 * The index of an image's names lies in the cache, as a head and many parts (see part.h). Places
 * are answered from there, and the worker compiles the parts that are missing. A small image gets
 * all of them at once, a middling one that stays busy gets them in the background, and a large one
 * gets those that are sampled. Only the answers stay in memory.
 */
#pragma once

#include "host/image/batch.h"

extern const struct supplier index_supplier;

/* Goes on compiling the parts that the module has not been sampled in, if that is worth it. */
void index_sweep(struct module *module);
