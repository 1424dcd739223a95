/*
 * generated MILLISECONDS ROUNDS: runs code that it has written at a fixed address, for a test to
 * name. It waits before each round.
 */
#include <sys/mman.h>

#include "spin.h"

#define ADDRESS 0x7e5700000000

static const unsigned char code[] = {
	0x55,			      /* push %rbp */
	0x48, 0x89, 0xe5,	      /* mov %rsp, %rbp */
	0xb9, 0x00, 0x00, 0x10, 0x00, /* mov $0x100000, %ecx */
	0x90, 0x90, 0x90, 0x90,	      /* 1: nop, four times */
	0xff, 0xc9,		      /* dec %ecx */
	0x75, 0xf8,		      /* jnz 1b */
	0x5d,			      /* pop %rbp */
	0xc3,			      /* ret */
};

static FRAME void run_generated(void (*function)(void), long milliseconds)
{
	REPEAT(milliseconds, 1, function());
}

int main(int argc, char **argv)
{
	void *memory = mmap((void *)ADDRESS, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	char place[32];

	REQUIRE(argc == 3 && memory != MAP_FAILED);
	memcpy(memory, code, sizeof(code));
	for (long round = 1; round <= number_from(argv[2]); round++) {
		snprintf(place, sizeof(place), "round %ld", round);
		await_test(place);
		run_generated((void (*)(void))memory, number_from(argv[1]));
	}
	return 0;
}
