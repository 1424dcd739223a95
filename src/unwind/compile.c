/* The sources of rules, most trusted first. Each fills the gaps that those before it left. */
#include "unwind/compile.h"

#include "unwind/cfi_rows.h"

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

int unwind_compile(const struct binary *binary, struct buffer *out)
{
	CLEANUP(rows_release) struct rows rows;

	rows_init(&rows, &binary->layout);
	if (binary->header.e_machine != EM_X86_64 || binary->header.e_ident[EI_CLASS] != ELFCLASS64)
		return -EOPNOTSUPP;

	int r = lay_cfi(binary, CFI_EH_FRAME, &rows);
	if (r == 0)
		r = lay_cfi(binary, CFI_DEBUG_FRAME, &rows);
	return r < 0 ? r : rows_encode(&rows, out);
}
