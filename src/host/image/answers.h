/*
 * The names of the sampled places in one body of code. Modules share them if they have the same
 * image and the same debug files. Each debug file that is added gives new names, with the earlier
 * ones as their parent, so a debug file changes nothing for a module that did not find it.
 */
#pragma once

#include "base/hashmap.h"
#include "base/intern.h"
#include "base/list.h"
#include "binary/symbol/answer.h"
#include "host/cache/digest.h"
#include "host/file/retry.h"

struct name {
	uint64_t address;
	uint64_t asked_at;
	uint32_t first_line;
	uint8_t line_count;
	bool queued;
	bool is_needed; /* since the names last aged */
	enum __attribute__((packed)) {
		NAME_MISSED, /* a file was out of reach, or a worker failed */
		NAME_LASTING,
		NAME_FLEETING, /* other code may come to lie at this place */
	} kind;
};

struct names {
	struct hashmap *all;
	struct digest key;
	bool is_cached;
	struct names *parent; /* a reference, or NULL */
	unsigned references;

	/* The head of an image's index. */
	uint32_t part_size;   /* 0 until the head is known */
	struct buffer wanted; /* a link to the debug file that would come next; or empty */
	bool is_fetching_head;
	struct list waiters; /* for that */
	struct retry retry;  /* of the worker. A file that is of no use is never tried again */
	bool is_whole;	     /* the cache had every part, when it was last asked */
	bool is_incomplete;  /* it has lacked one */
	bool has_holes;	     /* some part was compiled for it, and could not be kept */
	uint64_t swept_to;   /* the parts before this place have been compiled since */

	struct intern places;
	ARRAY(struct name) answers; /* one for each place */
	ARRAY(struct name_line) lines;
	struct intern strings;
	ARRAY(uint32_t) queue; /* places whose answers are wanted, and not yet asked for */
	bool in_batch;
	uint64_t stale_before; /* answers asked for earlier could be better */
	uint64_t used_at;

	char path[]; /* of the last file that went into them */
};

/* A reference to the names with this key, which are made if need be; or NULL. */
struct names *names_get(struct hashmap *all, const struct digest *key, bool is_cached,
			struct names *parent, const char *path);
void names_unref(struct names *names);

/* A place's entry, which is made and queued if it is new; or NULL. It moves when others are made.
 */
struct name *names_entry(struct names *names, uint64_t place);
void names_enqueue(struct names *names, struct name *name);
/* Wants every place again. */
void names_refresh(struct names *names);

/* An answer without a name leaves an earlier name standing: code can be gone, but was there. */
void names_store(struct names *names, struct name *name, const struct symbol_answer *answer);
/* Returns false, and leaves the answer alone, if neither they nor their parents name the place. */
bool names_find(const struct names *names, uint64_t place, struct symbol_answer *ret);

/* Forgets the places whose entries nobody has asked for since the last call. */
void names_age(struct names *names);
/* Keeps all answers within their budget, by forgetting those that were least recently used. */
void names_trim(struct hashmap *all);
