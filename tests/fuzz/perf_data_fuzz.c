/* perf.data, in the form of a file or of a pipe, replayed on a host that has none of its files. */
#include "cli/recording.h"
#include "fuzz.h"

static int read_recording(struct input *input)
{
	static const struct recording_choices choices = { .root = "/dev/null" };

	input->recording = &choices;
	return recording_read(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(closep) int fd = fuzz_file(data, size);

	fuzz_input(&(struct input_reader){ "perf.data", perf_recognise, read_recording }, fd);
	return 0;
}
