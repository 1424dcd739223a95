/* The life of a helper as a process. No call waits for one that is stuck in the kernel. */
#pragma once

#include <systemd/sd-event.h>

#include "host/helper/role.h"

struct spawned {
	pid_t pid;
	int pidfd;	   /* by which it is killed and reaped, since a pid can be reused */
	int socket;	   /* our end, which does not block; -1 while there is no process */
	uint64_t cpu_time; /* at the last look */
};

int spawn_helper(const char *executable, const struct role *role, bool is_aside,
		 struct spawned *ret);
/* True if it has run since the last look, or is waiting for a CPU or for us. */
bool spawned_made_progress(struct spawned *process);
uint64_t spawned_cpu_time(const struct spawned *process);
/* Kills it. It is reaped by the loop or, without one, here, if that takes only a moment. */
void spawned_end(struct spawned *process, sd_event *loop);

/* A descriptor that becomes readable when the process exits; or a negative errno. */
int process_exit_fd(pid_t pid);
