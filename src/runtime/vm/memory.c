#include "runtime/vm/memory.h"

#include <string.h>

static bool pay(struct vm_memory *memory, uint64_t cost)
{
	bool can_pay = cost <= memory->budget;

	memory->budget -= MIN(cost, memory->budget);
	return can_pay;
}

static bool fetch(struct vm_memory *memory, uint64_t address, void *to, size_t size)
{
	return pay(memory, MEMORY_CALL_COST) && memory->read(memory, address, to, size);
}

static size_t slot_of(uint64_t address)
{
	return (address / MEMORY_BLOCK * 0x9e3779b97f4a7c15 >> 32) % MEMORY_BLOCKS;
}

static bool copy_from_blocks(struct vm_memory *memory, uint64_t address, uint8_t *to, size_t size)
{
	while (size) {
		size_t slot = slot_of(address), offset = address % MEMORY_BLOCK;
		size_t part = MIN(size, MEMORY_BLOCK - offset);
		uint64_t start = address - offset;

		if (memory->tags[slot] != start + MEMORY_BLOCK) {
			memory->tags[slot] = 0;
			if (!fetch(memory, start, memory->blocks[slot], MEMORY_BLOCK))
				return false;
			memory->tags[slot] = start + MEMORY_BLOCK;
		}
		to = mempcpy(to, memory->blocks[slot] + offset, part);
		address += part;
		size -= part;
	}
	return true;
}

bool memory_copy(struct vm_memory *memory, uint64_t address, void *to, size_t size)
{
	if (!memory->failed && address <= INT64_MAX && pay(memory, size + 1) &&
	    (size > MEMORY_BLOCK ? fetch(memory, address, to, size)
				 : copy_from_blocks(memory, address, to, size)))
		return true;
	memory->failed = true;
	memset(to, 0, size);
	return false;
}

void memory_refresh(struct vm_memory *memory, uint64_t address, size_t size)
{
	for (size_t done = 0; done < address % MEMORY_BLOCK + size; done += MEMORY_BLOCK)
		memory->tags[slot_of(address + done)] = 0;
}

void memory_reset(struct vm_memory *memory, uint64_t budget)
{
	memset(memory->tags, 0, sizeof(memory->tags));
	memory->failed = false;
	memory->budget = budget;
}

void memory_string(struct vm_memory *memory, uint64_t address, char *text, size_t size)
{
	size_t length = 0;

	while (length + 1 < size && (text[length] = (char)memory_u8(memory, address + length)))
		length++;
	text[length] = '\0';
}
