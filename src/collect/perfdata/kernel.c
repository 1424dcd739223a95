#include "collect/perfdata/kernel.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "binary/elf/notes.h"

struct perf_kernel perf_kernel_running(void)
{
	CLEANUP(closep) int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4 * KIB];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));
	struct reader id = notes_find_build_id(reader_of(notes, MAX(size, 0)), 4);
	struct perf_kernel kernel = { .build_id = recorded_id_of(id.data, id.size) };
	struct utsname names = { 0 };

	uname(&names);
	snprintf(kernel.hostname, PERF_NAME_SIZE, "%s", names.nodename);
	snprintf(kernel.release, PERF_NAME_SIZE, "%s", names.release);
	snprintf(kernel.arch, PERF_NAME_SIZE, "%s", names.machine);
	return kernel;
}

void perf_kernel_locate(struct perf_kernel *kernel)
{
	snprintf(kernel->landmark, PERF_NAME_SIZE, "_stext");
	kernel->start = kernel->landmark_address =
		perf_kernel_symbol(OWN_KALLSYMS, kernel->landmark);
	kernel->end = MAX(kernel->start, perf_kernel_symbol(OWN_KALLSYMS, "_etext"));
}

bool perf_kernel_is_running(const struct perf_kernel *recorded)
{
	struct perf_kernel running = perf_kernel_running();

	if (recorded->build_id.size && running.build_id.size)
		return recorded_ids_match(&recorded->build_id, &running.build_id);
	/* perf puts no build IDs in a pipe. */
	if (*recorded->hostname)
		return text_equal(recorded->hostname, running.hostname) &&
		       text_equal(recorded->release, running.release);
	/* A file that was never finished says only where the image began and ended, to the byte. */
	return recorded->start &&
	       recorded->landmark_address == perf_kernel_symbol(OWN_KALLSYMS, recorded->landmark) &&
	       (recorded->end == perf_kernel_symbol(OWN_KALLSYMS, "_etext") ||
		recorded->end == perf_kernel_symbol(OWN_KALLSYMS, "_edata"));
}

uint64_t perf_kernel_symbol(const char *kallsyms, const char *name)
{
	CLEANUP(fclosep) FILE *file = fopen(kallsyms, "re");
	char line[1024];

	while (file && fgets(line, sizeof(line), file)) {
		const char *last_word = strrchr(line, ' ');
		const char *rest = last_word ? text_after(last_word + 1, name) : NULL;

		if (rest && *rest == '\n')
			return strtoull(line, NULL, 16);
	}
	return 0;
}
