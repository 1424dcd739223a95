/* Three stages take turns. The argument is `parse`'s milliseconds, to the others' 10. */
#include "spin.h"

FRAME static void load(void)
{
	BURN(10);
}

FRAME static void parse(long milliseconds)
{
	BURN(milliseconds);
}

FRAME static void store(void)
{
	BURN(10);
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	for (int round = 0; round < 80; round++) {
		load();
		parse(number_from(argv[1]));
		store();
	}
	return 0;
}
