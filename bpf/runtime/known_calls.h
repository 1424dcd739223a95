/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Most of a chain's cost is in reading each frame's code, only to find what the last sample found.
 * So each CPU remembers calls: from a place in the code at some address, to a function that this
 * walk has identified. The leaf is always read, and if it is new then so is every call above it.
 *
 * An address may be reused. So a call is taken on trust only once it has led to the same caller for
 * two seconds, only for half a second after each read, and not again once it has led to another.
 */
#pragma once

#include "parts.h"

#define CALL_SETTLES 2048
#define CALL_LEASE 512
#define CALL_PAIRS (KNOWN_CALLS / 2)

/*
 * Of a call to the last link; 0 if there is none. Its low bits choose a pair of slots by the
 * caller alone: so code that lies together has its slots together, and no load waits for the last.
 */
INLINE __u64 call_key(struct chain *chain, __u64 code, __u32 position)
{
	const struct chain_link *callee = chain_last_link(chain);

	if (!callee)
		return 0;
	return (mix(callee->fingerprint + position, code) & -(__u64)CALL_PAIRS) |
	       ((code + position) / 256 + chain->salt) % CALL_PAIRS;
}

/* The slot that has the key or else, of its pair, the one that has gone unread for longer. */
INLINE struct known_call *known_call(struct chain *chain, __u64 key)
{
	struct known_call *pair = &chain->known_calls[key % CALL_PAIRS * 2];

	OPAQUE(pair); /* or it is worked out again for each field */
	if (pair[0].key == key)
		return pair;
	return pair[1].key == key || chain->now - pair[1].read_at > chain->now - pair[0].read_at
		       ? pair + 1
		       : pair;
}

INLINE bool call_is_settled(const struct known_call *call)
{
	return !call->is_fickle && call->read_at - call->since >= CALL_SETTLES;
}

/* Or NULL, if the caller must be read. */
INLINE const struct known_call *trusted_call(struct chain *chain, __u64 key)
{
	const struct known_call *call = known_call(chain, key);

	return key && call->key == key && chain->now - call->read_at < CALL_LEASE &&
			       call_is_settled(call)
		       ? call
		       : 0;
}

/* Returns NULL if there is no room: calls that take turns in one slot would never settle. */
INLINE struct known_call *call_note(struct chain *chain, __u64 key, const struct chain_link *caller)
{
	struct known_call *call = known_call(chain, key);

	if (call->key != key && call->key && chain->now - call->read_at < CALL_SETTLES)
		return 0;
	if (call->key != key)
		*call = (struct known_call){ key, caller->fingerprint, caller->position,
					     .since = chain->now };
	call->is_fickle |= call->fingerprint != caller->fingerprint;
	call->read_at = chain->now;
	return call;
}
