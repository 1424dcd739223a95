/*
 * waits SCENARIO [MILLISECONDS]: threads that wait in known ways. Each is named for its function,
 * and a line tells what the kernel counted for it: NAME WALL CPU EARLY QUEUED BEYOND, in
 * nanoseconds. A thread cannot time its own start and end, which took no longer than BEYOND.
 *
 * A thread's CPU clock starts at its wake-up if the CPU was idle, however long that CPU then takes
 * to switch to it. EARLY is that part of CPU, by perf's task clock, which starts at the switch.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "spin.h"

#define MILLISECOND 1000000L
#define NAP (5 * MILLISECOND)

static long length;	 /* nanoseconds */
static int finishers[2]; /* a pipe of jobs */
static bool cpus_idle;	 /* or else EARLY is 0, and no task clock slows the switches */

static long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

#define NOW() read_clock(CLOCK_MONOTONIC)
#define FOR_THE_LENGTH() for (long end = NOW() + length; NOW() < end;)

struct job {
	struct scenario scenario;
	pthread_t thread;
	long wall, cpu, early, queued; /* printed by another thread, whose waits are not judged */
	long created, joined;
};

static long read_queued(void)
{
	char line[96] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	REQUIRE(read(fd, line, sizeof(line) - 1) > 0);
	close(fd);
	return number_from(strchr(line, ' '));
}

/* The clock, and the time in run queues, as they were at one moment. */
static long now_and_queued(long *queued)
{
	long now;

	do {
		*queued = read_queued();
		now = NOW();
	} while (*queued != read_queued());
	return now;
}

static int open_task_clock(void)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_TASK_CLOCK };
	long fd = syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);

	REQUIRE(fd >= 0);
	return (int)fd;
}

/* By how much `cpu` exceeds the task clock, which also runs while a hypervisor has the CPU. */
static long beyond_task_clock(int fd, long cpu)
{
	long held;

	REQUIRE(read(fd, &held, sizeof(held)) == sizeof(held));
	return cpu > held ? cpu - held : 0;
}

FRAME static void *run_job(void *argument)
{
	struct job *job = argument;
	int task_clock = cpus_idle ? open_task_clock() : -1;
	long queued, born, ran;

	prctl(PR_SET_NAME, job->scenario.name);
	/* In this order, here and below, a stall between the clocks makes WALL short and not long.
	 */
	ran = read_clock(CLOCK_THREAD_CPUTIME_ID);
	born = now_and_queued(&queued);
	born -= queued + ran;
	prctl(PR_SET_TIMERSLACK, 1);
	job->scenario.run();
	REQUIRE(write(finishers[1], &argument, sizeof(argument)) > 0);
	job->wall = now_and_queued(&job->queued) - born;
	job->cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	job->early = cpus_idle ? beyond_task_clock(task_clock, job->cpu - ran) : 0;
	return NULL;
}

static void run_jobs(struct job *jobs)
{
	REQUIRE(pipe(finishers) == 0);
	for (struct job *job = jobs; job->scenario.name; job++) {
		job->created = NOW();
		REQUIRE(pthread_create(&job->thread, NULL, run_job, job) == 0);
	}
	for (struct job *job = jobs; job->scenario.name; job++) {
		void *address;

		REQUIRE(read(finishers[0], &address, sizeof(address)) > 0);

		struct job *finisher = address;

		pthread_join(finisher->thread, NULL);
		finisher->joined = NOW();
	}
	for (struct job *job = jobs; job->scenario.name; job++)
		printf("%s %ld %ld %ld %ld %ld\n", job->scenario.name, job->wall, job->cpu,
		       job->early, job->queued, job->joined - job->created - job->wall);
}

#define JOBS(...) run_jobs((struct job[]){ __VA_ARGS__, { { 0 } } })
/* clang-format off */
#define JOB(function) { SCENARIO(function) }
/* clang-format on */

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* Returns how long it really took. */
FRAME static long doze(long nanoseconds)
{
	long start = NOW();

	nanosleep(&(struct timespec){ nanoseconds / (1000 * MILLISECOND),
				      nanoseconds % (1000 * MILLISECOND) },
		  NULL);
	return NOW() - start;
}

/* These have frames of one size, so their waits have one pc and one sp. */
#define DOZER(name)                              \
	FRAME static long name(long nanoseconds) \
	{                                        \
		return doze(nanoseconds);        \
	}
DOZER(brief)
DOZER(longer)
DOZER(stall)

FRAME static void spinner(void)
{
	FOR_THE_LENGTH();
}

/* It gets its CPU time however busy the machine is. */
FRAME static void worker(void)
{
	BURN(length / MILLISECOND / 3);
}

