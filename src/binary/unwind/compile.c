#include "binary/unwind/compile.h"

#include "binary/unwind/cfi_rows.h"
#include "binary/unwind/go_rows.h"
#include "binary/unwind/stubs.h"
#include "binary/unwind/v8_rows.h"

static int lay_cfi(const struct binary *binary, enum cfi_kind kind, struct rows *rows)
{
	CLEANUP(cfi_release) struct cfi cfi = { 0 };

	int r = cfi_load(&cfi, binary, kind);
	if (r < 0)
		return r;
	cfi_paint(&cfi, rows);
	rows_lay(rows, ROWS_UNDER);
	return 0;
}

static int lay_eh_frame(const struct binary *binary, struct rows *rows)
{
	return lay_cfi(binary, CFI_EH_FRAME, rows);
}

static int lay_debug_frame(const struct binary *binary, struct rows *rows)
{
	return lay_cfi(binary, CFI_DEBUG_FRAME, rows);
}

static int lay_stubs(const struct binary *binary, struct rows *rows)
{
	int r = stubs_lay_plts(binary, rows);

	if (r == 0)
		r = stubs_lay_libc(binary, rows);
	stubs_lay_entry(binary, rows);
	return r;
}

static void lay_unread(const struct layout *layout, struct rows *rows)
{
	uint32_t unread = rows_number(rows, &(struct rule){ .kind = RULE_UNREAD });

	for (const struct code_segment *code = layout->segments;
	     code < layout->segments + layout->segment_count; code++)
		rows_paint_offsets(rows, code->offset, code->offset + code->size, unread);
	rows_lay(rows, ROWS_UNDER);
}

/*
 * Each source fills the gaps that those before it left, though a stub may also replace CFI that is
 * known to be wrong. Go comes before .debug_frame, since its own says nothing of the frame pointer
 * or of stack switches.
 */
static int (*const sources[UNWIND_SOURCES])(const struct binary *binary, struct rows *rows) = {
	[UNWIND_EH_FRAME] = lay_eh_frame,
	[UNWIND_GO] = go_lay,
	[UNWIND_DEBUG_FRAME] = lay_debug_frame,
	[UNWIND_V8] = v8_lay,
	[UNWIND_STUBS] = lay_stubs,
};

int unwind_compile(const struct binary *binary, struct buffer *out,
		   uint64_t ret_bytes[UNWIND_SOURCES])
{
	CLEANUP(rows_release) struct rows rows;

	rows_init(&rows, &binary->layout);
	if (!binary_is_native(binary) && !cfi_is_narrow(binary))
		return -EOPNOTSUPP;

	for (size_t i = 0; i < UNWIND_SOURCES; i++) {
		uint64_t before = rows.laid_bytes;
		bool is_cfi = i == UNWIND_EH_FRAME || i == UNWIND_DEBUG_FRAME;

		int r = is_cfi || binary_is_native(binary) ? sources[i](binary, &rows) : 0;
		if (r < 0)
			return r;
		if (ret_bytes)
			ret_bytes[i] = rows.laid_bytes - before;
	}
	if (binary_is_native(binary))
		lay_unread(&binary->layout, &rows);
	return rows_encode(&rows, out);
}
