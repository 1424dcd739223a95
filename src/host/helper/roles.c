/* The roles that the pilotlight executable plays itself. */
#include "base/text.h"
#include "host/helper/role.h"

int helper_main(const char *role_name)
{
	static const struct role *const roles[] = { &opener_role, &table_role,	&name_role,
						    &list_role,	  &reader_role, &cache_role };

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (text_equal(roles[i]->name, role_name))
			return helper_run(roles[i]);
	return EXIT_FAILURE;
}
