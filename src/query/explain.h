/* Why a table would lack what it was asked for. */
#pragma once

#include "profile/breakdown.h"

/*
 * Warns of the busy modules that have no lines, if the rows are by line. If they are by a label
 * that no sample has, logs those that there are and returns -ENOENT.
 */
int explain_rows(const struct profile *profile, const struct breakdown_options *rows);
