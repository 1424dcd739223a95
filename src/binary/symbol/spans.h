/* Numbered runs of addresses, laid one over another. */
#pragma once

#include "base/array.h"

struct span {
	uint64_t start;
	uint64_t end;
	uint32_t number;
};

/* A zeroed set is empty. free(spans.items) releases it. */
typedef ARRAY(struct span) span_array;

/*
 * Lays `count` spans, in any order of address, over `spans`, which is sorted and disjoint and
 * stays so. Where spans overlap, the last wins.
 */
int spans_overlay(span_array *spans, const struct span *newer, size_t count);
/* The span that holds an address, or NULL. */
const struct span *spans_find(const span_array *spans, uint64_t address);
/* The first address above this one at which a span starts or ends; or UINT64_MAX. */
uint64_t spans_next_edge(const span_array *spans, uint64_t address);

static inline void spans_release(span_array *spans)
{
	free(spans->items);
	*spans = (span_array){ 0 };
}
