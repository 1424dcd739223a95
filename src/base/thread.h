/* Threads that leave signals to the one that started them. */
#pragma once

#include <pthread.h>

/* The thread is born with every signal blocked. Returns 0 or a negative errno. */
int thread_start(void *(*run)(void *context), void *context, pthread_t *ret);
