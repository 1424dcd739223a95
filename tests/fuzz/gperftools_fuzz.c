/* Whatever is read as a profile of gperftools can be shown in every format. */
#include "format/gperftools.h"
#include "fuzz.h"

static struct gperftools_build_id identify(UNUSED const struct input *input, const char *path,
					   UNUSED uint64_t inode)
{
	fuzz_touch(path);
	return (struct gperftools_build_id){ "0123" };
}

static int read_without_files(struct input *input)
{
	return gperftools_read(input, identify);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);

	fuzz_input(&(struct input_reader){ "", gperftools_recognise, read_without_files }, fd);
	return 0;
}
