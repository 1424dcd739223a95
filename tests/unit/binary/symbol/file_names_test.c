#include <seccomp.h>
#include <sys/wait.h>

#include "binary/symbol/debug_info.h"
#include "support.h"

static int supply(struct symbols *symbols, const char *path)
{
	CLEANUP(closep) int fd = open_file(path);

	return symbols_supply(symbols, fd);
}

static bool is_at(const struct symbol_line *line, const char *name, uint32_t number)
{
	return text_equal(line->name, name) && line->line == number && line->file &&
	       line->file[0] == '/' && text_ends_with(line->file, "/symbol/fixture.c");
}

static bool finds_the_inlined_chain(struct symbols *symbols)
{
	for (uint64_t place = 0; place < FIXTURE_CODE_END; place++) {
		struct symbol_answer answer;

		symbols_find(symbols, place, &answer);
		if (answer.count == 3)
			return is_at(&answer.lines[0], "inner", 7) &&
			       is_at(&answer.lines[1], "middle", 12) &&
			       is_at(&answer.lines[2], "private_function", 18);
	}
	return false;
}

static void a_file_with_its_own_dwarf_wants_nothing(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("full"));

	assert_null(symbols_wanted(symbols));
	assert_true(finds_the_inlined_chain(symbols));
	assert_int_equal(supply(symbols, FIXTURE("full.debug")), -ENODATA);
}

static void only_the_debug_file_of_the_same_build_is_taken(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("full.stripped"));
	const struct debug_link *wanted = symbols_wanted(symbols);

	assert_int_equal(wanted->kind, DEBUG_LINK_SEPARATE);
	assert_int_equal(strlen(wanted->build_id), 40);
	assert_string_equal(wanted->name, "full.debug");

	assert_int_equal(supply(symbols, FIXTURE("other.debug")), -ESTALE);
	assert_int_equal(supply(symbols, FIXTURE("anonymous.debug")), -ESTALE);
	assert_int_equal(supply(symbols, FIXTURE("full.stripped")), -ENODATA);
	assert_int_equal(supply(symbols, "tests/unit/binary/symbol/fixture.c"), -ENOEXEC);
	assert_false(place_of(symbols, "private_function"));

	assert_int_equal(supply(symbols, FIXTURE("full.debug")), 0);
	assert_true(finds_the_inlined_chain(symbols));
	assert_true(place_of(symbols, "imported@plt"));
	assert_true(place_of(symbols, "public_name"));
	assert_null(symbols_wanted(symbols));
}

static void without_a_build_id_the_checksum_decides(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("anonymous.stripped"));
	CLEANUP(buffer_release) struct buffer bytes = bytes_of(FIXTURE("anonymous.debug"));
	CLEANUP(closep) int longer = file_of(bytes.data, bytes.size);

	assert_string_equal(symbols_wanted(symbols)->build_id, "");
	append_text(longer, "x");
	assert_int_equal(symbols_supply(symbols, longer), -ESTALE);
	assert_int_equal(supply(symbols, FIXTURE("anonymous.debug")), 0);
	assert_true(finds_the_inlined_chain(symbols));
}

static void a_dwz_file_is_wanted_after_the_debug_file(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("dwz.stripped"));

	assert_int_equal(supply(symbols, FIXTURE("dwz.debug")), 0);
	assert_int_equal(symbols_wanted(symbols)->kind, DEBUG_LINK_SHARED);
	assert_true(text_ends_with(symbols_wanted(symbols)->name, "/dwz.shared"));
	/* The link's path is good, so this also shows that libdw has not followed it. */
	assert_false(finds_the_inlined_chain(symbols));
	assert_true(place_of(symbols, "private_function"));

	assert_int_equal(supply(symbols, FIXTURE("dwz.debug")), -ESTALE);
	assert_int_equal(supply(symbols, FIXTURE("dwz.shared")), 0);
	assert_true(finds_the_inlined_chain(symbols));
	assert_null(symbols_wanted(symbols));
}

static void names_outlive_the_files_bytes(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer bytes = bytes_of(FIXTURE("full"));
	CLEANUP(closep) int fd = file_of(bytes.data, bytes.size);
	CLEANUP(symbols_freep) struct symbols *symbols = NULL;

	assert_int_equal(symbols_from_elf(fd, &symbols), 0);
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_true(finds_the_inlined_chain(symbols));
}

static void dwarf_keeps_within_its_budget_and_still_answers(UNUSED void **state)
{
	CLEANUP(closep) int fd = open_file("/proc/self/exe");
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct debug_info *ample, *tight;

	assert_int_equal(binary_open(fd, &binary), 0);
	assert_int_equal(debug_info_read(fd, &binary->layout, KIB, &tight), -EFBIG);
	assert_int_equal(debug_info_read(fd, &binary->layout, GIB, &ample), 0);

	size_t budget = debug_info_footprint(ample);
	const struct code_segment *code = &binary->layout.segments[0];

	assert_int_equal(debug_info_read(fd, &binary->layout, budget, &tight), 0);
	for (uint64_t at = code->address; at < code->address + code->size; at += 61) {
		struct symbol_answer a = { .address = at }, b = { .address = at };

		debug_info_find(ample, &a);
		debug_info_find(tight, &b);
		assert_int_equal(a.count, b.count);
		for (size_t i = 0; i < a.count; i++)
			assert_int_equal(a.lines[i].line, b.lines[i].line);
	}
	assert_true(debug_info_footprint(tight) < debug_info_footprint(ample));
	debug_info_free(ample);
	debug_info_free(tight);
}

