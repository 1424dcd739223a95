/*
 * Where the functions of BPF programs lie, at one moment. A new program takes the addresses of an
 * old one, so a recording must carry these names: no later /proc/kallsyms can be trusted for them.
 */
#pragma once

#include "base/intern.h"
#include "binary/symbol/answer.h"
#include "collect/event/event.h"

struct bpf_function {
	uint64_t start;
	uint64_t end;
	uint32_t name;
};

/* A zeroed one is empty. A function for which there is no room stays unknown. */
struct bpf_functions {
	ARRAY(struct bpf_function) list; /* in order, and none overlaps another */
	struct intern names;		 /* of all that ever were in the list */
};

void bpf_functions_release(struct bpf_functions *functions);
/* Takes in an EVENT_BPF_CODE. */
void bpf_functions_apply(struct bpf_functions *functions, const struct event *event);
/* Takes in those of a file such as /proc/kallsyms, if it can be read. */
void bpf_functions_read(struct bpf_functions *functions, const char *path);

/* A function that overlaps a range, as the event that adds it. Its name lasts until a change. */
bool bpf_functions_find(const struct bpf_functions *functions, uint64_t start, uint64_t end,
			struct event *ret);

/* An address that no kernel has, and that tells this place whatever comes to lie there; or 0. */
uint64_t bpf_functions_stand_in(const struct bpf_functions *functions, uint64_t address);
/* Names a stand-in as live profiling would name its place. Returns false for any other address. */
bool bpf_functions_answer(const struct bpf_functions *functions, uint64_t address,
			  struct symbol_answer *ret);
