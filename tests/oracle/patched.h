/* A table that is patched as it is consulted, as the daemon's are. Any failure is fatal. */
#pragma once

#include "binary/unwind/patch.h"

static inline struct table table_in(const struct buffer *bytes)
{
	return (struct table){ (const void *)bytes->data, bytes->size };
}

static inline struct rule patched_rule(const struct binary *binary, struct buffer *table,
				       uint64_t offset)
{
	struct rule rule = table_find(table_in(table), offset);

	if (rule.kind != RULE_UNREAD)
		return rule;

	CLEANUP(buffer_release) struct buffer patch = { 0 };
	CLEANUP(buffer_release) struct buffer old = buffer_take(table);
	struct patch_range range = patch_range_at(table_in(&old), offset);

	if ((patch_derive(binary, range, &patch) == 0 && !table_valid(table_in(&patch))) ||
	    patch_splice(table_in(&old), range, table_in(&patch), table) < 0 ||
	    !table_valid(table_in(table)))
		abort();
	return table_find(table_in(table), offset);
}
