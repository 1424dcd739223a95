/* Frames that are hard to unwind. Usage: frames SCENARIO MILLISECONDS [DEPTH] */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "spin.h"

static long milliseconds;
static long depth;
static char second_stack[256 * 1024] __attribute__((aligned(16)));

static FRAME void spin(void)
{
	BURN(milliseconds);
}

static FRAME void inner(void)
{
	spin();
}

static FRAME void outer(void)
{
	inner();
}

static FRAME void read_zeros(void)
{
	long fd = SYSCALL(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY);

	REPEAT(milliseconds, 50, SYSCALL(SYS_read, fd, second_stack, sizeof(second_stack)));
}

static FRAME void read_clock(void)
{
	struct timespec now;

	REPEAT(milliseconds, 5000, clock_gettime(CLOCK_MONOTONIC, &now));
}

static FRAME void *worker(void *unused)
{
	outer();
	return unused;
}

static FRAME void in_thread(void)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, worker, NULL) == 0);
	pthread_join(thread, NULL);
}

/* Signals */

#define RAISE(signal) SYSCALL(SYS_kill, getpid(), signal, 0)

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	REQUIRE(sigaction(signal, &action, NULL) == 0);
}

static FRAME void on_signal(int signal, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;

	(void)info;
	spin();
	if (signal == SIGILL)
		SKIP_FAULT(interrupted);
}

static FRAME void on_first_signal(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	RAISE(SIGUSR2);
}

/* The array of variable length makes the frame depend on an rbp restored from the signal frame. */
static FRAME void interrupted(int signal)
{
	char variable[signal];

	KEEP(variable);
	RAISE(signal);
}

static FRAME void in_handler(void)
{
	handle(SIGUSR2, on_signal, 0);
	interrupted(SIGUSR2);
}

static FRAME void in_nested_handler(void)
{
	handle(SIGUSR1, on_first_signal, 0);
	handle(SIGUSR2, on_signal, 0);
	interrupted(SIGUSR1);
}

static FRAME void on_alternate_stack(void)
{
	stack_t stack = { .ss_sp = second_stack, .ss_size = sizeof(second_stack) };

	REQUIRE(sigaltstack(&stack, NULL) == 0);
	handle(SIGUSR2, on_signal, SA_ONSTACK);
	interrupted(SIGUSR2);
}

/* In assembly.S */
void faults_at_once(void);
void ends_with_call(void (*never_returns)(void));
void cfa_in_rbx(void (*callee)(void));
void cfa_in_r12(void (*callee)(void));
void cfa_on_stack(void (*callee)(void));
void cfa_by_arithmetic(void (*callee)(void));
void cfa_in_rax(long turns);
void cfa_indexed(long turns);
void in_far_segment(void (*callee)(void));
extern const char jit_template[], jit_framed[], jit_frameless[], jit_template_end[];

static FRAME void after_fault(void)
{
	handle(SIGILL, on_signal, 0);
	faults_at_once();
}

/* Unusual rules */

static FRAME void spin_and_exit(void)
{
	spin();
	_exit(0);
}

static FRAME void never_returning(void)
{
	ends_with_call(spin_and_exit);
}

/* Saves and overwrites the registers on which its callers' frames may depend. */
static FRAME void clobber(void)
{
	CLOBBER_FRAME_BASES();
	spin();
}

static FRAME void through_assembly(void)
{
	cfa_in_rbx(clobber);
	cfa_on_stack(clobber);
	REPEAT(milliseconds, 1, cfa_in_rax(1000000));
	REPEAT(milliseconds, 1, cfa_indexed(1000000));
}

static FRAME void through_expression(void)
{
	cfa_by_arithmetic(spin);
}

static FRAME void through_r12(void)
{
	cfa_in_r12(clobber);
}

static FRAME void through_far_segment(void)
{
	in_far_segment(spin);
}

static FRAME void realigned(long size)
{
	char aligned[64] __attribute__((aligned(64)));
	char variable[size];

	KEEP(aligned);
	KEEP(variable);
	spin();
}

