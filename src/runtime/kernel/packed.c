/* Before it is compressed, a run has for each range its gap from the last, its size and its name.
 */
#include "runtime/kernel/packed.h"

#include <zstd.h>

#include "base/reader.h"

#define RANGES_IN_RUN 128
#define LEVEL (-1) /* without entropy coding, whose tables cost as much as so short a run */

struct packed_run {
	uint64_t start;
	uint32_t offset; /* in `bytes` */
	uint32_t size;
	uint32_t plain_size;
};

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

static int add_run(struct packed_symtab *packed, ZSTD_CCtx *encoder, const struct symtab *symtab,
		   size_t first)
{
	const struct symtab_range *ranges = symtab->ranges.items + first;
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	uint64_t end = ranges->start;

	for (size_t i = 0; i < MIN(RANGES_IN_RUN, symtab->ranges.count - first); i++) {
		buffer_append(&plain, &(uint64_t){ ranges[i].start - end }, sizeof(uint64_t));
		buffer_append(&plain, &ranges[i].size, sizeof(ranges[i].size));
		buffer_append_string(&plain, symtab_name(symtab, &ranges[i]));
		end = ranges[i].start + ranges[i].size;
	}

	size_t offset = packed->bytes.size, room = ZSTD_compressBound(plain.size);
	void *to = plain.failed ? NULL : buffer_extend(&packed->bytes, room);
	size_t size = to ? ZSTD_compressCCtx(encoder, to, room, plain.data, plain.size, LEVEL) : 0;

	if (!to || ZSTD_isError(size))
		return -ENOMEM;
	packed->bytes.size = offset + size;
	return array_push(&packed->runs,
			  ((struct packed_run){ ranges->start, offset, size, plain.size }));
}

int packed_symtab_fill(struct packed_symtab *packed, const struct symtab *symtab)
{
	CLEANUP(ZSTD_freeCCtxp) ZSTD_CCtx *encoder = ZSTD_createCCtx();

	packed->decoder = ZSTD_createDCtx();

	int r = encoder && packed->decoder ? 0 : -ENOMEM;

	for (size_t first = 0; r == 0 && first < symtab->ranges.count; first += RANGES_IN_RUN)
		r = add_run(packed, encoder, symtab, first);
	if (r < 0)
		packed_symtab_release(packed);
	return r;
}

/* The last that starts at or below the address, or else the first. */
static const struct packed_run *run_at(const struct packed_symtab *packed, uint64_t address)
{
	const struct packed_run *run = packed->runs.items;

	for (size_t count = packed->runs.count; count > 1; count -= count / 2)
		if (run[count / 2].start <= address)
			run += count / 2;
	return run;
}

static bool unpack(const struct packed_symtab *packed, const struct packed_run *run,
		   struct symtab *view)
{
	CLEANUP(freep) void *bytes = malloc(run->plain_size);
	struct symbol symbol = { run->start };

	if (!bytes ||
	    ZSTD_isError(ZSTD_decompressDCtx(packed->decoder, bytes, run->plain_size,
					     packed->bytes.data + run->offset, run->size)))
		return false;
	for (struct reader plain = reader_of(bytes, run->plain_size); reader_left(&plain);) {
		symbol.start += symbol.size + reader_u64(&plain);
		symbol.size = reader_u32(&plain);
		symbol.name = reader_string(&plain);
		symbol.name_length = strlen(symbol.name);
		if (symtab_add(view, symbol) < 0)
			return false;
	}
	return true;
}

bool packed_symtab_view(struct packed_symtab *packed, uint64_t address, struct symtab *view)
{
	const struct packed_run *run = run_at(packed, address);

	if (run == packed->unpacked)
		return true;
	view->ranges.count = view->names.size = 0;
	packed->unpacked = unpack(packed, run, view) ? run : NULL;
	if (!packed->unpacked)
		symtab_release(view);
	return packed->unpacked;
}

size_t packed_symtab_footprint(const struct packed_symtab *packed)
{
	return packed->runs.capacity * sizeof(struct packed_run) + packed->bytes.capacity;
}

void packed_symtab_release(struct packed_symtab *packed)
{
	free(packed->runs.items);
	buffer_release(&packed->bytes);
	ZSTD_freeDCtx(packed->decoder);
	*packed = (struct packed_symtab){ 0 };
}
