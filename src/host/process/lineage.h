/*
 * Who started a process and when, and which script it runs. The kernel side tells the ancestors
 * with a process's first samples, and they stand for its whole life. The opener finds the scripts.
 */
#pragma once

#include "bpf/sampler.h"
#include "host/helper/helper.h"
#include "host/process/labels.h"

#define MAX_LINEAGE_PATH 256 /* of one script, within the text of a lineage */

/* Of one run of one program. */
struct lineage;

struct lineages {
	struct hashmap by_key;
	struct list all; /* least recently needed first */
	uint64_t aged_at;
	char text[MAX_LINEAGE * (MAX_LINEAGE_PATH + 4)];
	char times[MAX_LINEAGE * 24];
};

void lineages_init(struct lineages *table);
void lineages_release(struct lineages *table);
/* Forgets those that nothing refers to, and that no sample has needed for a minute or two. */
void lineages_expire(struct lineages *table, uint64_t now);

/* A reference to that of a sampled process, or NULL. `record` is NULL if the sample has none. */
struct lineage *lineages_sampled(struct lineages *table, struct helper *opener,
				 const struct process_key *key,
				 const struct lineage_record *record);

/* These accept NULL. */
struct lineage *lineage_ref(struct lineage *lineage);
void lineage_unref(struct lineage *lineage);
/* Where to wait for a script that is still being looked for; or NULL. */
struct list *lineage_awaited(struct lineage *lineage);
/* Adds what is known so far. `name` is the process's. The texts last until the next call. */
void lineage_label(struct lineages *table, struct lineage *lineage, const char *name,
		   bool has_user_stack, struct labels *labels);
