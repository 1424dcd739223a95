/* What tells one kernel from another, so that no kernel's code gets another's names. */
#pragma once

#include "binary/elf/recorded_id.h"
#include "format/perf_names.h"

#define OWN_KALLSYMS "/proc/kallsyms"

/* Whatever is unknown is zeroed. */
struct perf_kernel {
	char hostname[PERF_NAME_SIZE];
	char release[PERF_NAME_SIZE];
	char arch[PERF_NAME_SIZE];
	struct recorded_id build_id;
	uint64_t start; /* of its image */
	uint64_t end;
	char landmark[PERF_NAME_SIZE]; /* a symbol, which tells where the image was loaded */
	uint64_t landmark_address;
};

static inline bool perf_kernel_in_image(const struct perf_kernel *kernel, uint64_t address)
{
	return address >= kernel->start && address < kernel->end;
}

/* The running kernel, without its addresses. */
struct perf_kernel perf_kernel_running(void);
/* Adds them, if it shows them to us. */
void perf_kernel_locate(struct perf_kernel *kernel);

/* Whether a recording was taken on this build of the kernel, though perhaps in another boot. */
bool perf_kernel_is_running(const struct perf_kernel *recorded);

/* The address of a symbol in a file such as /proc/kallsyms, or 0. */
uint64_t perf_kernel_symbol(const char *kallsyms, const char *name);
