#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/tables.h"
#include "runtime/vm/stepping.h"

#include "bpf/runtime/hotspot.h"

/* Its version is not in the file, so that is judged when it is attached. */
static bool recognise(struct candidate *candidate, struct interpreter_facts *facts)
{
	if (!hotspot_tables_locate(candidate, facts))
		return false;
	facts->layout = LAYOUT_OF_VM;
	return true;
}

static enum stop step(struct walk *walk)
{
	return hotspot_step(walk, walk->registers.value[R_PC]);
}

const struct runtime hotspot_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = JVM_PATH,
	.interpreter =
		&(const struct interpreter_kind){
			LANGUAGE_JVM, "HotSpot", "jvm",
			.vm = &(const struct vm_kind){ hotspot_attach, step, hotspot_name },
			.recognise = recognise },
};
