/* The workload of `make run`: two seconds of sorting, formatting and arithmetic. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noinline))

#define COUNT 20000

static int numbers[COUNT];
static volatile long sink;

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static FRAME void sort_numbers(void)
{
	for (int i = 0; i < COUNT; i++)
		numbers[i] = rand();
	qsort(numbers, COUNT, sizeof(*numbers), compare_numbers);
	sink += numbers[0];
}

static FRAME void format_numbers(void)
{
	char text[32];

	for (int i = 0; i < COUNT; i++)
		sink += snprintf(text, sizeof(text), "%d", numbers[i]);
}

static FRAME int is_prime(int number)
{
	for (int divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return 0;
	return 1;
}

static FRAME void count_primes(void)
{
	for (int number = 2; number < 2 * COUNT; number++)
		sink += is_prime(number);
}

int main(void)
{
	while (clock() < 2 * CLOCKS_PER_SEC) {
		sort_numbers();
		format_numbers();
		count_primes();
	}
	return 0;
}
