/* throwing MILLISECONDS: throws through a frame that has something to destroy, again and again. */
#include "spin.h"

static volatile int destroyed;

struct Guard {
	~Guard()
	{
		destroyed = 1;
	}
};

extern "C" {
static FRAME void raises()
{
	throw 1;
}

static FRAME void guards()
{
	Guard guard;
	char room[120] = "";

	KEEP(room);
	raises();
}

static FRAME void catches()
{
	try {
		guards();
	} catch (int) {
		destroyed = 0;
	}
}
}

int main(int, char **argv)
{
	REPEAT(number_from(argv[1]), 100, catches());
}
