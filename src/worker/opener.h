/* The opener's handlers. See protocol.h. */
#pragma once

#include "worker/role.h"

request_handler opener_open;
request_handler opener_maps;
request_handler opener_debug_file;
request_handler opener_runtime;
request_handler opener_perf_map;

struct file_identity file_identity_of(int fd);
