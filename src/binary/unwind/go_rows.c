/*
 * Go records the size of the frame at each instruction, which gives the CFA and the return address.
 * It does not record where the frame pointer is saved, but its assembler writes the same prologue
 * everywhere, so each machine reads that from the code. Go keeps no other register for its caller.
 *
 * Functions that move sp in other ways are flagged as such. The runtime's own are known by name;
 * of the rest we claim nothing.
 */
#include "binary/unwind/go_rows.h"

#include "base/text.h"
#include "binary/unwind/go_machine.h"

enum manner {
	ORDINARY,
	ROOT,
	/* Borrows another stack or realigns this one, and leaves the frame pointer on its frame. */
	KEEPS_FRAME_POINTER,
	/* Parks the goroutine, which may move elsewhere, and starts afresh on the system stack. */
	LEAVES_GOROUTINE,
	CALLED_FROM_C,
	CLONES,
	RETURNS_FROM_SIGNAL,
	UNKNOWN,
};

static const struct {
	const char *name;
	enum manner manner;
} special_functions[] = {
	{ "_rt0_amd64", ROOT },
	{ "_rt0_amd64_linux", ROOT },
	{ "_rt0_arm64_linux", ROOT },
	{ "runtime.asmcgocall", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoMmap", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoMunmap", KEEPS_FRAME_POINTER },
	{ "runtime.callCgoSigaction", KEEPS_FRAME_POINTER },
	{ "runtime.nanotime1", KEEPS_FRAME_POINTER },
	{ "runtime.sigfwd", KEEPS_FRAME_POINTER },
	{ "runtime.systemstack", KEEPS_FRAME_POINTER },
	{ "runtime.vgetrandom1", KEEPS_FRAME_POINTER },
	{ "runtime.walltime", KEEPS_FRAME_POINTER },
	{ "time.now", KEEPS_FRAME_POINTER },
	{ "runtime.mcall", LEAVES_GOROUTINE },
	{ "runtime.morestack", LEAVES_GOROUTINE },
	{ "runtime.clone", CLONES },
	{ "runtime.sigreturn", RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", RETURNS_FROM_SIGNAL },
	/* Flagged as a top frame, but the kernel's signal frame lies right above it. */
	{ "runtime.sigtramp", ORDINARY },
	/* It forges a frame that hides C's, but its frame pointer stays on the system stack. */
	{ "runtime.cgocallback", KEEPS_FRAME_POINTER },
	{ "crosscall2", CALLED_FROM_C },
	/* A signal handler forges these calls, so the return address follows no call. */
	{ "runtime.asyncPreempt", UNKNOWN },
	{ "runtime.debugCallV2", UNKNOWN },
	{ "runtime.sigpanic", UNKNOWN },
};

static const struct rule outermost = { .kind = RULE_OUTERMOST };
static const struct rule unsupported = { .kind = RULE_UNSUPPORTED };

static enum manner manner_of(const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
		if (text_equal(function->name, special_functions[i].name))
			return special_functions[i].manner;
	if (function->flags & GO_TOP_FRAME)
		return ROOT;
	return function->flags & GO_WRITES_SP ? UNKNOWN : ORDINARY;
}

void go_read_code(const struct painter *painter, uint64_t address, uint8_t *code, size_t size)
{
	memset(code, 0, size);
	size = MIN(size, binary_bytes_at(painter->binary, address));
	(void)binary_copy_at(painter->binary, address, size, code);
}

/* A handler "returns" to the first byte, so the walker looks up the padding before it. */
static void paint_sigreturn(const struct painter *painter)
{
	uint64_t start = painter->function.start;

	rows_paint(painter->rows, start - 1, painter->function.end,
		   &(struct rule){ .kind = RULE_SIGNAL });
}

/* Where the code ends and the padding starts. */
static uint64_t end_of_code(const struct painter *painter)
{
	struct go_run run = gopclntab_frame_sizes(painter->table, &painter->function);
	uint64_t end = painter->function.start;

	while (go_run_next(&run))
		end = run.end;
	return MIN(end, painter->function.end);
}

static void paint_function(const struct painter *painter)
{
	const struct go_function *function = &painter->function;
	const struct rule *rest = &unsupported;

	switch (manner_of(function)) {
	case ORDINARY:
		return go_paint_frames(painter, function->end);
	case CALLED_FROM_C:
		return go_paint_called_from_c(painter);
	case RETURNS_FROM_SIGNAL:
		return paint_sigreturn(painter);
	case KEEPS_FRAME_POINTER:
		go_paint_switching(painter, end_of_code(painter));
		break;
	case ROOT:
		rest = &outermost;
		break;
	case LEAVES_GOROUTINE:
		rest = go_paint_until_switch(painter) ? &outermost : &unsupported;
		break;
	case CLONES:
		go_paint_clone(painter);
		break;
	case UNKNOWN:
		break;
	}
	rows_paint(painter->rows, function->start, end_of_code(painter), rest);
}

int go_lay(const struct binary *binary, struct rows *rows)
{
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;

	int r = gopclntab_open(binary, &table);
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	struct painter painter = { .binary = binary, .table = table, .rows = rows };
	for (size_t i = 0; i < gopclntab_count(table); i++)
		if (gopclntab_function(table, i, &painter.function))
			paint_function(&painter);
	rows_lay(rows, ROWS_UNDER);
	return 0;
}
