#include "runtime/php/php.h"

#include "runtime/candidate.h"

static bool recognise(struct candidate *candidate, struct interpreter_facts *facts)
{
	struct code_range evaluator = candidate_export(candidate, "execute_ex");
	char version[16];

	if (!evaluator.size ||
	    !candidate_text_after(candidate, "X-Powered-By: PHP/", version, sizeof(version)))
		return false;
	facts_read_version(facts, version);

	/* A threaded build has its globals in each thread. */
	struct code_range globals = candidate_export(candidate, "executor_globals");
	const struct vm_layout *layout = facts_choose_layout(facts);

	if (layout && globals.size)
		facts_place(facts, candidate, evaluator, globals.start + layout->php.top);
	else if (layout)
		facts_refuse(facts, REFUSED_THREADED);
	return true;
}

const struct runtime php_runtime = {
	.kind = FRAME_MANAGED,
	.origin = ORIGIN_DESCRIPTION,
	.module_path = PHP_PATH,
	.interpreter = &(const struct interpreter_kind){ LANGUAGE_PHP, "PHP", "php", "{main}",
							 .pushes_early = true,
							 .generated = GENERATED_IN_EVALUATOR,
							 .recognise = recognise },
};
