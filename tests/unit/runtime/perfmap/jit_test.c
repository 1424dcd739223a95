#include "../reading.h"
#include "runtime/perfmap/jit.h"

static struct reading follow(int fd)
{
	return reading_of(RUNTIME_PERF_MAP, fd);
}

static void every_runtimes_lines_are_read_and_odd_ones_skipped(UNUSED void **state)
{
	CLEANUP(closep)
	int fd = file_of_text("\xef\xbb\xbf"
			      "1000 10 JS:*hot /app/a b.js:1:13\n"
			      "0x0000000000002000 0x0000000000000010 long A.hot(int)\n"
			      "\n# a remark\n6000 10\n6000 0 empty\nffffffffffffffff 9 wraps\n"
			      "  0X3A00\t1F \t void [App] P::Main()[OptimizedTier1] \r\n"
			      "5000 8 return\r4000 b py::<module>:/app/é.py");
	CLEANUP(reading_release) struct reading symbols = follow(fd);

	assert_string_equal(name_in(symbols, 0x100f), "JS:hot /app/a b.js:1:13");
	assert_string_equal(name_in(symbols, 0x1010), "");
	assert_string_equal(name_in(symbols, 0x2000), "long A.hot(int)");
	assert_string_equal(name_in(symbols, 0x3a1e), "void [App] P::Main()[OptimizedTier1]");
	assert_string_equal(name_in(symbols, 0x4000), "py::<module>:/app/é.py");
	assert_string_equal(name_in(symbols, 0x6000), "");
	assert_string_equal(name_in(symbols, 1), "");
}

static void a_function_of_v8_has_one_name_in_every_tier(UNUSED void **state)
{
	static const char *const tiers[] = { "JS:~",	      "JS:^",	   "JS:+",  "JS:*",
					     "JS:+'",	      "JS:*'",	   "JS:o+", "JS:o*",
					     "LazyCompile:*", "Function:^" };
	CLEANUP(closep) int fd = file_of_text("100 1 JS:other\n101 1 RegExp:^a*\n102 1 JS:o\n");

	for (size_t i = 0; i < ARRAY_SIZE(tiers); i++) {
		char line[64];

		snprintf(line, sizeof(line), "%zx 1 %son /a.js:1:2\n", i, tiers[i]);
		append_text(fd, line);
	}

	CLEANUP(reading_release) struct reading symbols = follow(fd);

	for (size_t i = 0; i < ARRAY_SIZE(tiers); i++)
		assert_string_equal(name_in(symbols, i), "JS:on /a.js:1:2");
	assert_string_equal(name_in(symbols, 0x100), "JS:other");
	assert_string_equal(name_in(symbols, 0x101), "RegExp:^a*");
	assert_string_equal(name_in(symbols, 0x102), "JS:o");
}

static void the_newest_entry_wins_however_the_file_grows(UNUSED void **state)
{
	CLEANUP(closep) int fd = file_of_text("");
	CLEANUP(reading_release) struct reading symbols = follow(fd);
	static char expected[1100][16];
	unsigned seed = 1;

	for (int i = 0; i < 2000; i++) {
		unsigned start = rand_r(&seed) % 1000, size = 1 + rand_r(&seed) % 40;
		char line[64];
		int cut =
			rand_r(&seed) % snprintf(line, sizeof(line), "%x %x f%d\n", start, size, i);

		append_bytes(fd, line, cut);
		if (rand_r(&seed) % 20 == 0)
			reading_update(&symbols, fd);
		append_text(fd, line + cut);
		for (unsigned at = start; at < start + size; at++)
			snprintf(expected[at], sizeof(expected[at]), "f%d", i);
		if (i % 100 != 99)
			continue;
		reading_update(&symbols, fd);
		for (size_t at = 0; at < ARRAY_SIZE(expected); at++)
			assert_string_equal(name_in(symbols, at), expected[at]);
	}
}

static void a_rewritten_map_replaces_the_old_names(UNUSED void **state)
{
	static const char *const versions[] = { "100 8 stub\n200 8 same\n", "100 8 stub\n",
						"100 8 stub\n300 8 long\n400 8 longer\n" };

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		CLEANUP(closep) int fd = file_of_text("100 8 stub\n500 8 gone\n");
		CLEANUP(reading_release) struct reading symbols = follow(fd);

		assert_int_equal(ftruncate(fd, 0), 0);
		append_text(fd, versions[i]);
		reading_update(&symbols, fd);
		assert_string_equal(name_in(symbols, 0x100), "stub");
		assert_string_equal(name_in(symbols, 0x200), i == 0 ? "same" : "");
		assert_string_equal(name_in(symbols, 0x300), i == 2 ? "long" : "");
		assert_string_equal(name_in(symbols, 0x500), "");
	}
}

