/* The file of --stats. docs/usage.md lists its keys. */
#pragma once

#include "session/session.h"

int session_write_stats(const struct session *session, FILE *out);
