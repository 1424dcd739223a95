#include <inttypes.h>

#include "../reading.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static struct reading kernel_of(int fd)
{
	struct reading kernel = reading_of(RUNTIME_KERNEL, fd);

	close(fd);
	return kernel;
}

/* Out of order, and with lines that mean nothing. */
static struct reading kernel_at(uint64_t text, uint64_t modules)
{
	int fd = file_of_text("\nnonsense\n1234\n1234 T\nffffffffffffffffff T too_wide\n");

	lseek(fd, 0, SEEK_END);
	dprintf(fd, "%" PRIx64 " t ext4_read\t[ext4]\n", modules + 0x100);
	dprintf(fd, "%" PRIx64 " d ext4_table\t[ext4]\n", modules + 0x200);
	dprintf(fd, "%" PRIx64 " T _stext\n%" PRIx64 " t startup\n", text, text);
	dprintf(fd, "%" PRIx64 " T _etext\n", text + 0x300);
	dprintf(fd, "%" PRIx64 " t __do_sys_getpid\n", text + 0x100);
	dprintf(fd, "%" PRIx64 " T __x64_sys_getpid\r\n", text + 0x100);
	dprintf(fd, "%" PRIx64 " t $x\n", text + 0x180);
	dprintf(fd, "%" PRIx64 " W weak\n", text + 0x200);
	dprintf(fd, "%" PRIx64 " t bpf_prog_0123_filter\t[bpf]", modules + 0x9000);
	return kernel_of(fd);
}

static void a_function_ends_at_the_next_symbol_or_at_a_limit(UNUSED void **state)
{
	CLEANUP(reading_release) struct reading kernel = kernel_at(TEXT, MODULES);

	assert_string_equal(name_in(kernel, 0x1234), "");
	assert_string_equal(name_in(kernel, TEXT - 1), "");
	assert_string_equal(name_in(kernel, TEXT), "startup");
	assert_string_equal(name_in(kernel, TEXT + 0x1ff), "__x64_sys_getpid");
	assert_string_equal(name_in(kernel, TEXT + 0x2ff), "weak");
	assert_string_equal(name_in(kernel, TEXT + 0x300), "");
	assert_string_equal(name_in(kernel, MODULES + 0x1ff), "ext4_read");
	assert_string_equal(name_in(kernel, MODULES + 0x200), "");
	assert_string_equal(name_in(kernel, MODULES + 0x9010), "bpf_prog_0123_filter");
	assert_string_equal(name_in(kernel, MODULES + 0x90000), "");
}

static uint64_t published(struct reading kernel, uint64_t address)
{
	struct symbol_answer answer;

	kernel.runtime->find(kernel.state, address, &answer);
	return answer.address;
}

static void published_addresses_are_the_same_wherever_the_kernel_lies(UNUSED void **state)
{
	CLEANUP(reading_release) struct reading a = kernel_at(TEXT, MODULES);
	CLEANUP(reading_release) struct reading b = kernel_at(TEXT + 6 * MIB, MODULES + 5 * MIB);

	for (uint64_t at = 0; at < MIB; at += 0x7f) {
		assert_int_equal(published(a, TEXT + at), published(b, TEXT + 6 * MIB + at));
		assert_int_equal(published(a, MODULES + at), published(b, MODULES + 5 * MIB + at));
	}
	assert_int_equal(published(a, TEXT + 0x123), 0x123);
	assert_int_not_equal(published(a, MODULES + 0x100), published(a, MODULES + 0x101));
	assert_int_not_equal(published(a, MODULES + 0x100), published(a, MODULES + 0x9000));
}

static void hidden_addresses_give_one_name(UNUSED void **state)
{
	CLEANUP(reading_release)
	struct reading kernel =
		kernel_of(file_of_text("0000000000000000 T _stext\n0000000000000000 t read\n"));

	assert_string_equal(name_in(kernel, TEXT), "[kernel]");
	assert_int_equal(published(kernel, TEXT), 0);
}

static void the_running_kernel_is_read_to_its_end(UNUSED void **state)
{
	CLEANUP(reading_release) struct reading kernel = kernel_of(open_file("/proc/kallsyms"));
	CLEANUP(fclosep) FILE *file = fopen("/proc/kallsyms", "r");
	char line[1024] = "";

	/* The scheduler's code comes late in the image. */
	while (!text_ends_with(line, " T schedule\n"))
		assert_non_null(fgets(line, sizeof(line), file));

	uint64_t address = strtoull(line, NULL, 16);

	assert_string_equal(name_in(kernel, address + 1), address ? "schedule" : "[kernel]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_ends_at_the_next_symbol_or_at_a_limit),
		cmocka_unit_test(published_addresses_are_the_same_wherever_the_kernel_lies),
		cmocka_unit_test(hidden_addresses_give_one_name),
		cmocka_unit_test(the_running_kernel_is_read_to_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
