/*
 * Programs whose calls are known. `counted MODE N [ARGUMENT]...` calls each function of its mode
 * a multiple of N times; tests/e2e/test_count.py has the multiples.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNTED(name)                             \
	__attribute__((noinline)) void name(void) \
	{                                         \
		__asm__ volatile("");             \
	}
#define THREADS 4

COUNTED(hit_a)
COUNTED(hit_b)
COUNTED(hit_c)
COUNTED(hit_never)

static long n;
static char **arguments;

static void repeat(void (*function)(void), long times)
{
	while (times--)
		function();
}

static void *plain(void *unused)
{
	repeat(hit_a, n);
	repeat(hit_b, 2 * n);
	repeat(hit_c, 3 * n);
	return unused;
}

static void in_threads(void *(*work)(void *))
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			abort();
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* The parent, a child that leaves by _exit, and one that runs exec: each does `plain` once. */
static void in_children(char **argv)
{
	plain(NULL);
	if (fork() == 0) {
		plain(NULL);
		_exit(0);
	}
	if (fork() == 0) {
		execl("/proc/self/exe", argv[0], "plain", argv[2], NULL);
		abort();
	}
	while (wait(NULL) > 0)
		continue;
}

/* Loads one of two libraries, which will often be just where the other one was. */
static void *load(void *which)
{
	void *library = dlopen(arguments[(long)which % 2], RTLD_NOW);
	void (*entry)(void) = library ? dlsym(library, "entry") : NULL;

	if (!entry)
		abort();
	repeat(entry, 1 + (long)which % 2);
	dlclose(library);
	return NULL;
}

static void *load_often(void *which)
{
	for (long i = 0; i < n; i++)
		load(which);
	return NULL;
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number)
{
	hit_a();
	alarms += number == SIGALRM;
}

/* A handler keeps interrupting calls of the function that it calls too. Prints their sum. */
static void under_signals(void)
{
	long calls = 0;

	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; alarms < n; calls++)
		hit_a();
	signal(SIGALRM, SIG_IGN);
	printf("%ld\n", calls + alarms);
}

/* Does `plain` for each line of input, and says whether a breakpoint has replaced its code. */
static void serve(void)
{
	long round = 0;

	puts("ready");
	for (fflush(stdout); getchar() == '\n'; fflush(stdout)) {
		plain(NULL);
		printf("round %ld %s\n", ++round,
		       *(const volatile unsigned char *)hit_a == 0xcc ? "probed" : "clean");
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	const char *mode = argv[1];

	n = strtol(argv[2], NULL, 10);
	arguments = argv + 3;
	if (strcmp(mode, "threads") == 0)
		in_threads(plain);
	else if (strcmp(mode, "children") == 0)
		in_children(argv);
	else if (strcmp(mode, "libraries") == 0)
		for (long i = 0; i < 2 * n; i++)
			load((void *)i);
	else if (strcmp(mode, "racing-libraries") == 0)
		in_threads(load_often);
	else if (strcmp(mode, "signals") == 0)
		under_signals();
	else if (strcmp(mode, "serve") == 0)
		serve();
	else
		plain(NULL);

	if (strcmp(mode, "crash") == 0)
		__builtin_trap();
	if (strcmp(mode, "kill") == 0)
		raise(SIGKILL);
	if (strcmp(mode, "_exit") == 0)
		_exit(7);
	return 0;
}
