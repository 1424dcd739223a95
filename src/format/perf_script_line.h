/* Takes apart the two kinds of line that perf_script.h shows. */
#pragma once

#include "format/span.h"

/* What is missing is empty or 0; or -1, where 0 has a meaning. */
struct script_head {
	struct span thread;
	int64_t pid;
	int64_t tid;
	int64_t cpu;
	uint64_t time;
	uint64_t period;
	struct span event;
	struct span rest;
};

struct script_frame {
	uint64_t address;
	struct span function; /* empty if perf had no name */
	struct span path;
	bool is_inlined; /* into the next frame, which has the path */
};

bool script_head_parse(struct span line, struct script_head *ret);
bool script_frame_parse(struct span line, struct script_frame *ret);
