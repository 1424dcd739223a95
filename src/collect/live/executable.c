#include "collect/live/executable.h"

#include "host/helper/role.h"

int session_executable(const char **ret)
{
	*ret = OWN_EXECUTABLE;
	return 0;
}
