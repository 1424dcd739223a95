/* What naming needs to know of HotSpot's structs, besides what its step does. */
#pragma once

#include "bpf/runtime/hotspot_facts.h"
#include "runtime/vm/vm.h"

/* What an nmethod's offsets are counted from: a pointer in it, or else the nmethod itself. */
struct hotspot_part {
	uint16_t base;	/* or 0 */
	uint16_t start; /* or 0, if it starts at the base */
};

struct hotspot_layout {
	uint32_t major;
	uint16_t symbol_length, symbol_body;
	uint16_t pool_size, pool_length;
	uint16_t source_file;
	uint16_t source_is_in_class; /* and not in its pool */
	uint16_t method_flags;
	uint16_t has_lines; /* among those */

	uint16_t method; /* these in an nmethod */
	struct hotspot_part pcs, pcs_end, scopes, metadata;
	uint16_t pc_size, pc_offset, pc_scope, pc_flags; /* of a PcDesc */
	uint64_t describes_all; /* where the flag DebugNonSafepoints is; or 0 */
};

int hotspot_attach(struct vm_memory *memory, const struct interpreter_facts *facts, uint64_t base,
		   struct vm_attachment *ret);
bool hotspot_name(const struct vm_reading *reading, const struct vm_mark *mark,
		  struct vm_answer *answer);
