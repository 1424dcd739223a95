#include <dlfcn.h>
#include <sys/auxv.h>

#include "support.h"

static void the_most_public_alias_wins_without_its_version(UNUSED void **state)
{
	static const char *const files[] = { FIXTURE("plain"),	     FIXTURE("full.stripped"),
					     FIXTURE("sectionless"), FIXTURE("sysv"),
					     FIXTURE("narrow"),	     FIXTURE("full") };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(files[i]);

		assert_true(place_of(symbols, "public_name"));
		assert_true(place_of(symbols, "versioned"));
		assert_false(place_of(symbols, "__internal_name"));
		assert_false(place_of(symbols, "old"));
	}
}

static void a_stripped_function_does_not_take_its_neighbours_name(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *full = symbols_of(FIXTURE("full"));
	CLEANUP(symbols_freep) struct symbols *stripped = symbols_of(FIXTURE("full.stripped"));

	assert_true(place_of(full, "private_function"));
	assert_string_equal(name_at(stripped, place_of(full, "private_function")), "");
	assert_string_equal(name_at(stripped, place_of(full, "local_unsized")), "");
	assert_int_equal(symbols_sources(stripped), SYMBOLS_DYNSYM);

	for (uint64_t place = 0; place < FIXTURE_CODE_END; place++)
		if (*name_at(stripped, place))
			assert_string_equal(name_at(stripped, place), name_at(full, place));
}

static void assembly_without_a_size_runs_to_the_next_symbol(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *symbols = symbols_of(FIXTURE("plain"));
	uint64_t start = place_of(symbols, "sized");

	assert_string_equal(name_at(symbols, start + 7), "sized");
	assert_string_equal(name_at(symbols, start + 8), "");
	assert_string_equal(name_at(symbols, start + 64), "unsized");
	assert_string_equal(name_at(symbols, start + 127), "unsized");
	assert_string_equal(name_at(symbols, start + 128), "local_unsized");
	assert_string_equal(name_at(symbols, start + 191), "__restore_rt");
	assert_false(place_of(symbols, "label"));
}

static void minidebuginfo_names_private_functions(UNUSED void **state)
{
	CLEANUP(symbols_freep) struct symbols *mini = symbols_of(FIXTURE("mini"));
	CLEANUP(symbols_freep) struct symbols *plain = symbols_of(FIXTURE("plain"));

	assert_int_equal(symbols_sources(mini), SYMBOLS_DYNSYM | SYMBOLS_MINI_DEBUG);
	assert_true(place_of(mini, "private_function"));
	for (uint64_t place = 0; place < FIXTURE_CODE_END; place++)
		assert_string_equal(name_at(mini, place), name_at(plain, place));
}

static void the_vdso_is_named_as_the_loader_names_it(UNUSED void **state)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOLOAD | RTLD_LAZY);
	const char *function = dlsym(vdso, "__vdso_clock_gettime");
	CLEANUP(closep)
	int fd = file_of(image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr));
	CLEANUP(symbols_freep) struct symbols *symbols = NULL;

	if (!function)
		function = dlsym(vdso, "__kernel_clock_gettime");
	assert_non_null(function);
	assert_int_equal(symbols_from_elf(fd, &symbols), 0);
	assert_true(
		text_ends_with(name_at(symbols, function - (const char *)image), "clock_gettime"));
}

static void other_files_are_refused(UNUSED void **state)
{
	CLEANUP(closep) int fd = file_of_text("#!/bin/sh\n");
	struct symbols *symbols = NULL;

	assert_int_equal(symbols_from_elf(fd, &symbols), -ENOEXEC);
	assert_null(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_most_public_alias_wins_without_its_version),
		cmocka_unit_test(a_stripped_function_does_not_take_its_neighbours_name),
		cmocka_unit_test(assembly_without_a_size_runs_to_the_next_symbol),
		cmocka_unit_test(minidebuginfo_names_private_functions),
		cmocka_unit_test(the_vdso_is_named_as_the_loader_names_it),
		cmocka_unit_test(other_files_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
