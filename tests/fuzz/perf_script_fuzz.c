/* Whatever is read as the text of `perf script` can be shown in every format. */
#include "format/perf_script.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);

	fuzz_input(&(struct input_reader){ "", perf_script_recognise, perf_script_read }, fd);
	return 0;
}
