/* The options for inputs that still have to be unwound or named. */
#pragma once

#include "cli/naming.h"
#include "collect/perfdata/recording.h"

/* Fills a struct recording_choices, all but its naming. */
extern const struct cli_option recording_options[];
