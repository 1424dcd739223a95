/* How well a running process could be profiled, found without sampling it. */
#pragma once

#include "base/macros.h"
#include "bpf/walk_state.h"
#include "host/image/naming.h"
#include "runtime/interpreter.h"

/* One mapped file, judged by places spread evenly over its code. */
struct mapping_report {
	const char *path;
	enum stop failure; /* why it has no table; or WALK_ON */
	uint64_t size;	   /* of its code, in bytes */
	unsigned places;
	unsigned with_rule;
	unsigned with_name;
	const char *missing_file; /* that dwz moved some of its names to; or NULL */
};

struct examination {
	struct naming naming;
	void (*report)(struct examination *examination, const struct mapping_report *report);

	/* Filled by examine_process. */
	struct interpreter_facts interpreter;
	struct interpreter_words vm; /* without a name, if it has none */
	bool generates_code;
	bool lists_code; /* in a perf map or a jitdump */
};

/* Waits for the helpers. Fails with -ESRCH if the mappings cannot be read. */
int examine_process(pid_t pid, struct examination *examination);
