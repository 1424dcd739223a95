#include "session/executable.h"

#include "worker/role.h"

int session_executable(const char **ret)
{
	*ret = OWN_EXECUTABLE;
	return 0;
}
