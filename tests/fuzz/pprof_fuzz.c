/* Whatever is read as pprof can be shown in every format, and written and read again. */
#include "format/pprof.h"
#include "format/pprof_leaves.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);

	fuzz_input(&(struct input_reader){ "pprof", pprof_recognise, pprof_read }, fd);

	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	buffer_append(&bytes, data, size);
	pprof_cut_to_leaves(&bytes);
	return 0;
}
