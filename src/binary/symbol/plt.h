/* Names for the stubs of procedure linkage tables, which have no symbols of their own. */
#pragma once

#include "binary/elf/dynamic.h"
#include "binary/symbol/symtab.h"

#define PLT_SUFFIX "@plt"

/* Adds `target@plt` for each stub. `functions`, a finished table, names the targets of IFUNCs. */
int plt_add_stubs(const struct dynamic *dynamic, const struct symtab *functions,
		  struct symtab *out);
