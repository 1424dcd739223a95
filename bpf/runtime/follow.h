/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Follows the current thread's chain. Like walk.h, it also compiles for user space, where it is
 * fuzzed. The includer defines these:
 *
 *	bool chain_read(struct chain *, void *to, __u64 size, __u64 address)
 *	struct chain_link *chain_link(struct chain *, __u64 index)	room for it, or NULL
 *	bool chain_wants_description(struct chain *)	of the code that was identified last
 *	void chain_send_description(struct chain *)
 *	CHAIN_CALL(function, chain, argument)		calls one of CHAIN_FUNCTIONS
 *
 * All that it reads is untrusted, and may be changing. Every object's type is checked before its
 * content is copied, and every loop has a constant bound.
 */
#pragma once

#include "php.h"
#include "python.h"
#include "ruby.h"

#define STEPS_IN_A_ROUND 16
#define MAX_ROUNDS (3 * MAX_LINKS / STEPS_IN_A_ROUND) /* not every frame is a link */

/*
 * A thread's state is found without knowing libc or the interpreter's code: some word near the
 * thread pointer holds it. These are the two runs of LOCAL_WORDS that cover glibc's first 32 keys,
 * and the thread-local variables of the files that a program starts with.
 */
#if HAS_LINK_REGISTER
#define THREAD_KEYS (-1728)
#define THREAD_VARIABLES 16
#else
#define THREAD_KEYS 768
#define THREAD_VARIABLES (-8 * LOCAL_WORDS)
#endif

INLINE __u64 chain_try_thread(struct chain *chain, __u64 state)
{
	if (state < CHAIN_PAGE || state % 8 || state >> 56)
		return false;
	if (chain->head.basis == BASIS_GUESS)
		return CHAIN_CALL(python_guess, chain, state);
	if (chain->layout.language == LANGUAGE_PYTHON)
		return CHAIN_CALL(python_begin, chain, state);
	return ruby_begin(chain, state);
}

INLINE __s16 *chain_thread_slot(struct chain *chain)
{
	return &chain->thread_slots[at_most(chain->head.interpreter.layout, VM_LAYOUTS - 1)];
}

INLINE __u64 chain_search(struct chain *chain, __u64 offset)
{
	if (!chain_read(chain, chain->locals, sizeof(chain->locals),
			chain->thread_pointer + offset))
		return false;
#pragma GCC unroll 1
	for (__u64 i = 0; i < LOCAL_WORDS; i++)
		if (CHAIN_CALL(chain_try_thread, chain, chain->locals[i])) {
			*chain_thread_slot(chain) = (__s16)(offset + 8 * i);
			return true;
		}
	return false;
}

INLINE bool chain_begin(struct chain *chain)
{
	bool is_guess = chain->head.basis == BASIS_GUESS;

	if (!chain_use_layout(chain, is_guess ? LAYOUT_NONE : chain->head.interpreter.layout))
		return false;
	if (chain->layout.language == LANGUAGE_PHP)
		return php_begin(chain);

	__s16 slot = *chain_thread_slot(chain);

	if (!is_guess && slot &&
	    CHAIN_CALL(chain_try_thread, chain, chain_word(chain, chain->thread_pointer + slot)))
		return true;
	return (chain->layout.language != LANGUAGE_RUBY &&
		CHAIN_CALL(chain_search, chain, THREAD_KEYS)) ||
	       CHAIN_CALL(chain_search, chain, THREAD_VARIABLES);
}

/* Brent's method finds a cycle within twice its length, so it is not taken for deep recursion. */
INLINE __u64 chain_step(struct chain *chain)
{
	if (chain->steps && chain->frame == chain->milestone)
		return CHAIN_TORN;
	if (!(chain->steps & (chain->steps - 1)))
		chain->milestone = chain->frame;
	chain->steps++;
	if (chain->layout.language == LANGUAGE_PYTHON)
		return CHAIN_CALL(python_step, chain, 0);
	if (chain->layout.language == LANGUAGE_PHP)
		return CHAIN_CALL(php_step, chain, 0);
	return CHAIN_CALL(ruby_step, chain, 0);
}

INLINE __u64 chain_round(struct chain *chain, __u64 unused)
{
	__u64 stop = CHAIN_ON;

	(void)unused;
#pragma GCC unroll 1
	for (int i = 0; i < STEPS_IN_A_ROUND && !stop; i++)
		stop = chain_step(chain);
	return stop;
}

/* Sets `length`, and the head's `stop`. After a guess, the head also has the layout that fits. */
INLINE __u64 chain_follow(struct chain *chain)
{
	chain->last_frame = chain->steps = chain->length = 0;
	chain->code = chain->code_type = chain->window_size = 0;

	__u64 stop = chain_begin(chain) ? CHAIN_ON : CHAIN_ABSENT;

#pragma GCC unroll 1
	for (int i = 0; i < MAX_ROUNDS && !stop; i++)
		stop = CHAIN_CALL(chain_round, chain, 0);
	if (stop == CHAIN_TORN)
		chain->length = 0;
	chain->head.stop = stop ?: CHAIN_TOO_DEEP;
	return chain->length;
}
