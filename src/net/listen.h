/*
 * pl-listen: serves /healthz, /metrics and /debug/pprof/profile. Each is a question to the daemon's
 * loop, so a page comes only while that turns. It never sees the token: the daemon compares.
 */
#pragma once

/* Serves on that socket, until the daemon has gone. */
int listen_serve(int socket);
