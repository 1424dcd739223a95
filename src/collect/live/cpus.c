#include "collect/live/cpus.h"

#include "base/file.h"

#define MAX_CPU_NUMBER 65535

/* The highest number that is not above `most`, in a list such as "0-3,8,12-15". */
static int highest_possible(long most)
{
	char list[4 * KIB];
	int r = file_read_line("/sys/devices/system/cpu/possible", list, sizeof(list));
	long highest = -ENODEV;

	if (r < 0)
		return r;
	for (char *at = list; *at >= '0' && *at <= '9'; at += *at == ',') {
		long first = strtol(at, &at, 10);
		long last = *at == '-' ? strtol(at + 1, &at, 10) : first;

		if (first <= most)
			highest = MIN(last, most);
	}
	return (int)highest;
}

int cpu_number_limit(void)
{
	int highest = highest_possible(MAX_CPU_NUMBER);

	return highest < 0 ? highest : highest + 1;
}

bool cpu_is_possible(int cpu)
{
	int highest = highest_possible(cpu);

	/* If the list cannot be read just now, the kernel will tell. */
	return highest == cpu || (highest < 0 && highest != -ENODEV);
}
