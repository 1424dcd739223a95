/* Passes once through each kind of code that is hard to unwind. For step.c, so it is short. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* An emulator cannot step through the vDSO's reading of this clock between two ticks. */
#ifndef CLOCK
#define CLOCK CLOCK_MONOTONIC
#endif

#define NOINLINE __attribute__((noinline))

static char other_stack[65536];
static jmp_buf landing;

static NOINLINE void use(void *memory)
{
	struct timespec now;

	__asm__ volatile("" : : "r"(memory) : "memory");
	clock_gettime(CLOCK, &now);
}

static NOINLINE void realign(int size)
{
	_Alignas(64) char aligned[64];
	char variable[size];

	use(aligned);
	use(variable);
}

static void handle(int number)
{
	if (number == SIGUSR1)
		raise(SIGUSR2);
	use(&number);
}

static NOINLINE void take_nested_signals(void)
{
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	raise(SIGUSR1);
}

static NOINLINE _Noreturn void jump_back(void)
{
	longjmp(landing, 1);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static NOINLINE void start_thread_and_child(void)
{
	sigset_t child;
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);

	/* A signal without a handler would look to step.c like one that has. */
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	if (vfork() == 0) /* NOLINT: vfork's frame is the point */
		_exit(0);
	wait(NULL);
}

#ifdef __GLIBC__
static ucontext_t home, fiber;

static void run_fiber(void)
{
	swapcontext(&fiber, &home);
	use(&fiber);
}

static NOINLINE void visit_fiber(void)
{
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, run_fiber, 0);
	swapcontext(&home, &fiber);
	swapcontext(&home, &fiber);
}
#endif

int main(void)
{
	realign(getpid() % 64 + 1);
	take_nested_signals();
	if (!setjmp(landing))
		jump_back();
	start_thread_and_child();
#ifdef __GLIBC__
	visit_fiber();
#endif
	return 0;
}
