/* The opener's handlers. See protocol.h. */
#pragma once

#include "worker/role.h"

request_handler opener_open;
request_handler opener_maps;

struct file_identity file_identity_of(int fd);
