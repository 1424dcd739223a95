#include "runtime/v8/v8.h"

static bool recognise(UNUSED struct candidate *candidate, UNUSED struct interpreter_facts *facts)
{
	return false;
}

const struct runtime v8_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = V8_PATH,
	.interpreter =
		&(const struct interpreter_kind){ LANGUAGE_V8, "V8", "v8", .recognise = recognise },
};
