#include "fuzz.h"

#include <sys/mman.h>

#include "base/log.h"
#include "format/format.h"
#include "format/pprof.h"
#include "profile/merge.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
	abort();
}

static void check_log_line(UNUSED enum log_level level, const char *line)
{
	for (; *line; line++)
		REQUIRE((uint8_t)*line >= ' ');
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	unsetenv("HOME"); /* where perf keeps copies of files */
	log_configure(check_log_line, LEVEL_DEBUG);
	return 0;
}

int fuzz_file(const void *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	REQUIRE(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return fd;
}

void fuzz_touch(const char *text)
{
	UNUSED volatile size_t length = text ? strlen(text) : 0;
}

static void check_round_trip(const struct profile *profile)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	CLEANUP(profile_freep) struct profile *again = NULL;
	const char *cause;

	REQUIRE(pprof_encode(profile, &bytes) == 0);
	REQUIRE(pprof_decode(bytes.data, bytes.size, &again, &cause) == 0);
	REQUIRE(again->totals[again->main_type] == profile->totals[profile->main_type]);
}

static int show(UNUSED struct input *input, const struct profile *profile)
{
	static const char *const formats[] = { "folded", "html", "svg", "text", "csv", "json" };
	CLEANUP(fclosep) FILE *out = fopen("/dev/null", "we");
	CLEANUP(profile_freep) struct profile *sum = NULL;

	REQUIRE(profile_merge(&sum, profile, &(struct merge_options){ 0 }) == 0);
	check_round_trip(sum);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		REQUIRE(format_by_name(formats[i])->write(sum, out) == 0);
	return 0;
}

void fuzz_input(const struct input_reader *reader, int fd)
{
	CLEANUP(input_close) struct input input = { .to = UINT64_MAX, .deliver = show };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (input_open(&input, path) == 0 && input.bytes.size &&
	    reader->recognise(input.bytes.data, input.bytes.size))
		(void)reader->read(&input);
}
