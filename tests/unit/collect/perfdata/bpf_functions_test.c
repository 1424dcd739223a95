#include "collect/perfdata/bpf_functions.h"

#include "../../binary/symbol/support.h"
#include "runtime/kernel/kallsyms.h"

#define BASE UINT64_C(0xffffffffc0000000)
#define SPACE 256

static void change(struct bpf_functions *functions, uint64_t start, uint64_t end, const char *name)
{
	bpf_functions_apply(functions, &(struct event){ .mmap = { start, end, .path = name } });
}

static const char *name_of(const struct bpf_functions *functions, uint64_t address)
{
	struct event found;

	return bpf_functions_find(functions, address, address + 1, &found) ? found.mmap.path : "";
}

static void no_address_keeps_a_name_that_a_later_change_covered(UNUSED void **state)
{
	static const char *const names[] = { "bpf_prog_a", "bpf_prog_b", "bpf_prog_c" };
	CLEANUP(bpf_functions_release) struct bpf_functions functions = { 0 };
	unsigned short seed[3] = { 1 };
	const char *latest[SPACE] = { 0 };

	for (int i = 0; i < 2000; i++) {
		size_t start = nrand48(seed) % SPACE, length = 1 + nrand48(seed) % 24;
		size_t end = MIN(start + length, SPACE);
		const char *name = names[nrand48(seed) % ARRAY_SIZE(names)];

		change(&functions, BASE + start, BASE + end, name);
		for (size_t at = 0; at < SPACE; at++) {
			const char *found = name_of(&functions, BASE + at);
			bool is_covered = at >= start && at < end;

			latest[at] = is_covered ? name : latest[at];
			if (is_covered || *found)
				assert_string_equal(found, latest[at] ?: "");
		}
	}
}

static void neighbours_outlive_a_function(UNUSED void **state)
{
	CLEANUP(bpf_functions_release) struct bpf_functions functions = { 0 };

	change(&functions, BASE, BASE + 16, "");
	change(&functions, BASE + 32, BASE + 48, "third");
	change(&functions, BASE, BASE + 16, "first");
	change(&functions, BASE + 16, BASE + 32, "second");
	change(&functions, BASE + 16, BASE + 32, "");
	change(&functions, BASE + 40, BASE + 8, "inside out");
	assert_string_equal(name_of(&functions, BASE + 15), "first");
	assert_string_equal(name_of(&functions, BASE + 16), "");
	assert_string_equal(name_of(&functions, BASE + 47), "third");
	assert_string_equal(name_of(&functions, UINT64_MAX), "");
}

static void a_trampoline_leaves_the_rest_of_its_page_alone(UNUSED void **state)
{
	CLEANUP(bpf_functions_release) struct bpf_functions functions = { 0 };

	change(&functions, BASE + 512, BASE + 600, "bpf_prog_earlier");
	change(&functions, BASE, BASE + 4096, "bpf_trampoline_1");
	change(&functions, BASE + 256, BASE + 300, "bpf_prog_later");
	assert_string_equal(name_of(&functions, BASE + 8), "bpf_trampoline_1");
	assert_string_equal(name_of(&functions, BASE + 512), "bpf_prog_earlier");
	change(&functions, BASE, BASE + 4096, "");
	assert_string_equal(name_of(&functions, BASE + 8), "");
	assert_string_equal(name_of(&functions, BASE + 256), "bpf_prog_later");
	assert_string_equal(name_of(&functions, BASE + 512), "bpf_prog_earlier");
}

static void kallsyms_gives_bpf_functions_alone_in_any_order(UNUSED void **state)
{
	CLEANUP(bpf_functions_release) struct bpf_functions functions = { 0 };
	CLEANUP(closep)
	int fd = file_of_text("ffffffffc0000200 t bpf_prog_2_late\t[bpf]\n"
			      "ffffffffc0000100 t bpf_prog_1_early\t[bpf]\n"
			      "ffffffffc0000300 t bpf_trampoline_3\t[bpf]\n"
			      "0000000000000000 t bpf_prog_4_hidden\t[bpf]\n"
			      "ffffffffc0001000 t send\t[wifi]\n"
			      "ffffffff81000000 T _stext\nffffffff81000100 T bpf_prog_load\n"
			      "ffffffff81000200 T _etext\n");
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	bpf_functions_read(&functions, path);
	assert_int_equal(functions.list.count, 3);
	assert_string_equal(name_of(&functions, BASE + 0x1ff), "bpf_prog_1_early");
	assert_string_equal(name_of(&functions, BASE + 0x2ff), "bpf_prog_2_late");
	assert_string_equal(name_of(&functions, BASE + 0x300), "bpf_trampoline_3");
	assert_string_equal(name_of(&functions, BASE + 0x1000), "");
}

static void a_stand_in_outlives_its_function(UNUSED void **state)
{
	CLEANUP(bpf_functions_release) struct bpf_functions functions = { 0 };
	struct symbol_answer answer;

	change(&functions, BASE, BASE + 64, "first");

	uint64_t stand_in = bpf_functions_stand_in(&functions, BASE + 5);

	change(&functions, BASE, BASE + 64, "second");
	assert_true(bpf_functions_answer(&functions, stand_in, &answer));
	assert_string_equal(answer.lines[0].name, "first");
	assert_int_equal(answer.address, kallsyms_disguise_offset("first", 5));
	assert_int_equal(bpf_functions_stand_in(&functions, BASE + 64), 0);
	assert_false(bpf_functions_answer(&functions, BASE, &answer));
	assert_false(bpf_functions_answer(&functions, 1, &answer));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_address_keeps_a_name_that_a_later_change_covered),
		cmocka_unit_test(neighbours_outlive_a_function),
		cmocka_unit_test(a_trampoline_leaves_the_rest_of_its_page_alone),
		cmocka_unit_test(kallsyms_gives_bpf_functions_alone_in_any_order),
		cmocka_unit_test(a_stand_in_outlives_its_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
