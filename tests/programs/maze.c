/* Spins at the end of deep stacks, no two of which are the same. */
#include <stdint.h>

static volatile uint64_t sink;

static void right(int depth, uint64_t seed);

#define TURN(mark)                                                         \
	do {                                                               \
		seed = seed * 6364136223846793005U + 1442695040888963407U; \
		if (depth)                                                 \
			(seed >> 63 ? left : right)(depth - 1, seed);      \
		for (int i = 0; !depth && i < 30000; i++)                  \
			sink++;                                            \
		sink += (mark);                                            \
	} while (0)

__attribute__((noinline)) static void left(int depth, uint64_t seed)
{
	TURN(1);
}

__attribute__((noinline)) static void right(int depth, uint64_t seed)
{
	TURN(2);
}

int main(void)
{
	for (uint64_t seed = 1;; seed++)
		left(900, seed);
}
