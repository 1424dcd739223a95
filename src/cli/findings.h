/* What `check` finds: printed as it comes, or gathered into one JSON object. */
#pragma once

#include <jansson.h>

#include "base/macros.h"

enum verdict {
	GOOD,
	POOR,
	BAD
};

/* A zeroed one prints text. */
struct findings {
	bool is_json;
	bool has_bad;
	bool is_short; /* of memory */
	json_t *root;
	json_t *checks; /* of the host, or of the process in hand */
};

void findings_begin(struct findings *findings);
/* Those that follow are about this process. */
void findings_turn_to(struct findings *findings, pid_t pid);
/* `detail` may be NULL. */
void findings_add(struct findings *findings, enum verdict verdict, const char *subject,
		  const char *detail);
/* Returns the exit status. */
int findings_end(struct findings *findings);
