#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "format/folded.h"
#include "format/format.h"
#include "format/pprof.h"
#include "profile/merge.h"

#include <cmocka.h>

static const char *const format_names[] = {
	"pprof", "folded", "html", "svg", "text", "csv", "json"
};

static const struct profile_mapping app = { "/bin/app", "ab12", 0x1000, 0x9000, 0x1000 };
static const struct profile_mapping library = { "/lib/libz.so.1", "cd34", 0, 0x9000, 0, true };
static const struct profile_mapping kernel = { "[ext4]" };
static const struct profile_mapping jit = { "[jit]" };
static const struct profile_line lines[] = {
	{ "in;lined\n", "_Z7inlined", "a.h", 3 },
	{ "main", NULL, "a.c", 9 },
	{ "ext4_read" },
	{ "JS:*tick" },
	{ "[incomplete: no table]" },
};
/* Leaf first. */
static const struct profile_location locations[] = {
	{ FRAME_KERNEL, &kernel, 0x40, &lines[2], 1 },
	{ FRAME_JIT, &jit, 0, &lines[3], 1 },
	{ FRAME_NATIVE, &library, 0x77 },
	{ FRAME_NATIVE, &app, 0x1234 },
	{ FRAME_NATIVE, &app, 0x2000, lines, 2 },
	{ FRAME_MARKER, NULL, 0, &lines[4], 1 },
};

#define STACK "app;[incomplete: no table];main;in:lined?;app+0x1234;libz.so.1+0x77;JS:*tick"

/* The whole stack twice on each of two CPUs, and once without its leaf. */
static struct profile *example(void)
{
	uint32_t stack[ARRAY_SIZE(locations)];
	struct profile *profile;

	assert_int_equal(profile_new_cpu(MILLISECOND, &profile), 0);
	profile_set_time(profile, 20000 * DAY, SECOND);
	for (size_t i = 0; i < ARRAY_SIZE(locations); i++)
		stack[i] = profile_add_location(profile, &locations[i]);
	for (int i = 0; i < 5; i++) {
		struct profile_label labels[] = { { LABEL_CPU, NULL, i % 2 },
						  { LABEL_PROCESS, "app" } };

		assert_int_equal(profile_add_sample(profile, stack + i / 4,
						    ARRAY_SIZE(stack) - i / 4, labels, 2,
						    (int64_t[]){ 1, MILLISECOND }),
				 0);
	}
	return profile;
}

static char *written(const char *format, const struct profile *profile)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(format_by_name(format)->write(profile, out), 0);
	fclose(out);
	return text;
}

static void folds_equal_stacks_into_sorted_lines(UNUSED void **state)
{
	CLEANUP(profile_freep) struct profile *profile = example();
	CLEANUP(freep) char *text = written("folded", profile);

	assert_int_equal(profile_sample_count(profile), 3);
	assert_string_equal(text, STACK " 1\n" STACK ";ext4_read_[k] 4\n");
}

static void pprof_keeps_kinds_names_and_a_label_of_zero(UNUSED void **state)
{
	CLEANUP(profile_freep) struct profile *profile = example(), *copy = NULL;
	CLEANUP(buffer_release) struct buffer message = { 0 };
	const char *cause;

	assert_int_equal(pprof_encode(profile, &message), 0);
	assert_int_equal(pprof_decode(message.data, message.size, &copy, &cause), 0);

	struct profile_sample sample = profile_sample(copy, 0);

	assert_non_null(profile_label(copy, &sample, LABEL_CPU));
	for (size_t i = 0; i < ARRAY_SIZE(locations); i++) {
		const struct stored_location *location =
			profile_location(copy, sample.locations[i]);

		assert_int_equal(location->kind, locations[i].kind);
		assert_int_equal(location->address, locations[i].address);
		assert_int_equal(location->nameless, !locations[i].line_count);
		assert_int_equal(profile_mapping(copy, location->mapping)->name_later,
				 locations[i].mapping == &library);
	}
	for (size_t i = 1; i < ARRAY_SIZE(format_names); i++) {
		CLEANUP(freep) char *expected = written(format_names[i], profile);
		CLEANUP(freep) char *got = written(format_names[i], copy);

		assert_string_equal(got, expected);
	}
}

static void refuses_a_total_that_would_overflow(UNUSED void **state)
{
	CLEANUP(profile_freep) struct profile *profile = example();

	assert_int_equal(profile_add_sample(profile, NULL, 0, NULL, 0, (int64_t[]){ 1, INT64_MAX }),
			 -ERANGE);
	assert_int_equal(profile->totals[0], 5);
}

/* Whatever a reader accepts must be fit to merge, and to write in every format. */
static int write_every_way(UNUSED struct input *input, const struct profile *profile)
{
	CLEANUP(profile_freep) struct profile *sum = NULL;

	assert_int_equal(profile_merge(&sum, profile, &(struct merge_options){ .sliced = true }),
			 0);
	assert_memory_equal(sum->totals, profile->totals, sizeof(sum->totals));
	for (size_t i = 0; i < ARRAY_SIZE(format_names); i++)
		free(written(format_names[i], sum));
	return 0;
}

static void damage_and_read(const void *data, size_t size, int (*read)(struct input *input))
{
	static const uint8_t bytes[] = { 0, 1, 2, 3, 0x7f, 0x80, 0xff, ';', ' ', '\n' };
	unsigned seed = 1;
	int accepted = 0;

	for (int round = 0; round < 2000; round++) {
		CLEANUP(input_close)
		struct input input = { "test", .fd = -1, .deliver = write_every_way };

		buffer_append(&input.bytes, data, round % 8 ? size : 1 + rand_r(&seed) % size);
		for (int i = 0; i <= round % 3; i++)
			input.bytes.data[rand_r(&seed) % input.bytes.size] =
				bytes[rand_r(&seed) % sizeof(bytes)];

		int error = read(&input);

		assert_true(error == 0 || error == -EBADMSG);
		accepted += !error;
	}
	assert_in_range(accepted, 100, 1900);
}

static void reads_or_refuses_damaged_input(UNUSED void **state)
{
	CLEANUP(profile_freep) struct profile *profile = example();
	CLEANUP(buffer_release) struct buffer message = { 0 };
	CLEANUP(freep) char *text = written("folded", profile);

	assert_int_equal(pprof_encode(profile, &message), 0);
	damage_and_read(message.data, message.size, pprof_read);
	damage_and_read(text, strlen(text), folded_read);
}

static void writes_an_empty_profile_and_reports_a_full_disk(UNUSED void **state)
{
	CLEANUP(profile_freep) struct profile *empty = NULL, *profile = example();

	assert_int_equal(profile_new_cpu(MILLISECOND, &empty), 0);
	write_every_way(NULL, empty);
	for (size_t i = 0; i < ARRAY_SIZE(format_names); i++) {
		CLEANUP(fclosep) FILE *full = fopen("/dev/full", "we");

		assert_non_null(full);
		setvbuf(full, NULL, _IONBF, 0);
		assert_int_equal(format_by_name(format_names[i])->write(profile, full), -ENOSPC);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folds_equal_stacks_into_sorted_lines),
		cmocka_unit_test(pprof_keeps_kinds_names_and_a_label_of_zero),
		cmocka_unit_test(refuses_a_total_that_would_overflow),
		cmocka_unit_test(reads_or_refuses_damaged_input),
		cmocka_unit_test(writes_an_empty_profile_and_reports_a_full_disk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
