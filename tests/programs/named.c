/*
 * A chain of two functions, whose names (-DOUTER, -DSPIN) and frame size (-DPADDING) tell one build
 * from another while the addresses stay alike. As a program: named MILLISECONDS [wait [stay]]
 * With -DPLUGIN it is a library.
 */
#include "spin.h"

#ifndef OUTER
#define OUTER outer
#define SPIN spin
#define PADDING 200
#endif

static FRAME void SPIN(long milliseconds)
{
	char padding[PADDING];

	KEEP(padding);
	BURN(milliseconds);
}

static FRAME void OUTER(long milliseconds)
{
	char padding[2 * PADDING];

	KEEP(padding);
	SPIN(milliseconds);
}

#ifdef PLUGIN
void plugin_run(long milliseconds)
{
	OUTER(milliseconds);
}
#else
int main(int argc, char **argv)
{
	if (argc > 2)
		await_test("ready");
	OUTER(number_from(argv[1]));
	if (argc > 3)
		await_test("done");
	return 0;
}
#endif
