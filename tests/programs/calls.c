/*
 * Calls an empty function of a library, and so lives in the PLT. Usage: calls MILLISECONDS
 * With -DPLUGIN it is that library.
 */
#include "spin.h"

void empty(void);

#ifdef PLUGIN
void empty(void)
{
}
#else
static FRAME void call_library(long milliseconds)
{
	REPEAT(milliseconds, 10000, empty());
}

int main(int argc, char **argv)
{
	call_library(number_from(argv[argc - 1]));
	return 0;
}
#endif
