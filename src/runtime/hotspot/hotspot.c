#include "runtime/hotspot/hotspot.h"

static bool recognise(UNUSED struct candidate *candidate, UNUSED struct interpreter_facts *facts)
{
	return false;
}

const struct runtime hotspot_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = JVM_PATH,
	.interpreter = &(const struct interpreter_kind){ LANGUAGE_JVM, "HotSpot", "jvm",
							 .recognise = recognise },
};
