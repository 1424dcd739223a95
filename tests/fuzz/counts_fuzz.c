/* Files of call counts: funcount.txt, and the counters of libpilotlight-count. */
#include "collect/count/counters.h"
#include "collect/count/read.h"
#include "fuzz.h"

#define PART_SIZE 96

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(calls_binary_or_warn) __real_calls_binary_or_warn, __wrap_calls_binary_or_warn;

/* No file is opened. Each binary is unreadable, but has one function all the same. */
struct called_binary *__wrap_calls_binary_or_warn(struct calls *calls, const char *path,
						  const struct file_identity *expected)
{
	struct called_binary *binary = __real_calls_binary_or_warn(calls, "", expected);
	struct function_extent function = { 0x1104, 0x100 };

	fuzz_touch(path);
	REQUIRE(binary && (binary->functions.count || !array_push(&binary->functions, function)));
	return binary;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A file of counters is large and sparse, so an input holds only the start of each part. */
static int spread(struct reader input)
{
	static const size_t parts[] = { 0, offsetof(struct counters, binaries[1]),
					offsetof(struct counters, sites),
					offsetof(struct counters, shared),
					offsetof(struct counters, of_cpu) };
	int fd = fuzz_file("", 0);

	for (size_t i = 0; i < ARRAY_SIZE(parts) && reader_left(&input); i++) {
		size_t size = MIN(reader_left(&input), PART_SIZE);

		REQUIRE(pwrite(fd, reader_take(&input, size), size, (off_t)parts[i]) > 0);
	}
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct input_reader counters = { "", counters_recognise, counters_read };
	static const struct input_reader funcount = { "", funcount_recognise, funcount_read };
	bool is_sparse = counters_recognise(data, size);
	CLEANUP(closep) int fd = is_sparse ? spread(reader_of(data, size)) : fuzz_file(data, size);

	fuzz_input(is_sparse ? &counters : &funcount, fd);
	return 0;
}
