/*
 * With `--call-graph fp,defer`, a sample has a cookie in place of its user frames. The kernel walks
 * those once, on the way back to user space, and writes them in a record with that cookie, which
 * serves every sample since it was entered. These are such records, kept while a sample may need
 * one.
 */
#pragma once

#include "base/hashmap.h"
#include "base/list.h"
#include "base/reader.h"

struct user_chains {
	struct hashmap by_cookie;
	struct list by_arrival;
	size_t bytes;
};

void user_chains_init(struct user_chains *chains);
void user_chains_release(struct user_chains *chains);

/* `record` is a whole RECORD_CALLCHAIN_DEFERRED. Fails with -EBADMSG or -ENOMEM. */
int user_chains_add(struct user_chains *chains, struct reader record, uint64_t time);
/* The addresses, leaf first, until the next change. The reader has failed if there are none. */
struct reader user_chains_find(const struct user_chains *chains, uint64_t cookie);
/* Forgets the oldest, while they are from before `time` or there are more than `bytes` of them. */
void user_chains_forget(struct user_chains *chains, uint64_t time, size_t bytes);
