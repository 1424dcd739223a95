/* The kernel's functions, its modules' and its BPF programs', from the text of /proc/kallsyms. */
#pragma once

#include "binary/symbol/symtab.h"

struct kallsyms {
	struct symtab symtab; /* empty if the kernel hides its addresses */
	uint64_t image_start; /* the code of the kernel itself */
	uint64_t image_end;
};

static inline bool kallsyms_in_image(const struct kallsyms *kallsyms, uint64_t address)
{
	return address >= kallsyms->image_start && address < kallsyms->image_end;
}

/* Lines that make no sense are skipped. symtab_release() frees the result. */
int kallsyms_read(int fd, bool names_bpf, struct kallsyms *ret);

/*
 * A stand-in for an address, which does not depend on where anything was loaded. In the kernel
 * itself it is the offset from the start of the code; in a module or a BPF program it is made
 * from the function's name and the offset in it, and is above 4 GiB; anywhere else it is 0.
 */
uint64_t kallsyms_disguise(const struct kallsyms *kallsyms, uint64_t address);
uint64_t kallsyms_disguise_offset(const char *function, uint64_t offset);
