/* as UID MASK COMMAND...: runs a command as that user and, if root, with those capabilities. */
#include <sys/prctl.h>

#include "spin.h"

int main(int argc, char **argv)
{
	REQUIRE(argc > 3);

	uid_t user = number_from(argv[1]);
	unsigned long mask = number_from(argv[2]);

	for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
		REQUIRE(mask >> capability & 1 || prctl(PR_CAPBSET_DROP, capability) == 0);
	REQUIRE(setgid(user) == 0 && setuid(user) == 0);
	REQUIRE(execvp(argv[3], argv + 3) == 0);
	return 0;
}
