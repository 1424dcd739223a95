/* Compiles the unwind table of the file that it is given, and does nothing else. */
#include <fcntl.h>

#include "binary/unwind/compile.h"

int main(int argc, char **argv)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(buffer_release) struct buffer table = { 0 };

	return argc != 2 || binary_open(open(argv[1], O_RDONLY), &binary) < 0 ||
	       unwind_compile(binary, &table, NULL) < 0;
}
