/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the walkers of all interpreters are made of. follow.h says what its includer defines. */
#pragma once

#include "state.h"

#define CHAIN_PAGE 4096
#define NEAR_FRAME 512

INLINE __u64 field64(const __u64 *words, __u8 offset)
{
	return words[offset / 8];
}

INLINE __u32 field32(const __u64 *words, __u8 offset)
{
	return field64(words, offset) >> (offset & 4) * 8;
}

INLINE __u8 field8(const __u64 *words, __u8 offset)
{
	return field64(words, offset) >> (offset & 7) * 8;
}

INLINE __u64 at_most(__u64 value, __u64 limit)
{
	OPAQUE(value);
	return value < limit ? value : limit;
}

INLINE __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* 0 if it cannot be read. */
INLINE __u64 chain_word(struct chain *chain, __u64 address)
{
	__u64 word = 0;

	return chain_read(chain, &word, sizeof(word), address) ? word : 0;
}

INLINE bool chain_use_layout(struct chain *chain, __u64 layout)
{
	OPAQUE(layout);
	if (layout >= VM_LAYOUTS)
		return false;
	OPAQUE(layout);
	chain->head.interpreter.layout = layout;
	chain->layout = vm_layouts[layout];
	return true;
}

/*
 * A read costs far more to begin than to go on. So when one frame lies near the last, those that
 * would follow it in the same page are read with it.
 */
INLINE __u64 chain_fill_window(struct chain *chain, __u64 size)
{
	__u64 start = chain->frame, in_page = start % CHAIN_PAGE;

	if (chain->last_frame - start < NEAR_FRAME) {
		start -= at_most(in_page, WINDOW_SIZE - size);
		size += chain->frame - start;
	} else if (start - chain->last_frame < NEAR_FRAME && in_page + size < CHAIN_PAGE) {
		size = CHAIN_PAGE - in_page;
	}
	size = at_most(size, WINDOW_SIZE);
	chain->window_start = start;
	chain->window_size = size;
	if (chain_read(chain, chain->window, size, start))
		return true;
	chain->window_size = 0;
	return false;
}

INLINE const __u64 *chain_in_window(const struct chain *chain, __u64 frame)
{
	return &chain->window[(frame - chain->window_start) / 8 % (WINDOW_SIZE / 8)];
}

/* The first bytes of the next frame, or NULL. */
INLINE const __u64 *chain_frame(struct chain *chain, __u64 size)
{
	__u64 offset = chain->frame - chain->window_start;

	if (chain->frame % 8)
		return 0;
	if ((offset >= chain->window_size || offset + size > chain->window_size) &&
	    !CHAIN_CALL(chain_fill_window, chain, size))
		return 0;
	return chain_in_window(chain, chain->frame);
}

/*
 * `hash` is of whatever tells this code from the next to be made at its address. Code that lies
 * together has its slots together, since a tick finds the CPU's caches cold.
 */
INLINE void chain_identify(struct chain *chain, __u64 code, __u64 hash)
{
	hash = mix(mix(mix(hash, code), chain->salt), chain->head.interpreter.layout);
	chain->code = code;
	chain->fingerprint =
		(hash & -(__u64)DESCRIBED_SLOTS) | (code / 128 + chain->salt) % DESCRIBED_SLOTS;
}

INLINE void description_begin(struct chain *chain, __u32 first_line)
{
	chain->record.description =
		(struct description){ .fingerprint = chain->fingerprint,
				      .first_line = first_line,
				      .layout = chain->head.interpreter.layout };
}

/* Pieces are added in their order. */
INLINE bool description_add(struct chain *chain, __u64 piece, __u64 address, __u64 size, __u8 width)
{
	struct description *description = &chain->record.description;
	__u64 used = at_most(description->size, MAX_DESCRIPTION - MAX_TABLE_PIECE);

	piece = at_most(piece, PIECES - 1);
	size = at_most(size, piece < PIECE_LINES ? MAX_TEXT_PIECE : MAX_TABLE_PIECE);
	size = at_most(size, MAX_TABLE_PIECE);
	description->sizes[piece] = size;
	description->widths[piece] = width;
	description->size = used + size;
	return chain_read(chain, chain->pieces + used, size, address);
}

INLINE enum chain_stop chain_add_link(struct chain *chain, __u64 fingerprint, __u32 position)
{
	struct chain_link *link = chain->length < MAX_LINKS ? chain_link(chain, chain->length) : 0;

	if (!link)
		return CHAIN_TOO_DEEP;
	*link = (struct chain_link){ fingerprint, position, 0 };
	chain->length++;
	return CHAIN_ON;
}

/* Adds a frame of the code that was identified last. */
INLINE enum chain_stop chain_push(struct chain *chain, __u32 position)
{
	return chain_add_link(chain, chain->fingerprint, position);
}

/* Or NULL. */
INLINE struct chain_link *chain_last_link(struct chain *chain)
{
	return chain->length ? chain_link(chain, chain->length - 1) : 0;
}

/* The last link, if it is of a call of the evaluator that has not been ended; or NULL. */
INLINE struct chain_link *chain_open_link(struct chain *chain)
{
	struct chain_link *link = chain_last_link(chain);

	return link && !link->anchor ? link : 0;
}

/* Ends a call of the evaluator. One that runs no frame leaves no trace. */
INLINE void chain_anchor(struct chain *chain, __u64 address)
{
	struct chain_link *link = chain_open_link(chain);

	if (link)
		link->anchor = address | 1;
}
