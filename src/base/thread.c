#include "base/thread.h"

#include <signal.h>

int thread_start(void *(*run)(void *context), void *context, pthread_t *ret)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int error = pthread_create(ret, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -error;
}
