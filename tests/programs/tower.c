/* On every CPU, a thread spins for an hour under 64 distinct functions with 128-byte buffers. */
#include <pthread.h>
#include <sched.h>

#include "spin.h"

static FRAME void spin(void)
{
	REPEAT(3600 * 1000, 10000000, __asm__ volatile(""));
}

#define FLOOR(name, callee)          \
	static FRAME void name(void) \
	{                            \
		char buffer[128];    \
		KEEP(buffer);        \
		callee();            \
	}
#define FLOORS_4(name, callee) \
	FLOOR(name##3, callee) FLOOR(name##2, name##3) FLOOR(name##1, name##2) FLOOR(name, name##1)
#define FLOORS_16(name, callee)    \
	FLOORS_4(name##c, callee)  \
	FLOORS_4(name##b, name##c) \
	FLOORS_4(name##a, name##b) \
	FLOORS_4(name, name##a)

FLOORS_16(top, spin)
FLOORS_16(upper, top)
FLOORS_16(lower, upper)
FLOORS_16(ground, lower)

static FRAME void *climb(void *unused)
{
	ground();
	return unused;
}

int main(void)
{
	cpu_set_t allowed;
	pthread_t thread;

	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		cpu_set_t one = { 0 };

		if (!CPU_ISSET(cpu, &allowed))
			continue;
		CPU_SET(cpu, &one);
		REQUIRE(pthread_create(&thread, NULL, climb, NULL) == 0);
		REQUIRE(pthread_setaffinity_np(thread, sizeof(one), &one) == 0);
	}
	await_test("ready");
	return 0;
}
