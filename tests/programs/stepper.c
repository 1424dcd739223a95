/*
 * Usage: stepper THREAD
 * Runs a thread one instruction at a time, until it ends. An emulator takes interrupts only between
 * blocks of code, but this way samples fall on every instruction alike.
 */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	pid_t thread = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	int status;

	if (ptrace(PTRACE_SEIZE, thread, 0L, 0L) < 0 ||
	    ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) < 0)
		err(1, "cannot trace thread %d", thread);
	while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status)) {
		long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);

		ptrace(PTRACE_SINGLESTEP, thread, 0L, signal);
	}
	return 0;
}
