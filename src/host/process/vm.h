/* The VM that a process runs. Of several, it is the first that was found. */
#pragma once

#include "host/process/process.h"
#include "host/vm/live_vm.h"

/* Sets `vm`, if process_find_interpreter() has recognised one of these mappings' files as such. */
void process_find_vm(struct process *process, const struct space *space, uint32_t tid);

static inline bool process_awaits_vm(const struct process *process)
{
	return process->vm && process->vm->state == VM_UNATTACHED;
}

/* As its step needs it; or zeroed, unless it is attached. */
struct vm process_vm(const struct process *process, const struct space *space);
/* The addresses of the VM's builtins in a mapping; or an empty range, at its start. */
struct code_range process_builtins_in(const struct process *process, const struct mapping *mapping);