static void an_endless_line_costs_only_itself(UNUSED void **state)
{
	CLEANUP(closep) int fd = file_of_text("");

	dprintf(fd, "100 8 %*s 200 8 inside\n300 8 after\n", 3 * (int)LINES_MAX_LENGTH, "long");

	CLEANUP(reading_release) struct reading symbols = follow(fd);

	assert_string_equal(name_in(symbols, 0x200), "");
	assert_string_equal(name_in(symbols, 0x300), "after");
}

static void a_huge_map_is_read_in_steps_and_loses_its_oldest_names(UNUSED void **state)
{
	CLEANUP(closep) int fd = file_of_text("");
	CLEANUP(reading_release) struct reading symbols = follow(fd);
	unsigned count = JIT_MAX_TEXT / 2000 * 2, steps = 1;
	struct jit stepped = { 0 };

	for (unsigned i = 0; i < count; i++)
		dprintf(fd, "%x 1 %02000u\n", count - i, i);
	while (jit_update(&stepped, fd) == 1)
		steps++;
	jit_names_release(&stepped.names);
	reading_update(&symbols, fd);
	assert_true(steps > 1);
	assert_true(symbols.runtime->footprint(symbols.state) < 2 * JIT_MAX_TEXT);
	assert_string_equal(name_in(symbols, count), "");
	for (unsigned i = count - count / 4; i < count; i++)
		assert_int_equal(strtoul(name_in(symbols, count - i), NULL, 10), i);
}

static void append_record(struct buffer *dump, uint32_t type, const uint64_t *words, size_t count,
			  const char *name, size_t code_size)
{
	uint32_t head[4] = { type, 16 + 8 * count + strlen(name) + 1 + code_size };

	buffer_append(dump, head, sizeof(head));
	buffer_append(dump, words, 8 * count);
	buffer_append_string(dump, name);
	memset(buffer_extend(dump, code_size), 0x90, code_size);
}

static struct buffer sample_jitdump(void)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	struct buffer dump = { 0 };

	buffer_append(&dump, header, sizeof(header));
	append_record(&dump, 0, (uint64_t[]){ 0, 0x1000, 0x1000, 5001, 1 }, 5, "first", 5001);
	append_record(&dump, 4, (uint64_t[]){ 0, 0, 0 }, 3, "", 1);
	append_record(&dump, 0, (uint64_t[]){ 0, 0x8000, 0x8000, 3, 2 }, 5, "second", 3);
	append_record(&dump, 1, (uint64_t[]){ 0, 0x9000, 0x8000, 0x9000, 3, 2 }, 6, "", 1);
	return dump;
}

static void a_jitdump_is_followed_byte_by_byte(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer dump = sample_jitdump();
	CLEANUP(closep) int fd = file_of_text("");
	CLEANUP(reading_release) struct reading symbols = follow(fd);

	for (size_t i = 0; i < dump.size; i++) {
		append_bytes(fd, dump.data + i, 1);
		reading_update(&symbols, fd);
	}
	assert_string_equal(name_in(symbols, 0x1000 + 5000), "first");
	assert_string_equal(name_in(symbols, 0x1000 + 5001), "");
	assert_string_equal(name_in(symbols, 0x9002), "second");
}

static void damage_in_a_jitdump_spares_the_records_before_it(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer dump = sample_jitdump();
	unsigned seed = 1;

	for (int round = 0; round < 1000; round++) {
		CLEANUP(closep) int fd = file_of(dump.data, dump.size);
		struct jit jit = { 0 };
		uint8_t byte = rand_r(&seed) % 2 ? rand_r(&seed) : rand_r(&seed) % 20;
		int result;

		assert_int_equal(pwrite(fd, &byte, 1, dump.size - 1 - rand_r(&seed) % 170), 1);
		result = jit_update(&jit, fd);
		assert_true(result == 0 || result == -EBADMSG);
		assert_string_equal(jit_names_find(&jit.names, 0x1000), "first");
		jit_names_release(&jit.names);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_runtimes_lines_are_read_and_odd_ones_skipped),
		cmocka_unit_test(a_function_of_v8_has_one_name_in_every_tier),
		cmocka_unit_test(the_newest_entry_wins_however_the_file_grows),
		cmocka_unit_test(a_rewritten_map_replaces_the_old_names),
		cmocka_unit_test(an_endless_line_costs_only_itself),
		cmocka_unit_test(a_huge_map_is_read_in_steps_and_loses_its_oldest_names),
		cmocka_unit_test(a_jitdump_is_followed_byte_by_byte),
		cmocka_unit_test(damage_in_a_jitdump_spares_the_records_before_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
