/* Reading /proc/PID/maps, and opening what it lists. Runs in the opener. */
#pragma once

#include <stdio.h>

#include "host/file/mmap.h"

struct proc_maps {
	FILE *stream;
	char *line;
	size_t capacity;
	uint32_t tid; /* the thread that it is read through */
};

/* Finds a thread that is still alive: after the first one exits, /proc/PID shows no memory. */
int proc_maps_open(struct proc_maps *maps, uint32_t pid, uint32_t tid);
void proc_maps_close(struct proc_maps *maps);
/* Returns false at the end. The path lasts until the next call. */
bool proc_maps_next(struct proc_maps *maps, struct mmap_event *ret, bool *ret_executable);
/* The same for one line, from anywhere. The path points into it. */
bool proc_maps_parse(char *text, struct mmap_event *ret, bool *ret_executable);

/* Opens, for reading, what an O_PATH descriptor names. Anything but a regular file is -ENOEXEC. */
int proc_reopen(int path_fd);
