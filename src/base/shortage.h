#pragma once

#include <errno.h>
#include <stdbool.h>

/* Whether a failure is for want of descriptors or memory, and so says nothing of the file. */
static inline bool is_shortage(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -ETOOMANYREFS;
}
