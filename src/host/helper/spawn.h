/* The life of a helper as a process. No call waits for one that is stuck in the kernel. */
#pragma once

#include <systemd/sd-event.h>

#include "host/helper/role.h"

/* Gives the pid, and our end of its socket, which does not block. */
int spawn_helper(const char *executable, const struct role *role, pid_t *ret_pid, int *ret_socket);
/* True if it has run since *cpu_time, which is updated, or is waiting for a CPU or for us. */
bool spawned_made_progress(pid_t pid, int socket, uint64_t *cpu_time);
/* Kills it. It is reaped by the loop or, without one, here, if that takes only a moment. */
void spawned_end(sd_event *loop, pid_t pid);

/* A descriptor that becomes readable when the process exits; or a negative errno. */
int process_exit_fd(pid_t pid);