static void copy_cpu_stat(void)
{
	char text[1024];
	int fd = open("cpu.stat", O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text));

	REQUIRE(size > 0 && write(STDOUT_FILENO, text, size) == size);
	close(fd);
}

/* For the folder of its cgroup, whose counters it prints before and after. */
FRAME static void rationed(void)
{
	copy_cpu_stat();
	spinner();
	copy_cpu_stat();
}

FRAME static void napper(void)
{
	FOR_THE_LENGTH()
	doze(NAP);
}

FRAME static void migrant(void)
{
	int turn = 0;

	FOR_THE_LENGTH()
	{
		pin(turn++ % 2);
		doze(2 * NAP);
	}
}

/* It has more sites than a thread has room for. */
FRAME static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		descend(depth - 1);
	doze(NAP);
}

FRAME static void wanderer(void)
{
	FOR_THE_LENGTH()
	descend(30);
}

/* A vfork is the one uninterruptible sleep that needs no device. */
FRAME static void vforker(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (vfork() == 0) {
		doze(length);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	wait(NULL);
}

static void mixed(void)
{
	cpus_idle = true;
	JOBS(JOB(napper), JOB(migrant), JOB(wanderer), JOB(vforker));
}

static void crowd(void)
{
	pin(sched_getcpu());
	JOBS(JOB(spinner), JOB(worker), JOB(napper), JOB(wanderer));
}

static void alone(void)
{
	JOBS(JOB(spinner));
}

static void quota(void)
{
	JOBS(JOB(rationed));
}

/* Takes a nap for each millisecond asked for, and prints how often it has left the CPU. */
static void naps(void)
{
	struct rusage before, usage;

	getrusage(RUSAGE_THREAD, &before);
	/* A nap can be over before the thread has got as far as the scheduler. */
	do {
		doze(MILLISECOND);
		getrusage(RUSAGE_THREAD, &usage);
	} while (usage.ru_nvcsw - before.ru_nvcsw < length / MILLISECOND);
	printf("%ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
}

/* These two print each function's wall time, and its CPU time. */
static void rare_stall(void)
{
	long ran = read_clock(CLOCK_THREAD_CPUTIME_ID), briefly = 0, stalled = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 10000; i++) {
		briefly += brief(50000);
		if (i == 5000)
			stalled = stall(500 * MILLISECOND);
	}
	ran = read_clock(CLOCK_THREAD_CPUTIME_ID) - ran;
	printf("brief %ld %ld\nstall %ld 0\n", briefly, ran, stalled);
}

static void shared_site(void)
{
	long ran = read_clock(CLOCK_THREAD_CPUTIME_ID), briefly = 0, at_length = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 2000; i++) {
		briefly += brief(50000);
		at_length += longer(600000);
	}
	ran = read_clock(CLOCK_THREAD_CPUTIME_ID) - ran;
	printf("brief %ld %ld\nlonger %ld %ld\n", briefly, ran / 2, at_length, ran / 2);
}

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

FRAME static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(second);
}

FRAME static void left_first(void)
{
	take_both(&left, &right);
}

FRAME static void right_first(void)
{
	take_both(&right, &left);
}

FRAME static void spare(void)
{
	pause();
}

static void deadlock(void)
{
	pthread_barrier_init(&both, NULL, 2);
	JOBS(JOB(left_first), JOB(right_first), JOB(spare));
}

static int pings[2], pongs[2];

FRAME static void ping(void)
{
	long trips = 0;
	char byte = 0;

	FOR_THE_LENGTH()
	for (int i = 0; i < 16; i++, trips++)
		REQUIRE(write(pings[1], &byte, 1) == 1 && read(pongs[0], &byte, 1) == 1);
	close(pings[1]);
	fprintf(stderr, "%ld round trips\n", trips);
}

FRAME static void pong(void)
{
	for (char byte; read(pings[0], &byte, 1) == 1;)
		REQUIRE(write(pongs[1], &byte, 1) == 1);
}

static void ping_pong(void)
{
	REQUIRE(pipe(pings) == 0 && pipe(pongs) == 0);
	pin(sched_getcpu());
	JOBS(JOB(ping), JOB(pong));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(mixed),       SCENARIO(crowd),
		SCENARIO(alone),       SCENARIO(rare_stall),
		SCENARIO(shared_site), SCENARIO(deadlock),
		SCENARIO(ping_pong),   SCENARIO(quota),
		SCENARIO(naps),	       { 0 },
	};

	REQUIRE(argc > 1);
	length = argc > 2 ? number_from(argv[2]) * MILLISECOND : 0;
	scenario_find(scenarios, argv[1])->run();
	return 0;
}
