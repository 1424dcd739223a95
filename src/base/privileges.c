#include "base/privileges.h"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/macros.h"

#define NOBODY 65534

DEFINE_CLEANUP(cap_t, cap_free)

static bool went_wrong(int result)
{
	return result < 0 && errno != EPERM && errno != EINVAL;
}

int privileges_drop_to(uid_t user, gid_t group)
{
	CLEANUP(cap_freep) cap_t none = cap_init();

	if (!none || went_wrong(setgroups(0, NULL)) || went_wrong(setresgid(group, group, group)) ||
	    went_wrong(setresuid(user, user, user)))
		return last_error();
	/* Not dumpable: other processes of that user's must not read the files that we are given.
	 */
	if (cap_set_proc(none) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return last_error();
	return 0;
}

int privileges_drop(void)
{
	return privileges_drop_to(NOBODY, NOBODY);
}
