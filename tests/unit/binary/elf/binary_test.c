#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/mman.h>

#include "binary/elf/dynamic.h"

#define LIBC "/usr/lib/x86_64-linux-gnu/libc.so.6"
#define BINARY CLEANUP(binary_freep) struct binary *
#define FD CLEANUP(closep) int

static int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("elf", 0);

	assert_int_equal(write(fd, bytes, size), size);
	return fd;
}

static int open_bytes(const void *bytes, size_t size)
{
	FD fd = file_of(bytes, size);
	BINARY binary = NULL;

	return binary_open(fd, &binary);
}

/* A 32-bit file without sections: two code segments out of order, one of them past its end. */
struct small {
	Elf32_Ehdr header;
	Elf32_Phdr segments[3];
	Elf32_Nhdr other_note;
	char other[8];
	Elf32_Nhdr note;
	char name[4];
	uint8_t id[4];
};

static const struct small small = {
	.header = { .e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
		    .e_machine = EM_386,
		    .e_phoff = offsetof(struct small, segments),
		    .e_phentsize = sizeof(Elf32_Phdr),
		    .e_phnum = 3 },
	.segments = { { PT_LOAD, .p_offset = 100, .p_vaddr = 0x1000, .p_filesz = 9999,
			.p_flags = PF_X },
		      { PT_LOAD, .p_offset = 10, .p_vaddr = 0x9000, .p_filesz = 20,
			.p_flags = PF_X },
		      { PT_NOTE, .p_offset = offsetof(struct small, other_note), .p_filesz = 40 } },
	.other_note = { 3, 1, NT_GNU_BUILD_ID },
	.other = "Go\0\0x",
	.note = { 4, 4, NT_GNU_BUILD_ID },
	.name = "GNU",
	.id = { 0xde, 0xad, 0x0b, 0xef },
};

static void what_is_not_elf_is_told_from_what_is_broken(UNUSED void **state)
{
	FD folder = open("/", O_RDONLY);
	struct binary *binary;

	assert_int_equal(binary_open(folder, &binary), -ENOEXEC);
	assert_int_equal(open_bytes("", 0), -ENOEXEC);
	assert_int_equal(open_bytes("#!/bin/sh\nexit 0 # long enough\n", 31), -ENOEXEC);
	assert_int_equal(open_bytes(&small, 30), -EBADMSG);
	assert_int_equal(open_bytes(&small, sizeof(Elf32_Ehdr) + 40), -EBADMSG);
}

static void code_segments_are_ordered_and_cut_to_the_file(UNUSED void **state)
{
	FD fd = file_of(&small, sizeof(small));
	BINARY binary = NULL;

	assert_int_equal(binary_open(fd, &binary), 0);
	const struct layout *layout = &binary->layout;
	assert_int_equal(layout->segment_count, 2);
	assert_int_equal(layout->segments[1].size, sizeof(small) - 100);
	assert_ptr_equal(layout_at_offset(layout, 29), &layout->segments[0]);
	assert_null(layout_at_offset(layout, 30));
	assert_ptr_equal(layout_at_address(layout, 0x1000), &layout->segments[1]);
	assert_null(layout_at_address(layout, 0xfff));
}

static void the_build_id_is_found_among_other_notes(UNUSED void **state)
{
	FD fd = file_of(&small, sizeof(small));
	BINARY binary = NULL;
	char id[BUILD_ID_TEXT_SIZE];

	assert_int_equal(binary_open(fd, &binary), 0);
	layout_build_id(&binary->layout, id);
	assert_string_equal(id, "dead0bef");
}

static void the_build_id_is_what_readelf_says(UNUSED void **state)
{
	FD fd = open(LIBC, O_RDONLY);
	BINARY binary = NULL;
	char ours[BUILD_ID_TEXT_SIZE];
	char theirs[BUILD_ID_TEXT_SIZE] = "";
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command */
	FILE *notes = popen("readelf -n " LIBC " | grep 'Build ID'", "r");

	assert_int_equal(fscanf(notes, " Build ID: %128s", theirs), 1);
	assert_int_equal(pclose(notes), 0);
	assert_int_equal(binary_open(fd, &binary), 0);
	layout_build_id(&binary->layout, ours);
	assert_string_equal(ours, theirs);
}

static void a_read_stays_inside_the_file_and_the_segment(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	FD fd = file_of(&small, sizeof(small));
	BINARY binary = NULL;

	assert_int_equal(binary_open(fd, &binary), 0);
	assert_int_equal(binary_read_at(binary, 0x9000, 20, &bytes), 0);
	assert_memory_equal(bytes.data, (const char *)&small + 10, 20);
	assert_int_equal(binary_read_at(binary, 0x9001, 20, &bytes), -ERANGE);
	assert_int_equal(binary_read(binary, 8, UINT64_MAX - 4, &bytes), -ERANGE);
	assert_int_equal(binary_read_section(binary, ".text", &bytes), -ENOENT);
	assert_int_equal(bytes.size, 20);
}

static void a_file_truncated_while_open_gives_an_error(UNUSED void **state)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	FD fd = file_of(&small, sizeof(small));
	BINARY binary = NULL;

	assert_int_equal(binary_open(fd, &binary), 0);
	assert_int_equal(ftruncate(fd, 50), 0);
	assert_int_equal(binary_read(binary, 0, 100, &bytes), -ERANGE);
	assert_int_equal(bytes.size, 0);
}

static void sections_and_the_dynamic_segment_tell_the_same(UNUSED void **state)
{
	FD fd = open(LIBC, O_RDONLY);
	BINARY binary = NULL;
	GElf_Shdr strings = { 0 };

	assert_int_equal(binary_open(fd, &binary), 0);
	assert_non_null(binary_section(binary, ".dynstr", &strings));
	assert_null(binary_section(binary, ".bss", NULL));
	assert_int_equal(dynamic_value(binary, DT_STRTAB), strings.sh_addr);
	assert_true(dynamic_name_starts_with(binary, "libc.so"));
	assert_false(dynamic_name_starts_with(binary, "libm.so"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_not_elf_is_told_from_what_is_broken),
		cmocka_unit_test(code_segments_are_ordered_and_cut_to_the_file),
		cmocka_unit_test(the_build_id_is_found_among_other_notes),
		cmocka_unit_test(the_build_id_is_what_readelf_says),
		cmocka_unit_test(a_read_stays_inside_the_file_and_the_segment),
		cmocka_unit_test(a_file_truncated_while_open_gives_an_error),
		cmocka_unit_test(sections_and_the_dynamic_segment_tell_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
