/* `call_loop THREADS CALLS` prints the CPU time that a call of one tiny function takes, in ns. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 64

static long calls;
static pthread_barrier_t start;

__attribute__((noinline)) void tiny(void)
{
	/* Most functions begin so. The kernel emulates a push, and single-steps most else. */
	__asm__ volatile("" ::: "rbx");
}

static void *loop(void *unused)
{
	pthread_barrier_wait(&start);
	for (long i = calls; i; i--)
		tiny();
	return unused;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (count < 1 || count > MAX_THREADS)
		return 2;
	calls = strtol(argv[2], NULL, 10);
	pthread_barrier_init(&start, NULL, count);

	clock_t before = clock();

	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, loop, NULL))
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", (double)(clock() - before) * 1e9 / CLOCKS_PER_SEC / (double)(count * calls));
	return 0;
}