/* Ends the process if it opens or maps a file. */
static bool forbid_files(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	return !seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(open), 0) &&
	       !seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(openat), 0) &&
	       !seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(mmap), 1,
				 SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, 0)) &&
	       !seccomp_load(filter);
}

static void no_file_is_opened_or_mapped(UNUSED void **state)
{
	static const char *const files[] = { FIXTURE("dwz"), FIXTURE("skeleton"), FIXTURE("mini") };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		CLEANUP(closep) int fd = open_file(files[i]);
		pid_t child = fork();
		int status;

		if (child == 0) {
			struct symbols *symbols;

			_exit(!forbid_files() || symbols_from_elf(fd, &symbols) ||
			      place_of(symbols, "none such") || !place_of(symbols, "public_name"));
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
}

/* Reads every answer in full, and returns how many there were. */
static size_t count_answers(struct symbols *symbols)
{
	size_t count = 0;

	for (uint64_t place = 0x1000; place < 0x1400; place += 3) {
		struct symbol_answer answer;

		symbols_find(symbols, place, &answer);
		assert_in_range(answer.count, 0, SYMBOLS_MAX_INLINED);
		for (size_t i = 0; i < answer.count; i++) {
			assert_in_range(strlen(answer.lines[i].name), 1, 64 * KIB);
			if (answer.lines[i].file)
				assert_in_range(strlen(answer.lines[i].file), 0, 64 * KIB);
		}
		count += answer.count > 0;
	}
	return count;
}

/* Spoils a few bytes between two offsets, or cuts the file short there. */
static int damaged_copy(const struct buffer *bytes, size_t from, size_t to, unsigned *seed)
{
	int fd = file_of(bytes->data, bytes->size);

	if (rand_r(seed) % 16 == 0)
		assert_int_equal(ftruncate(fd, from + rand_r(seed) % (to - from)), 0);
	for (int left = 1 + rand_r(seed) % 12; left > 0; left--) {
		uint8_t byte = rand_r(seed) % 3 ? rand_r(seed) : 0xff;

		assert_int_equal(pwrite(fd, &byte, 1, from + rand_r(seed) % (to - from)), 1);
	}
	return fd;
}

#ifndef ROUNDS
#define ROUNDS 300
#endif

static void damage_anywhere_gives_an_error_or_sound_answers(UNUSED void **state)
{
	static const char *const files[] = { FIXTURE("full"), FIXTURE("mini"), FIXTURE("narrow"),
					     FIXTURE("sectionless") };
	size_t answers = 0;
	unsigned seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		CLEANUP(buffer_release) struct buffer bytes = bytes_of(files[i]);

		for (int round = 0; round < ROUNDS; round++) {
			/* Most of a small file is padding: its tables are at the two ends. */
			size_t from = round % 2 ? 0 : bytes.size - 5 * KIB;
			size_t to = round % 2 ? 2 * KIB : bytes.size;
			CLEANUP(closep) int fd = damaged_copy(&bytes, from, to, &seed);
			CLEANUP(symbols_freep) struct symbols *symbols = NULL;

			if (symbols_from_elf(fd, &symbols) == 0)
				answers += count_answers(symbols);
		}
	}
	assert_true(answers > 0);
}

static void damaged_dwarf_costs_no_function_its_name(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer bytes = bytes_of(FIXTURE("full"));
	CLEANUP(symbols_freep) struct symbols *whole = symbols_of(FIXTURE("full"));
	CLEANUP(closep) int original = open_file(FIXTURE("full"));
	CLEANUP(binary_freep) struct binary *binary = NULL;
	uint64_t place = place_of(whole, "private_function");
	GElf_Shdr first, after;
	unsigned seed = 2;

	assert_int_equal(binary_open(original, &binary), 0);
	assert_non_null(binary_section(binary, ".debug_info", &first));
	assert_non_null(binary_section(binary, ".symtab", &after));
	for (int round = 0; round < 2 * ROUNDS; round++) {
		CLEANUP(closep)
		int fd = damaged_copy(&bytes, first.sh_offset, after.sh_offset, &seed);
		CLEANUP(symbols_freep) struct symbols *symbols = NULL;

		assert_int_equal(symbols_from_elf(fd, &symbols), 0);
		assert_true(count_answers(symbols) > 0);
		if (lseek(fd, 0, SEEK_END) == (off_t)bytes.size)
			assert_string_equal(name_at(symbols, place), "private_function");
	}
}

static void a_damaged_debug_file_that_is_refused_changes_nothing(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer bytes = bytes_of(FIXTURE("full.debug"));
	unsigned seed = 3;

	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(symbols_freep)
		struct symbols *symbols = symbols_of(FIXTURE("full.stripped"));
		CLEANUP(closep) int fd = damaged_copy(&bytes, 0, bytes.size, &seed);
		size_t before = count_answers(symbols);

		if (symbols_supply(symbols, fd) == 0)
			assert_true(count_answers(symbols) > 0);
		else
			assert_int_equal(count_answers(symbols), before);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_with_its_own_dwarf_wants_nothing),
		cmocka_unit_test(only_the_debug_file_of_the_same_build_is_taken),
		cmocka_unit_test(without_a_build_id_the_checksum_decides),
		cmocka_unit_test(a_dwz_file_is_wanted_after_the_debug_file),
		cmocka_unit_test(names_outlive_the_files_bytes),
		cmocka_unit_test(dwarf_keeps_within_its_budget_and_still_answers),
		cmocka_unit_test(no_file_is_opened_or_mapped),
		cmocka_unit_test(damage_anywhere_gives_an_error_or_sound_answers),
		cmocka_unit_test(damaged_dwarf_costs_no_function_its_name),
		cmocka_unit_test(a_damaged_debug_file_that_is_refused_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
