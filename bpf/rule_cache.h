/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A direct-mapped cache on each CPU, from a place in a file to its rule, which skips the search of
 * rows. A tag is an offset in a file plus a salt of its image, so all processes share a file's
 * rules. Other code is salted with the generation. So nothing need ever be taken out of the cache.
 *
 * No process may decide another's rules. Salts hold a secret, so two tags are equal as rarely as
 * two random 64-bit numbers, whatever offsets are mapped. And what a stack shows is kept only for
 * code that has no rule, and only for the process whose stack it was.
 */
#pragma once

#include "sampler.h"

#define RULE_CACHE_BITS 12
#define RULE_CACHE_SIZE (1 << RULE_CACHE_BITS)

struct cached_rule {
	__u64 tag;
	struct rule rule;
};

/* One of the process's mappings, as a walk needs it. */
struct span {
	__u64 start;
	__u64 size;
	__u64 salt; /* from an address to its tag in the cache */
	__u64 bias; /* from an address to its offset in the file */
	__u64 slot;
};

INLINE __u64 scramble(__u64 number)
{
	number *= 0xd6e8feb86659fd93;
	return (number ^ number >> 32) * 0xd6e8feb86659fd93;
}

/* After one round, some distances between two salts are far likelier than others. */
INLINE __u64 salt_of(__u64 number, __u64 secret)
{
	return scramble(scramble(number + secret) ^ secret);
}

INLINE void span_set(struct span *span, const struct published_mapping *mapping, __u64 generation,
		     __u64 secret)
{
	span->start = mapping->start;
	span->size = mapping->end - mapping->start;
	span->bias = mapping->offset - mapping->start;
	span->slot = mapping->table.slot;
	span->salt = mapping->table.serial
			     ? salt_of(~(__u64)mapping->table.serial, secret) + span->bias
			     : salt_of(generation, secret);
}

INLINE bool span_holds(const struct span *span, __u64 address)
{
	return address - span->start < span->size;
}

INLINE __u64 span_tag(const struct span *span, __u64 address)
{
	return address + span->salt;
}

/*
 * The one entry that could hold an address's rule. A tick finds the CPU's caches cold, so code
 * that lies together has its rules together.
 */
INLINE struct cached_rule *cached_rule_for(struct cached_rule *cache, const struct span *span,
					   __u64 address)
{
	__u64 tag = span_tag(span, address);
	struct cached_rule *cached =
		&cache[((tag >> 3) + (tag >> (RULE_CACHE_BITS + 3)) * 0x9e37) % RULE_CACHE_SIZE];

	OPAQUE(cached); /* or it is worked out again for each field */
	return cached;
}

INLINE bool cached_rule_is_of(const struct cached_rule *cached, const struct span *span,
			      __u64 address)
{
	return span_holds(span, address) && cached->tag == span_tag(span, address);
}

/* Such an entry has no use for its offsets, so they hold a note, and the generation that made it.
 */
INLINE bool cached_rule_takes_notes(const struct cached_rule *cached)
{
	return cached->rule.kind == RULE_NONE || cached->rule.kind == RULE_JIT;
}

INLINE void cached_rule_note(struct cached_rule *cached, __u64 generation, __u64 note)
{
	if (!cached_rule_takes_notes(cached))
		return;
	cached->rule.cfa_offset = (__s32)note;
	cached->rule.ra_offset = (__s32)generation;
}

/* That generation's note, or 0. */
INLINE __u64 cached_rule_recall(const struct cached_rule *cached, __u64 generation)
{
	return cached_rule_takes_notes(cached) && cached->rule.ra_offset == (__s32)generation
		       ? cached->rule.cfa_offset
		       : 0;
}
