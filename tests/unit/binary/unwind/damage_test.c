/* Seeded damage to real files. Whatever it hits, the outcome is a valid table or a refusal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "binary/unwind/gopclntab.h"
#include "subject.h"

static void read_go_lines(const struct binary *binary, unsigned *seed)
{
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;
	struct go_function function;
	struct go_line lines[8];

	if (gopclntab_open_with_inlines(binary, &table) < 0 || gopclntab_count(table) == 0)
		return;
	for (int i = 0; i < 100; i++)
		if (gopclntab_function(table, rand_r(seed) % gopclntab_count(table), &function))
			assert_in_range(gopclntab_lines(table, function.start + i, lines, 8), 0, 8);
}

static bool compiles(int fd, unsigned *seed)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	int r = binary_open(fd, &binary);
	if (r == 0) {
		read_go_lines(binary, seed);
		r = unwind_compile(binary, &bytes, NULL);
	}
	if (r == 0)
		assert_true(table_valid((struct table){ (const void *)bytes.data, bytes.size }));
	else
		assert_true(r == -ENOEXEC || r == -EBADMSG || r == -EOPNOTSUPP);
	return r == 0;
}

/* Returns in how many rounds the file still compiled. */
static int damage(const struct subject *subject, uint64_t offset, uint64_t size, int rounds)
{
	static const uint8_t telling[] = { 0, 1, 0x7f, 0x80, 0xff };
	CLEANUP(buffer_release) struct buffer intact = { 0 };
	CLEANUP(closep) int fd = subject_copy(subject);
	unsigned seed = 1;
	int compiled = 0;

	assert_int_equal(binary_read(subject->binary, offset, size, &intact), 0);
	for (int round = 0; round < rounds; round++) {
		for (uint64_t hits = 1 + rand_r(&seed) % (4 + size / 256); hits > 0; hits--) {
			unsigned choice = rand_r(&seed);
			uint8_t byte =
				choice % 2 ? telling[choice / 2 % sizeof(telling)] : choice >> 8;

			assert_int_equal(pwrite(fd, &byte, 1, offset + rand_r(&seed) % size), 1);
		}
		compiled += compiles(fd, &seed);
		assert_int_equal(pwrite(fd, intact.data, size, offset), size);
	}
	return compiled;
}

static void damage_section(const char *path, const char *name, uint64_t at_most, int rounds)
{
	SUBJECT subject = subject_open(path);
	GElf_Shdr section = { 0 };
	CLEANUP(closep) int fd = open(path, O_RDONLY);
	CLEANUP(binary_freep) struct binary *fresh = NULL; /* with nothing decompressed */

	assert_int_equal(binary_open(fd, &fresh), 0);
	assert_non_null(binary_section(fresh, name, &section));
	assert_int_equal(damage(&subject, section.sh_offset, MIN(section.sh_size, at_most), rounds),
			 rounds);
}

static void damaged_cfi_never_costs_the_table(UNUSED void **state)
{
	damage_section(FIXTURE("rules.bfd"), ".eh_frame", MIB, 1500);
	damage_section(FIXTURE("rules.bfd"), ".eh_frame_hdr", MIB, 300);
	damage_section(FIXTURE("rules.no_header"), ".eh_frame", MIB, 500);
	damage_section(FIXTURE("rules.debug_frame"), ".debug_frame", MIB, 500);
	damage_section(FIXTURE("rules.compressed"), ".debug_frame", MIB, 100);
	damage_section("/usr/bin/true", ".eh_frame", MIB, 300);
}

static void damaged_stubs_never_cost_the_table(UNUSED void **state)
{
	damage_section("/usr/bin/true", ".text", 2 * KIB, 300);
	damage_section("/usr/bin/true", ".dynamic", MIB, 300);
	damage_section(FIXTURE("gopher.cgo"), ".plt", MIB, 20);
}

static void damaged_go_tables_never_cost_the_table(UNUSED void **state)
{
	damage_section(FIXTURE("gopher.plain"), ".gopclntab", 72, 60);
	damage_section(FIXTURE("gopher.plain"), ".gopclntab", GIB, 30);
}

static void damaged_section_headers_never_cost_the_table(UNUSED void **state)
{
	SUBJECT subject = subject_open("/usr/bin/true");
	const GElf_Ehdr *header = &subject.binary->header;

	assert_int_equal(
		damage(&subject, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), 500), 500);
}

static void damaged_program_headers_are_survived(UNUSED void **state)
{
	SUBJECT subject = subject_open("/usr/bin/true");
	size_t size = sizeof(Elf64_Ehdr) + subject.binary->segment_count * sizeof(Elf64_Phdr);

	assert_in_range(damage(&subject, 0, size, 1500), 750, 1499);
}

static void a_file_cut_short_is_survived(UNUSED void **state)
{
	SUBJECT subject = subject_open("/usr/bin/true");
	CLEANUP(closep) int fd = subject_copy(&subject);
	unsigned seed = 1;

	for (off_t size = subject.binary->size; size > 0; size -= 61) {
		assert_int_equal(ftruncate(fd, size), 0);
		assert_true(compiles(fd, &seed) || size < 4096);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_cfi_never_costs_the_table),
		cmocka_unit_test(damaged_stubs_never_cost_the_table),
		cmocka_unit_test(damaged_go_tables_never_cost_the_table),
		cmocka_unit_test(damaged_section_headers_never_cost_the_table),
		cmocka_unit_test(damaged_program_headers_are_survived),
		cmocka_unit_test(a_file_cut_short_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
