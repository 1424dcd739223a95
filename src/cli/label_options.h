/* Options that add to the labels of every sample. */
#pragma once

#include "options/options.h"

option_parser option_label;	   /* string_list, of KEY=VALUE */
option_parser option_service_rule; /* string_list, of CGROUP-GLOB=NAME */
