#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "format/gzip.h"
#include "format/pprof.h"
#include "net/export/push_series.h"
#include "profile/stored.h"

#include <cmocka.h>

#define ROUNDS 40
#define SERVICES 3

static const struct push_limits tight = { .bytes = 3000, .samples = 20, .depth = 12 };
static int64_t received[SERVICES];

/* Takes the place of a protocol's encoder, and checks each piece. A body holds them plain. */
static void receive(struct buffer *body, Push__Label **labels, size_t count, Push__Profile *piece)
{
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	CLEANUP(profile_freep) struct profile *profile = NULL;
	const char *cause;

	assert_int_equal(gzip_read(piece->pprof.data, piece->pprof.len, MIB, &plain), 0);
	assert_int_equal(pprof_decode(plain.data, plain.size, &profile, &cause), 0);
	assert_in_range(profile_sample_count(profile), 1, tight.samples);
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		assert_in_range(profile_sample(profile, i).depth, 1, tight.depth);
		assert_int_equal(profile_sample(profile, i).label_count, 0);
	}
	assert_int_equal(count, 2);
	received[labels[1]->value[0] - 'a'] += profile->totals[0];
	buffer_append(body, plain.data, plain.size);
	assert_in_range(body->size, 1, tight.bytes);
}

static void add_random_sample(struct profile *window, int64_t *expected)
{
	size_t service = random() % SERVICES, depth = 1 + random() % 20;
	char text[] = { (char)('a' + service), '\0' };
	const struct profile_label labels[] = { { LABEL_SERVICE, text },
						{ LABEL_PID, .number = random() % 4 } };
	int64_t count = 1 + random() % 9;
	uint32_t locations[20];

	for (size_t i = 0; i < depth; i++) {
		char name[4000];

		snprintf(name, sizeof(name), "%*ld", random() % 200 ? 1 : 3500, random() % 30);
		locations[i] = profile_add_location(
			window, &(struct profile_location){ .lines = &(struct profile_line){ name },
							    .line_count = 1 });
	}
	assert_int_equal(profile_add_sample(window, locations, depth, labels, ARRAY_SIZE(labels),
					    (int64_t[]){ count, count }),
			 0);
	expected[service] += count;
}

static void cutting_keeps_every_sample_in_its_series_and_within_the_limits(UNUSED void **state)
{
	const struct push_protocol protocol = { .limits = tight, .add_series = receive };
	int64_t expected[SERVICES] = { 0 };

	srandom(1);
	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(push_series_release)
		struct push_series series = { &protocol, (const char *[]){ LABEL_SERVICE }, 1 };
		CLEANUP(push_bodies_release) push_bodies bodies = { 0 };

		for (long windows = random() % 4; windows > 0; windows--) {
			CLEANUP(profile_freep) struct profile *window = NULL;

			assert_int_equal(profile_new_cpu(1, &window), 0);
			for (long samples = random() % 100; samples > 0; samples--)
				add_random_sample(window, expected);
			assert_int_equal(push_series_add(&series, window), 0);
		}
		assert_int_equal(push_series_cut(&series, &bodies), 0);
		assert_memory_equal(received, expected, sizeof(expected));
	}
}

static void grpc_reply_cut_short_anywhere_is_accepted_only_with_its_status(UNUSED void **state)
{
	static const char body[] = "\0\0\0\0\2hi\x80\0\0\0\x10"
				   "Grpc-Status: 0\r\n";

	for (size_t size = 0; size < sizeof(body); size++) {
		struct http_reply reply = { .status = 200, .size = size };
		struct push_outcome outcome;

		memcpy(reply.body, body, size);
		push_judge(push_protocol_find("parca"), &reply, &outcome);
		assert_int_equal(outcome.verdict,
				 size >= sizeof(body) - 3 ? PUSH_ACCEPTED : PUSH_REFUSED);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cutting_keeps_every_sample_in_its_series_and_within_the_limits),
		cmocka_unit_test(grpc_reply_cut_short_anywhere_is_accepted_only_with_its_status),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
