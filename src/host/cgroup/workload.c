/*
 *   Deployment       NAME-HASH-RANDOM
 *   CronJob          NAME-MINUTE-RANDOM, or NAME-MINUTE-INDEX-RANDOM
 *   DaemonSet, Job   NAME-RANDOM
 *   StatefulSet      NAME-ORDINAL
 *
 * What comes before RANDOM is cut to 58 characters, wherever that falls.
 */
#include "host/cgroup/workload.h"

#include <string.h>

#define DIGITS "0123456789"
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_LETTERS "456789bcdf" /* they stand for the decimal digits of a 32-bit number */
#define RANDOM_LENGTH 5
#define LONGEST_PREFIX 58
#define SHORTEST_HASH 6 /* but for one in 40,000 */
#define MINUTE_LENGTH 8 /* since 1970 */
#define LONGEST_NUMBER 10

/* Takes a dash and a word of such letters off the end of the first *length characters. */
static bool drop(const char *pod, size_t *length, const char *letters, size_t least, size_t most)
{
	const char *dash = memrchr(pod, '-', *length);
	size_t size = dash ? (size_t)(pod + *length - dash - 1) : 0;

	if (dash == pod || size < least || size > most || strspn(dash + 1, letters) < size)
		return false;
	*length = dash - pod;
	return true;
}

/* Takes off what tells one ReplicaSet, or one run of a CronJob, from the next. */
static size_t drop_generation(const char *pod, size_t length, bool is_cut)
{
	size_t before_index = length;

	if (drop(pod, &before_index, DIGITS, 1, RANDOM_LENGTH) &&
	    drop(pod, &before_index, DIGITS, MINUTE_LENGTH, MINUTE_LENGTH))
		return before_index;
	if (!drop(pod, &length, HASH_LETTERS, is_cut ? 1 : SHORTEST_HASH, LONGEST_NUMBER))
		drop(pod, &length, DIGITS, is_cut ? 1 : MINUTE_LENGTH, MINUTE_LENGTH);
	return length;
}

size_t workload_name_length(const char *pod)
{
	size_t length = strlen(pod);

	if (drop(pod, &length, RANDOM_LETTERS, RANDOM_LENGTH, RANDOM_LENGTH))
		return drop_generation(pod, length, false);
	if (length == LONGEST_PREFIX + RANDOM_LENGTH &&
	    strspn(pod + LONGEST_PREFIX, RANDOM_LETTERS) == RANDOM_LENGTH)
		return drop_generation(pod, LONGEST_PREFIX, true);
	drop(pod, &length, DIGITS, 1, LONGEST_NUMBER);
	return length;
}
