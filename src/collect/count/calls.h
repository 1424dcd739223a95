/* Call counts, from whichever source, and the binaries that name them. The workers read those. */
#pragma once

#include "binary/symbol/functions.h"
#include "format/grid.h"
#include "format/phrase.h"
#include "host/image/errand.h"
#include "profile/profile.h"

typedef ARRAY(struct function_extent) function_list;

struct called_binary {
	struct module *module;
	int fd; /* -1 if it could not be opened */
	function_list functions;
};

struct called_function {
	struct called_binary *binary; /* or NULL */
	uint64_t offset;	      /* in the binary */
	uint64_t run_time_address;
	uint64_t count;

	uint64_t size;	   /* or 0 */
	uint32_t location; /* in the profile, once that is made */
};

/* A zeroed one can be released. */
struct calls {
	struct errand errand;
	ARRAY(struct called_binary *) binaries;
	ARRAY(struct called_function) functions;
	struct profile *profile; /* calls/count; filled by calls_finish */
};

/* All of these log why they fail. */
int calls_init(struct calls *calls, const struct naming *naming);
void calls_release(struct calls *calls);

/*
 * The binary at `path`, which `calls` owns; NULL if memory ran out. If it cannot be read, or its
 * inode, size and time of modification are not those `expected` (or NULL), it has no functions,
 * and *ret_problem says why. Otherwise that is 0.
 */
struct called_binary *calls_binary(struct calls *calls, const char *path,
				   const struct file_identity *expected, int *ret_problem);
/* The same, with a warning in place of the problem. */
struct called_binary *calls_binary_or_warn(struct calls *calls, const char *path,
					   const struct file_identity *expected);
/* Adds the functions that match to `list`, in order and without repeats. Returns whether any do. */
int called_binary_match(struct calls *calls, struct called_binary *binary, const char *glob,
			function_list *list);
/* The function that holds an offset, or NULL. */
const struct function_extent *called_binary_function(const struct called_binary *binary,
						     uint64_t offset);
/* Its name, cut short, for a message. */
struct phrase called_binary_name(struct calls *calls, const struct called_binary *binary,
				 uint64_t offset);

/* An offset within a function counts for that function. */
int calls_add(struct calls *calls, struct called_function function);
/* Sums what belongs together, puts the busiest first, finds the names, and makes the profile. */
int calls_finish(struct calls *calls);
void calls_write_table(const struct calls *calls, enum grid_style style, FILE *out);
