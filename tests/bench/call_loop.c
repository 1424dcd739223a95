/*
 * `call_loop THREADS CALLS` prints the CPU time that a call of one tiny function takes, in ns.
 * Each thread has its own CPU, and they start each short burst together, so that they contend
 * even on a busy machine.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 64
#define BURSTS 100

static long thread_count, calls, arrivals, nanoseconds;

__attribute__((noinline)) void tiny(void)
{
	/* Most functions begin with a push. A probe emulates that, and single-steps most else. */
	__asm__ volatile("" ::: "rbx");
}

static long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Keeps the thread on the CPU of this rank, among those that it may use. */
static void pin(long rank)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	rank %= CPU_COUNT(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && rank-- != 0)
			CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void meet(long *meetings)
{
	long goal = ++*meetings * thread_count;

	__atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&arrivals, __ATOMIC_SEQ_CST) < goal)
		continue;
}

static void *loop(void *rank)
{
	long meetings = 0;

	pin((long)rank);
	for (int burst = 0; burst < BURSTS; burst++) {
		/* Twice, since a thread that has arrived may have lost its CPU while it waited. */
		meet(&meetings);
		meet(&meetings);

		long start = cpu_time();

		for (long i = calls / BURSTS; i; i--)
			tiny();
		__atomic_fetch_add(&nanoseconds, cpu_time() - start, __ATOMIC_SEQ_CST);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;

	if (count < 1 || count > MAX_THREADS)
		return 2;
	thread_count = count;
	calls = strtol(argv[2], NULL, 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, loop, (void *)i))
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", (double)nanoseconds / (double)(count * calls));
	return 0;
}
