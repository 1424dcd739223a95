/* Spends its time in libc's qsort, and in a function that qsort calls. Usage: sort MILLISECONDS */
#include "spin.h"

#define COUNT 5000

static FRAME int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static FRAME void sort(void)
{
	static int numbers[COUNT];

	for (int i = 0; i < COUNT; i++)
		numbers[i] = i * 7919 % COUNT;
	qsort(numbers, COUNT, sizeof(*numbers), compare);
}

int main(int argc, char **argv)
{
	REPEAT(number_from(argv[argc - 1]), 1, sort());
	return 0;
}
