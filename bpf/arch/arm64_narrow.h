/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of walk.h that is about 32-bit processes. On arm64, they are not walked. */
#pragma once

INLINE bool walk_is_narrow(const struct walk *walk)
{
	(void)walk;
	return false;
}

INLINE __u64 walk_narrow_step(const struct walk *walk, __u64 address)
{
	(void)walk, (void)address;
	return STOP_32_BIT;
}
