#include "unwind/compile.h"

#include "unwind/cfi_rows.h"
#include "unwind/go_rows.h"
#include "unwind/stubs.h"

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

/*
 * Each source fills the gaps that those before it left, though a stub may also replace CFI that is
 * known to be wrong. Go comes before .debug_frame, since its own says nothing of rbp or of stack
 * switches.
 */
static int (*const sources[])(const struct binary *binary, struct rows *rows) = {
	lay_eh_frame, go_lay, lay_debug_frame, stubs_lay_plts, stubs_lay_libc, stubs_lay_startup,
};

int unwind_compile(const struct binary *binary, struct buffer *out)
{
	CLEANUP(rows_release) struct rows rows;

	rows_init(&rows, &binary->layout);
	if (binary->header.e_machine != EM_X86_64 || binary->header.e_ident[EI_CLASS] != ELFCLASS64)
		return -EOPNOTSUPP;

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		int r = sources[i](binary, &rows);
		if (r < 0)
			return r;
	}
	return rows_encode(&rows, out);
}
