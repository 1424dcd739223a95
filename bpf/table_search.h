/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds a rule in a table. Compiled into the BPF program and into user space; the includer first
 * defines `table_source`, and how to read from one, with zeros for what lies outside it:
 *
 *	__u64 table_pair(table_source source, __u32 index);	words 2 * index and 2 * index + 1
 */
#pragma once

#include "table.h"

INLINE __u32 table_word(table_source source, __u32 index)
{
	return table_pair(source, index / 2) >> (index % 2 * 32);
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

		/* Ends with `low` just past the row in force, which may be an earlier page's. */
		for (int i = 0; i <= TABLE_PAGE_SHIFT && low < high; i++) {
			__u32 middle = (low + high) / 2;

			if (ROW_OFFSET(table_word(source, rows + middle)) <= ROW_OFFSET(offset))
				low = middle + 1;
			else
				high = middle;
		}
		rule = ROW_RULE(table_word(source, rows + low - 1));
	}
	for (__u32 i = 0; i < 3; i++)
		read.pairs[i] = table_pair(source, (TABLE_RULES + rule * RULE_WORDS) / 2 + i);
	*ret = read.rule;
}
