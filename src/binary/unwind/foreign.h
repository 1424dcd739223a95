/* One step by libunwind, for the rules that a table cannot express. Runs in a worker. */
#pragma once

#include "binary/unwind/cfi.h"
#include "binary/unwind/stack_copy.h"
#include "bpf/arch.h"

/* What steps need of one file. It holds no descriptor. */
struct foreign_file {
	struct layout layout;
	struct cfi cfi;
};

/* Fills a zeroed one, which must be released even after a failure. */
int foreign_file_load(struct foreign_file *file, const struct binary *binary);
void foreign_file_release(struct foreign_file *file);

/*
 * Turns the registers of the frame whose code is at file offset `offset` into its caller's. For a
 * return address, `offset` already points into the call. Returns 1 for a step, 0 for an outermost
 * frame, or a negative errno: -ENOENT where no FDE covers the code, since libunwind would guess.
 */
int unwind_foreign_step(const struct foreign_file *file, uint64_t offset, bool is_return_address,
			const struct stack_copy *stack, struct registers *registers);
