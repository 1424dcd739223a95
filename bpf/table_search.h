/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds a rule in a table. Compiled into the BPF program and into user space; the includer first
 * defines `table_source`, and how to read from one, with zeros for what lies outside it:
 *
 *	__u64 table_pair(table_source source, __u32 index);	words 2 * index and 2 * index + 1
 */
#pragma once

#include "table.h"

#define NEAR_ROWS 12

INLINE __u32 table_word(table_source source, __u32 index)
{
	return table_pair(source, index / 2) >> (index % 2 * 32);
}

/* Narrows the rows from *low up to *high by one look, unless `probe` is not among them. */
INLINE void table_narrow(table_source source, __u32 rows, __u32 probe, __u64 offset, __u32 *low,
			 __u32 *high)
{
	if (probe - *low >= *high - *low)
		return;
	if (ROW_OFFSET(table_word(source, rows + probe)) <= ROW_OFFSET(offset))
		*low = probe + 1;
	else
		*high = probe;
}

INLINE void table_search(table_source source, __u64 offset, struct rule *ret)
{
	union {
		__u64 pairs[3];
		struct table_header header;
		struct rule rule;
	} read = { .pairs = { table_pair(source, 0), table_pair(source, 1) } };
	__u64 page = (offset >> TABLE_PAGE_SHIFT) - read.header.first_page;
	__u32 rule = 0;

	if (page < read.header.page_count) {
		__u32 rows = TABLE_ROWS(&read.header);
		__u32 low = table_word(source, TABLE_PAGES(&read.header) + page);
		__u32 high = table_word(source, TABLE_PAGES(&read.header) + page + 1);
		__u32 guess = low + ((high - low) * ROW_OFFSET(offset) >> TABLE_PAGE_SHIFT);

		/* A page's rows are spread about evenly, so this spares most of their cache lines.
		 */
		table_narrow(source, rows, guess, offset, &low, &high);
		table_narrow(source, rows, low > guess ? guess + NEAR_ROWS : guess - NEAR_ROWS,
			     offset, &low, &high);
		/* Ends with `low` just past the row in force, which may be an earlier page's. */
		for (int i = 0; i <= TABLE_PAGE_SHIFT && low < high; i++)
			table_narrow(source, rows, (low + high) / 2, offset, &low, &high);
		rule = ROW_RULE(table_word(source, rows + low - 1));
	}
	for (__u32 i = 0; i < 3; i++)
		read.pairs[i] = table_pair(source, (TABLE_RULES + rule * RULE_WORDS) / 2 + i);
	*ret = read.rule;
}
