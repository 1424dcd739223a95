/* twins MILLISECONDS: two functions with the same code, of which one runs. It is also C++. */
#include "spin.h"

static inline __attribute__((always_inline)) void idle_step(long milliseconds)
{
	BURN(milliseconds);
}

static inline __attribute__((always_inline)) void busy_step(long milliseconds)
{
	BURN(milliseconds);
}

FRAME void idle(long milliseconds)
{
	idle_step(milliseconds);
}

FRAME void working(long milliseconds)
{
	busy_step(milliseconds);
}

int main(int count, char **arguments)
{
	if (count > 2)
		idle(1);
	working(number_from(arguments[1]));
	return 0;
}
