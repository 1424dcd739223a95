/* Stacks that tempt a walk to end early or skip frames. Usage: misleading SCENARIO MILLISECONDS */
#include <pthread.h>
#include <sys/mman.h>

#include "spin.h"

typedef void function(void);

/* In misleading.S */
void with_wrong_cfi(function *callee);
void run_on_zero(function *entry, void *stack_top);
extern const char generated[], skipping[], through_frameless_leaf[], with_leftover[],
	generated_end[];

static long milliseconds;
static _Alignas(16) char fiber_stack[64 * 1024];

static FRAME void spin(void)
{
	BURN(milliseconds);
}

static FRAME void wrong_cfi(void)
{
	with_wrong_cfi(spin);
}

static FRAME void *worker(void *unused)
{
	wrong_cfi();
	return unused;
}

static FRAME void wrong_cfi_in_thread(void)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, worker, NULL) == 0);
	pthread_join(thread, NULL);
}

static FRAME void fiber_main(void)
{
	spin();
	_exit(0);
}

static FRAME void hand_made_fiber(void)
{
	run_on_zero(fiber_main, fiber_stack + sizeof(fiber_stack));
}

static FRAME void misled_fiber_main(void)
{
	wrong_cfi();
	_exit(0);
}

static FRAME void wrong_cfi_in_fiber(void)
{
	run_on_zero(misled_fiber_main, fiber_stack + sizeof(fiber_stack));
}

static const void *generate(const char *entry)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(page != MAP_FAILED);
	memcpy(page, generated, generated_end - generated);
	return page + (entry - generated);
}

static FRAME void frameless_callers(void)
{
	void (*call)(function * callee) = generate(skipping);

	call(spin);
}

static FRAME void frameless_leaf(void)
{
	void (*count_down)(long turns) = generate(through_frameless_leaf);

	REPEAT(milliseconds, 1, count_down(1000000));
}

static FRAME void leftover_in_frame(void)
{
	void (*call)(function * callee) = generate(with_leftover);

	call(spin);
}

static const struct scenario scenarios[] = {
	SCENARIO(wrong_cfi),	     SCENARIO(wrong_cfi_in_thread),
	SCENARIO(hand_made_fiber),   SCENARIO(wrong_cfi_in_fiber),
	SCENARIO(frameless_callers), SCENARIO(frameless_leaf),
	SCENARIO(leftover_in_frame), { 0 },
};

int main(int argc, char **argv)
{
	REQUIRE(argc == 3);
	milliseconds = number_from(argv[2]);
	scenario_find(scenarios, argv[1])->run();
	_exit(0);
}