static FRAME void realigning(void)
{
	char variable[milliseconds % 7 + 1];

	KEEP(variable);
	realigned(100);
}

static FRAME void vforking(void)
{
	for (long end = CPU_MICROSECONDS() + milliseconds * 1000; CPU_MICROSECONDS() < end;) {
		if (vfork() == 0)
			_exit(0);
		wait(NULL);
	}
}

/* Large stacks */

#define DEFINE_LARGE_FRAME(name, size, callee) \
	static FRAME void name(void)           \
	{                                      \
		char buffer[size];             \
		KEEP(buffer);                  \
		callee();                      \
	}
DEFINE_LARGE_FRAME(frame_of_40k, 40 * 1024, spin)
DEFINE_LARGE_FRAME(frame_of_70k, 70 * 1024, frame_of_40k)
DEFINE_LARGE_FRAME(frame_of_2m, 2 * 1024 * 1024, frame_of_70k)

static FRAME void recurse(void)
{
	if (--depth > 0)
		recurse();
	else
		spin();
}

static FRAME void fiber_main(void)
{
	spin();
}

static FRAME void in_fiber(void)
{
#ifdef __GLIBC__ /* musl has no makecontext */
	ucontext_t caller;
	ucontext_t fiber;

	memset(second_stack, 0xaa, sizeof(second_stack));
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = second_stack, .ss_size = sizeof(second_stack) };
	fiber.uc_link = &caller;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&caller, &fiber);
#endif
}

/* 65,536 paths of 17 turns. Each has an even number of left turns, which a mixed-up one may not. */

static void left(unsigned path);
static void right(unsigned path);

static FRAME void path_end(void)
{
	for (int i = 0; i < 50000; i++)
		__asm__ volatile("");
}

#define TURN(path) ((path) == 1 ? path_end() : ((path)&1 ? left : right)((path) >> 1))

static FRAME void left(unsigned path)
{
	TURN(path);
}

static FRAME void right(unsigned path)
{
	TURN(path);
}

static FRAME void many_paths(void)
{
	unsigned turns = 0;

	REPEAT(milliseconds, 100, turns = (turns + 40503) & 0xffff;
	       TURN(1U << 17 | (unsigned)__builtin_parity(turns) << 16 | turns));
}

/* Code in anonymous memory */

static const void *jit_copy(const char *function)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(page != MAP_FAILED);
	memcpy(page, jit_template, jit_template_end - jit_template);
	REQUIRE(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
	return page + (function - jit_template);
}

static FRAME void through_jit(void)
{
	void (*call)(void (*callee)(void)) = jit_copy(jit_framed);

	call(spin);
}

static FRAME void half_in_frameless_jit(void)
{
	void (*count_down)(long turns) = jit_copy(jit_frameless);

	REPEAT(milliseconds, 1, count_down(1000000));
	spin();
}

static const struct scenario scenarios[] = {
	SCENARIO(outer),
	SCENARIO(read_zeros),
	SCENARIO(read_clock),
	SCENARIO(in_thread),
	SCENARIO(in_handler),
	SCENARIO(in_nested_handler),
	SCENARIO(on_alternate_stack),
	SCENARIO(after_fault),
	SCENARIO(never_returning),
	SCENARIO(through_assembly),
	SCENARIO(through_expression),
	SCENARIO(through_r12),
	SCENARIO(through_far_segment),
	SCENARIO(realigning),
	SCENARIO(vforking),
	SCENARIO(frame_of_70k),
	SCENARIO(frame_of_2m),
	SCENARIO(recurse),
	SCENARIO(in_fiber),
	SCENARIO(many_paths),
	SCENARIO(through_jit),
	SCENARIO(half_in_frameless_jit),
	{ 0 },
};

int main(int argc, char **argv)
{
	milliseconds = number_from(argv[2]);
	depth = argc > 3 ? number_from(argv[3]) : 0;
	scenario_find(scenarios, argv[1])->run();
	return 0;
}
