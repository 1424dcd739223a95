/* The options that say how code is named. Each table fills a `struct naming`. */
#pragma once

#include "host/image/naming.h"
#include "options/options.h"

/* For every command that names code. */
extern const struct cli_option naming_options[];
/* For those that sample, and so can leave the naming to a reader. */
extern const struct cli_option symbols_options[];
