/* Which of an nmethod's scopes an instruction belongs to. */
#pragma once

#include "runtime/hotspot/layout.h"

struct hotspot_places {
	struct vm_memory *memory;
	const struct hotspot_layout *layout;
	uint64_t code;
	uint64_t start; /* of its PcDescs, which are in order of offset */
	uint64_t count;
};

/* 0 if nothing is known but the nmethod's own method. */
uint32_t hotspot_scope_at(const struct hotspot_places *places, uint32_t offset);
