/* A job with an end. The argument is `parse`'s milliseconds. */
#include "spin.h"

FRAME static void parse(long milliseconds)
{
	BURN(milliseconds);
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	parse(number_from(argv[1]));
	return 0;
}
