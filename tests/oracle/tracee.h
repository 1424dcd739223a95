/* A program that we start and trace, and our walker's view of its first thread. */
#pragma once

#include <sys/user.h>

#include "base/array.h"
#include "binary/elf/binary.h"
#include "collect/stack/walk.h"

struct traced_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct traced_file *file; /* NULL for anonymous memory */
};

struct tracee {
	struct walker walker;
	uint64_t frames[MAX_USER_FRAMES]; /* a return address is one less, as everywhere */
	pid_t pid;			  /* 0 once it has ended */
	int memory;
	int signal; /* that it will get when it next runs */
	struct registers registers;
	ARRAY(struct traced_mapping) mappings;
};

/* If set, a folder whose files stand in for those of the same name. */
extern const char *tracee_copies;

/* Leaves it stopped at its first instruction. Its output is discarded. Any failure is fatal. */
void tracee_start(struct tracee *tracee, char **command);
/* Both return false if the program has ended, which it must do with status 0. */
bool tracee_step(struct tracee *tracee);
bool tracee_run(struct tracee *tracee, unsigned microseconds);
void tracee_end(struct tracee *tracee);

bool tracee_load(const struct tracee *tracee, uint64_t address, uint64_t *ret);
enum stop tracee_walk(struct tracee *tracee);
/* Prints a line of addresses to standard error, each as FILE+OFFSET. */
void tracee_print(struct tracee *tracee, const char *title, const uint64_t *frames, size_t count);
