/* The opener's handlers. See protocol.h. */
#pragma once

#include "base/shortage.h"
#include "host/helper/role.h"

request_handler opener_open;
request_handler opener_glance;
request_handler opener_maps;
request_handler opener_stack;
request_handler opener_chain;
request_handler opener_memory;
request_handler opener_debug_file;
request_handler opener_runtime;
request_handler opener_perf_map;
request_handler opener_script;

/* Asked after reading a sleeper's memory. The count also tells it from a later thread with its id.
 */
bool opener_has_slept_on(const struct sleeper *sleeper);

/*
 * If the page at `offset` belongs to an ELF file within this one, moves the descriptor to its
 * start, where binary_open() looks for it, and returns that. Otherwise returns 0.
 */
uint64_t opener_seek_elf(int fd, uint64_t offset);

/* These are shared among the opener's files. Each returns a descriptor or a negative errno. */

/* Takes an O_PATH descriptor or an error, and opens it only if it has the request's inode. */
int opener_open_found(const struct open_request *request, int found);
/* Opens what an O_PATH descriptor names with a thread's own ids. Only they may ask its identity. */
int opener_open_as_user(uint32_t tid, int path_fd, struct file_identity *ret);
int opener_open_vdso(void);
int opener_open_memory(const struct sleeper *sleeper);
/* `places` is the rest of the request. -ESTALE means that the path leads to another file. */
int opener_open_recorded(const struct open_request *request, const char *path,
			 struct reader *places);
