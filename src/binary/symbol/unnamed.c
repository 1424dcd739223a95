#include "binary/symbol/unnamed.h"

#include <inttypes.h>

int unnamed_read(struct unnamed *unnamed, const struct binary *binary)
{
	for (enum cfi_kind kind = CFI_EH_FRAME; kind <= CFI_DEBUG_FRAME; kind++) {
		CLEANUP(cfi_release) struct cfi cfi = { 0 };

		if (cfi_load(&cfi, binary, kind) < 0)
			return -ENOMEM;
		if (cfi.index.count) {
			unnamed->functions.count = unnamed->functions.capacity = cfi.index.count;
			unnamed->functions.items = TAKE(cfi.index.items);
			break;
		}
	}
	return 0;
}

void unnamed_find(struct unnamed *unnamed, uint64_t offset, struct symbol_answer *answer)
{
	const struct fde_entry *functions = unnamed->functions.items;
	uint64_t bias = answer->address - offset;
	size_t low = 0;

	/* The first that ends after the offset. */
	for (size_t high = unnamed->functions.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (functions[middle].offset + functions[middle].size <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == unnamed->functions.count)
		return;

	uint64_t start = functions[low].offset + bias;

	answer_ends_at(answer, start);
	answer_ends_at(answer, start + functions[low].size);
	if (functions[low].offset > offset)
		return;
	snprintf(unnamed->name, sizeof(unnamed->name), UNNAMED_PREFIX "%" PRIx64, start);
	answer->lines[answer->count++] = (struct symbol_line){ unnamed->name };
}
