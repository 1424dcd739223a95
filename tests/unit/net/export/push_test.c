#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "net/export/push_series.h"
#include "profile/stored.h"

#include <cmocka.h>

#define ROUNDS 40
#define SERVICES 3

static struct series_format tight = { .bytes = 3000, .samples = 20, .depth = 12 };
static int64_t expected[SERVICES], received[SERVICES];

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

static int add(const struct series_piece *piece, const struct buffer *pprof,
	       struct export_request *request)
{
	return push_add(piece, pprof, request, receive);
}

static void add_random_sample(struct profile *window)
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

static int open_random_window(UNUSED uint32_t place)
{
	CLEANUP(profile_freep) struct profile *window = NULL;
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	CLEANUP(buffer_release) struct buffer file = { 0 };
	int fd = memfd_create("window", MFD_CLOEXEC);

	assert_int_equal(profile_new_cpu(1, &window), 0);
	for (long samples = random() % 100; samples > 0; samples--)
		add_random_sample(window);
	assert_int_equal(pprof_encode(window, &plain), 0);
	assert_int_equal(gzip_append(plain.data, plain.size, &file), 0);
	assert_int_equal(file_write_all(fd, file.data, file.size), 0);
	return fd;
}

static void cutting_keeps_every_sample_in_its_series_and_within_the_limits(UNUSED void **state)
{
	srandom(1);
	tight.identify = push_identify;
	tight.encode = push_encode;
	tight.add = add;
	for (int round = 0; round < ROUNDS; round++) {
		struct export_batch batch = {
			.target = &(struct upload_target){ .labels = { LABEL_SERVICE } },
			.count = random() % 4,
			.open = open_random_window
		};
		CLEANUP(export_requests_release) export_requests requests = { 0 };

		tight.one_a_request = round % 2;
		assert_int_equal(series_export(&tight, &batch, &requests), 0);
		assert_memory_equal(received, expected, sizeof(expected));
	}
}

static void only_a_reply_about_the_window_settles_it(UNUSED void **state)
{
	/* A letter for each of pyroscope, parca and http: Accepted, Refused, Later or Unclear. */
	static const struct {
		const char *verdicts;
		long status;
		const char *type;
		const char *body;
	} cases[] = {
		{ "ALA", 200, "application/proto", "" },
		{ "LLA", 200, "text/html", "<html>Sign in" },
		{ "LLA", 200, "", "" },
		{ "LLA", 204, "", "" },
		{ "LLL", 0, "", "Connection refused" },
		{ "LLL", 302, "", "" },
		{ "LLL", 401, "application/json", "{}" },
		{ "LLL", 403, "", "" },
		{ "LLL", 404, "text/plain", "" },
		{ "LLL", 405, "", "" },
		{ "LLL", 415, "", "" },
		{ "LLL", 501, "", "" },
		{ "LLL", 400, "", "Client sent an HTTP request to an HTTPS server." },
		{ "RLR", 400, "application/json", "profile is too old" },
		{ "RRR", 413, "text/html", "<html>" },
		{ "ULU", 500, "application/json", "{}" },
		{ "LLU", 500, "text/html", "<html>" },
		{ "LLL", 429, "application/json", "push rate limit (4.0 MiB) exceeded" },
		{ "LLL", 429, "application/json", "limit of 1 GiB/day reached, next reset at" },
		{ "RLL", 429, "application/json", "limit of 1 GiB/day reached for usage group a," },
		{ "RLL", 429, "application/json", "Maximum active series limit exceeded (9/9)" },
	};
	static const char *const protocols[] = { "pyroscope", "parca", "http" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct http_reply reply = { .status = cases[i].status,
					    .size = strlen(cases[i].body) };
		struct upload_attempt attempt;
		char verdicts[ARRAY_SIZE(protocols) + 1] = "";

		snprintf(reply.content_type, sizeof(reply.content_type), "%s", cases[i].type);
		memcpy(reply.body, cases[i].body, reply.size);
		for (size_t j = 0; j < ARRAY_SIZE(protocols); j++) {
			exporter_judge(exporter_find(protocols[j]), &reply, &attempt);
			verdicts[j] = "ARLU"[attempt.verdict];
		}
		assert_string_equal(verdicts, cases[i].verdicts);
	}
}

/* The statuses from `first` to `last` that are tried again. Any other must be refused. */
static void assert_retried(const char *protocol, long first, long last, const char *wanted)
{
	char retried[128] = "";

	for (long status = first; status <= last; status++) {
		struct http_reply reply = { .status = first < 100 ? 200 : status };
		struct upload_attempt attempt;

		snprintf(reply.grpc_status, sizeof(reply.grpc_status), "%d", (int)status);
		exporter_judge(exporter_find(protocol), &reply, &attempt);
		if (attempt.verdict == VERDICT_LATER)
			snprintf(retried + strlen(retried), 8, "%d ", (uint16_t)status);
		else
			assert_int_equal(attempt.verdict, VERDICT_REFUSED);
	}
	assert_string_equal(retried, wanted);
}

static void otlp_retries_what_its_rules_say_and_faults_of_access(UNUSED void **state)
{
	assert_retried("otlp", 400, 599, "401 403 404 407 429 502 503 504 ");
	assert_retried("otlp-grpc", 1, 20, "1 4 5 7 10 11 12 14 15 16 ");
}

static void otlp_success_of_any_bytes_is_never_sent_again(UNUSED void **state)
{
	srandom(1);
	for (int i = 0; i < 20000; i++) {
		struct http_reply reply = { .status = 200,
					    .content_type = "application/x-protobuf",
					    .grpc_status = "0",
					    .size = random() % 24 };
		struct upload_attempt attempt;

		for (size_t j = 0; j < reply.size; j++)
			reply.body[j] = "\0\1\2\x08\x0a\x12\x80\xff"[random() % 8];
		exporter_judge(exporter_find(i % 2 ? "otlp" : "otlp-grpc"), &reply, &attempt);
		assert_true(verdict_is_final(attempt.verdict));
	}
}

static void grpc_reply_cut_short_anywhere_is_accepted_only_with_its_status(UNUSED void **state)
{
	static const char body[] = "\0\0\0\0\2hi\x80\0\0\0\x10"
				   "Grpc-Status: 0\r\n";

	for (size_t size = 0; size < sizeof(body); size++) {
		struct http_reply reply = { .status = 200, .size = size };
		struct upload_attempt attempt;

		memcpy(reply.body, body, size);
		exporter_judge(exporter_find("parca"), &reply, &attempt);
		assert_int_equal(attempt.verdict,
				 size >= sizeof(body) - 3 ? VERDICT_ACCEPTED : VERDICT_LATER);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cutting_keeps_every_sample_in_its_series_and_within_the_limits),
		cmocka_unit_test(only_a_reply_about_the_window_settles_it),
		cmocka_unit_test(otlp_retries_what_its_rules_say_and_faults_of_access),
		cmocka_unit_test(otlp_success_of_any_bytes_is_never_sent_again),
		cmocka_unit_test(grpc_reply_cut_short_anywhere_is_accepted_only_with_its_status),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
