#include "host/file/retry.h"

#include "base/clock.h"

bool error_is_of_content(int error)
{
	return error == -ENOEXEC || error == -EBADMSG || error == -EOPNOTSUPP || error == -EFBIG ||
	       error == -E2BIG || error == -ERANGE;
}

bool error_is_of_reach(int error)
{
	return error == -ENOENT || error == -ESTALE || error == -EACCES;
}

void retry_fail(struct retry *retry, int error, uint64_t now)
{
	/* The file may be what killed the worker or kept it busy, and each such try is dear. */
	bool is_dear = error == -EPIPE || error == -ETIMEDOUT || error == -ENOMEM;
	uint64_t shortest = error == -ETIMEDOUT ? MINUTE : SECOND;

	if (retry_error(retry, now))
		return;
	retry->error = error;
	retry->pause = CLAMP(2 * retry->pause, shortest, is_dear ? DAY : 30 * SECOND);
	retry->not_before = error_is_of_content(error) ? NEVER : now + retry->pause;
}
