/* The kernel side's cache of rules is shared by all processes, some of which mean harm. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/macros.h"
#include "bpf/rule_cache.h"

#define SECRET UINT64_C(0x243f6a8885a308d3)
#define START 0x400000
#define PLACE_IN_CODE 0x123

enum {
	VICTIM = 1, /* both a generation, and the serial of an image */
	OTHER,
	GENERATED = 0, /* the serial of code that has no image */
};

static const struct rule step = { RULE_STEP, R_SP, .cfa_offset = 32, .ra_offset = -8 };
static struct cached_rule cache[RULE_CACHE_SIZE];

static struct span span_of(uint64_t generation, uint32_t serial, uint64_t start, uint64_t offset,
			   uint64_t secret)
{
	struct published_mapping mapping = { start, start + MIB, offset, { .serial = serial } };
	struct span span;

	span_set(&span, &mapping, generation, secret);
	return span;
}

static struct cached_rule *fill(struct span span, struct rule rule)
{
	uint64_t address = span.start + PLACE_IN_CODE;
	struct cached_rule *cached = cached_rule_for(cache, &span, address);

	memset(cache, 0, sizeof(cache));
	*cached = (struct cached_rule){ span_tag(&span, address), rule };
	return cached;
}

static bool hits(struct span span)
{
	uint64_t address = span.start + PLACE_IN_CODE;

	return cached_rule_is_of(cached_rule_for(cache, &span, address), &span, address);
}

static void processes_share_an_images_rules_wherever_they_map_it(UNUSED void **state)
{
	fill(span_of(VICTIM, VICTIM, START, 0x1000, SECRET), step);
	assert_true(hits(span_of(OTHER, VICTIM, 0x7f0000000000, 0x1000, SECRET)));
	assert_false(hits(span_of(OTHER, VICTIM, START, 0x2000, SECRET)));
	assert_false(hits(span_of(OTHER, OTHER, START, 0x1000, SECRET)));
}

static void generated_code_is_not_shared(UNUSED void **state)
{
	fill(span_of(VICTIM, GENERATED, START, START, SECRET), (struct rule){ RULE_JIT });
	assert_true(hits(span_of(VICTIM, GENERATED, START, START, SECRET)));
	assert_false(hits(span_of(OTHER, GENERATED, START, START, SECRET)));
}

static uint64_t offset_to_plant(uint32_t victims_serial, uint64_t secret)
{
	return span_of(VICTIM, victims_serial, START, 0, secret).salt -
	       span_of(OTHER, OTHER, START, 0, secret).salt;
}

/* Whether a file of one's own, mapped where a guess at the secret says, gives the victim a rule. */
static bool plants(uint32_t victims_serial, uint64_t guess, uint64_t secret)
{
	fill(span_of(OTHER, OTHER, START, offset_to_plant(victims_serial, guess), secret), step);
	return hits(span_of(VICTIM, victims_serial, START, 0, secret));
}

static void a_chosen_offset_plants_no_rule_without_the_secret(UNUSED void **state)
{
	for (uint32_t serial = GENERATED; serial <= VICTIM; serial++) {
		assert_true(plants(serial, SECRET, SECRET));
		assert_false(plants(serial, 0, SECRET));
		for (int bit = 0; bit < 64; bit++)
			assert_false(plants(serial, SECRET ^ UINT64_C(1) << bit, SECRET));
	}
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void no_offset_plants_a_rule_under_two_secrets(UNUSED void **state)
{
	static uint64_t offsets[1 << 16];

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		offsets[i] = offset_to_plant(VICTIM, SECRET * i);
	qsort(offsets, ARRAY_SIZE(offsets), sizeof(*offsets), compare_offsets);
	for (size_t i = 1; i < ARRAY_SIZE(offsets); i++)
		assert_int_not_equal(offsets[i], offsets[i - 1]);
}

static void a_note_changes_no_rule(UNUSED void **state)
{
	for (struct rule rule = step; rule.kind < RULE_KINDS; rule.kind++) {
		struct cached_rule *cached = fill(span_of(VICTIM, VICTIM, START, 0, SECRET), rule);

		cached_rule_note(cached, OTHER, 4096);
		assert_memory_equal(&cached->rule, &rule, sizeof(rule));
		assert_int_equal(cached_rule_recall(cached, rule.ra_offset), 0);
	}
}

static void a_note_is_recalled_only_by_its_maker(UNUSED void **state)
{
	struct cached_rule *cached =
		fill(span_of(VICTIM, VICTIM, START, 0, SECRET), (struct rule){ RULE_NONE });

	cached_rule_note(cached, OTHER, -15);
	assert_int_equal(cached_rule_recall(cached, OTHER), -15);
	assert_int_equal(cached_rule_recall(cached, VICTIM), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_share_an_images_rules_wherever_they_map_it),
		cmocka_unit_test(generated_code_is_not_shared),
		cmocka_unit_test(a_chosen_offset_plants_no_rule_without_the_secret),
		cmocka_unit_test(no_offset_plants_a_rule_under_two_secrets),
		cmocka_unit_test(a_note_changes_no_rule),
		cmocka_unit_test(a_note_is_recalled_only_by_its_maker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
