/* ELF notes, without libelf: the running kernel has them too, and the opener may not use it. */
#pragma once

#include "base/reader.h"

#define MAX_NOTE_BYTES (64 * KIB)

/* The bytes of the GNU build ID among these notes; none if there is none. */
struct reader notes_find_build_id(struct reader notes, uint64_t align);
