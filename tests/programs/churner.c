/*
 * Does what makes the kernel write side-band records.
 *
 *	storm RATE PROGRAM	runs the program so many times a second
 *	jit RATE		spins, and makes a page executable so many times a second
 *	forks COUNT PROGRAM	runs it at full speed, and prints the nanoseconds of CPU for each
 *	flips COUNT		the same for making a page executable and back
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000L
#define PAGES 64

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static long cpu_with_children(void)
{
	struct rusage children;

	getrusage(RUSAGE_CHILDREN, &children);
	return now(CLOCK_PROCESS_CPUTIME_ID) +
	       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * SECOND +
	       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000;
}

static void run(char **command)
{
	pid_t child = fork();

	if (child == 0) {
		execv(*command, command);
		_exit(1);
	}
	waitpid(child, NULL, 0);
}

static void flip(void)
{
	static char *pages;
	static long turn;
	long size = sysconf(_SC_PAGESIZE);

	if (!pages)
		pages = mmap(NULL, PAGES * size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	char *page = pages + turn++ % PAGES * size;

	if (mprotect(page, size, PROT_READ | PROT_EXEC) < 0 ||
	    mprotect(page, size, PROT_READ | PROT_WRITE) < 0)
		exit(1);
}

/* Without a command, it flips. */
static void act(char **command)
{
	if (*command)
		run(command);
	else
		flip();
}

static void keep_pace(long rate, char **command)
{
	puts("ready");
	fflush(stdout);
	for (long next = now(CLOCK_MONOTONIC);; next += SECOND / rate) {
		if (*command)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
					&(struct timespec){ next / SECOND, next % SECOND }, NULL);
		while (now(CLOCK_MONOTONIC) < next)
			continue;
		act(command);
	}
}

int main(int count, char **arguments)
{
	long number = count > 2 ? strtol(arguments[2], NULL, 10) : 0;

	if (number <= 0)
		return 2;
	if (strcmp(arguments[1], "storm") == 0 || strcmp(arguments[1], "jit") == 0)
		keep_pace(number, arguments + 3);

	long start = cpu_with_children();

	for (long i = 0; i < number; i++)
		act(arguments + 3);
	printf("%ld\n", (cpu_with_children() - start) / number);
	return 0;
}
