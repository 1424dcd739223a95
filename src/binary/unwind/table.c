#include "binary/unwind/table.h"

#include <string.h>

typedef const struct table *table_source;

static __u64 table_pair(table_source table, __u32 index)
{
	__u64 pair = 0;

	if (index < table->size / sizeof(pair))
		memcpy(&pair, table->words + 2 * (size_t)index, sizeof(pair));
	return pair;
}

#include "bpf/table_search.h"

struct rule table_find(struct table table, uint64_t offset)
{
	struct rule rule;

	table_search(&table, offset, &rule);
	return rule;
}

static bool source_valid(uint8_t from, int32_t offset)
{
	if (from == FROM_NOWHERE)
		return offset == 0;
	return (from & ~FROM_MEMORY) <= R_CFA;
}

static bool rule_valid(const struct rule *rule)
{
	bool adds_sp = rule_is_derived(rule) && rule->cfa_index == CFA_ABOVE_SP;

	switch (rule->kind) {
	case RULE_NONE:
	case RULE_SIGNAL:
	case RULE_OUTERMOST:
	case RULE_UNSUPPORTED:
	case RULE_UNREAD:
		return memcmp(rule, &(struct rule){ .kind = rule->kind }, sizeof(*rule)) == 0;
	case RULE_STEP:
	case RULE_CLONE:
	case RULE_HOP:
	case RULE_SWITCH:
	case RULE_LEAP:
	case RULE_DERIVED:
	case RULE_BUILTIN:
		if ((rule->cfa_index != 0 && !adds_sp) || rule->cfa_addend != 0)
			return false;
		break;
	case RULE_HOP_DEREF:
	case RULE_GOROUTINE:
	case RULE_DEREF:
	case RULE_DERIVED_DEREF:
		if (rule->cfa_index >= R_COUNT && rule->cfa_index != FROM_NOWHERE && !adds_sp)
			return false;
		break;
	default:
		return false;
	}
	return rule->cfa_reg < R_COUNT && source_valid(rule->ra_from, rule->ra_offset) &&
	       source_valid(rule->fp_from, rule->fp_offset) &&
	       source_valid(rule->bx_from, rule->bx_offset);
}

static bool rows_valid(const struct table_header *header, const uint32_t *first_row,
		       const uint32_t *rows)
{
	if (first_row[0] != 0 || first_row[header->page_count] != header->row_count)
		return false;
	if (header->page_count > 0 &&
	    (first_row[1] == 0 || header->row_count == 0 || ROW_OFFSET(rows[0]) != 0))
		return false;

	for (uint32_t page = 0; page < header->page_count; page++) {
		uint32_t first = first_row[page];
		uint32_t end = first_row[page + 1];

		if (first > end || end > header->row_count)
			return false;
		for (uint32_t i = first; i < end; i++)
			if (ROW_RULE(rows[i]) >= header->rule_count ||
			    (i > first && ROW_OFFSET(rows[i]) <= ROW_OFFSET(rows[i - 1])))
				return false;
	}
	return true;
}

bool table_valid(struct table table)
{
	const struct table_header *header = table_header(table);

	if (table.size < sizeof(*header) || table.size > TABLE_MAX_BYTES ||
	    table.size != ROUND_UP(TABLE_WORDS(header) * sizeof(uint32_t), 8) ||
	    header->rule_count == 0 || header->rule_count > TABLE_MAX_RULES)
		return false;

	const struct rule *rules = (const void *)(table.words + TABLE_RULES);
	for (uint32_t i = 0; i < header->rule_count; i++)
		if (!rule_valid(&rules[i]))
			return false;
	return rules[0].kind == RULE_NONE && rows_valid(header, table.words + TABLE_PAGES(header),
							table.words + TABLE_ROWS(header));
}

bool table_next_span(struct table table, struct table_span *span)
{
	const struct table_header *header = table_header(table);
	const struct rule *rules = (const void *)(table.words + TABLE_RULES);
	const uint32_t *first_row = table.words + TABLE_PAGES(header);
	const uint32_t *rows = table.words + TABLE_ROWS(header);

	if (span->row >= header->row_count)
		return false;

	span->start = span->row ? span->end : (uint64_t)header->first_page << TABLE_PAGE_SHIFT;
	span->rule = rules[ROW_RULE(rows[span->row++])];
	while (span->page < header->page_count && first_row[span->page + 1] <= span->row)
		span->page++;
	span->end = ((uint64_t)header->first_page + span->page) << TABLE_PAGE_SHIFT;
	if (span->row < header->row_count)
		span->end += ROW_OFFSET(rows[span->row]);
	return true;
}
