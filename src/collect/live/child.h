/* The COMMAND of a command line. It is forked early, and held back until all is ready for it. */
#pragma once

#include "base/macros.h"

#define EXIT_OWN_FAILURE 125

/* A zeroed one stands for no command. */
struct child {
	const char *name;
	pid_t pid;
	int gate;    /* a socket: a byte lets it go, and an errno comes back if exec fails */
	int exit_fd; /* readable once it has exited */
	bool reaped;
	bool was_killed; /* by a signal */
	int status;	 /* as a shell would give it */
	/* Set before the fork: its standard streams get /dev/null in place of a terminal. */
	bool has_no_terminal;
};

/* `user` may be NULL. Logs why it fails. */
int child_fork(struct child *child, char **argv, const char *user);
/* Lets it run exec. If that fails, logs it and returns false; the status is then 126 or 127. */
bool child_let_go(struct child *child);
void child_reap(struct child *child);
/* A child that was never let go exits. One that was is left alone. */
void child_release(struct child *child);
