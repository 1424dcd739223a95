/* Merges adjoining windows into a longer one. Only time resolution, pids and thread ids are lost.
 */
#pragma once

#include "store/archive.h"

/*
 * Merges windows from the first on, up to a gap, a damaged one, another frequency or a bound on
 * memory. Returns how many: if at least two, *ret has replaced them. Gives up with -ECANCELED once
 * clock_now() passes *deadline. Deletes nothing, and does not log.
 */
int rollup_write(struct archive *archive, const struct stored_file *windows, size_t count,
		 const _Atomic uint64_t *deadline, struct stored_file *ret);
