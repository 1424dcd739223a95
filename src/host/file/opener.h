/* The opener's handlers. See protocol.h. */
#pragma once

#include "host/helper/role.h"

request_handler opener_open;
request_handler opener_maps;
request_handler opener_debug_file;
request_handler opener_runtime;
request_handler opener_perf_map;

struct file_identity file_identity_of(int fd);

/* These are shared among the opener's files. Each returns a descriptor or a negative errno. */

/* Only if the file has the inode of the request. */
int opener_open_by_path(const struct open_request *request, int root, const char *path);
int opener_open_vdso(void);
/* `places` is the rest of the request. -ESTALE means that the path leads to another file. */
int opener_open_recorded(const struct open_request *request, const char *path,
			 struct reader *places);
