/*
 * Runs baseline.bpf.c on every CPU until a line arrives on standard input, and then prints the
 * number of samples and their mean depth. Usage: baseline OBJECT PID FREQUENCY [PROGRAM]
 */
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/stat.h>

#include "baseline.h"
#include "tests/programs/spin.h"

#define DRAIN_MILLISECONDS 100

static unsigned long sample_count;
static unsigned long frame_count;

static int count_sample(void *context, void *data, size_t size)
{
	const struct baseline_sample *sample = data;

	(void)context, (void)size;
	sample_count++;
	frame_count += sample->user_frames;
	return 0;
}

static struct bpf_object *load(const char *path, long pid)
{
	struct bpf_object *object = bpf_object__open(path);
	struct stat namespace;

	REQUIRE(object && stat("/proc/self/ns/pid", &namespace) == 0);
	__u64 scope[] = { namespace.st_dev, namespace.st_ino, pid };

	REQUIRE(!bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), scope,
					    sizeof(scope)));
	REQUIRE(bpf_object__load(object) == 0);
	return object;
}

static void attach(const struct bpf_program *program, long frequency)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = 1000000000 / frequency };

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int event = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);

		if (event >= 0) /* else the CPU is offline */
			REQUIRE(bpf_program__attach_perf_event(program, event));
	}
}

int main(int argc, char **argv)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct bpf_object *object;
	struct ring_buffer *ring;

	REQUIRE(argc == 4 || argc == 5);
	object = load(argv[1], number_from(argv[2]));
	ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "samples"), count_sample,
				NULL, NULL);
	REQUIRE(ring);
	attach(bpf_object__find_program_by_name(object, argv[4] ? argv[4] : "on_sample"),
	       number_from(argv[3]));
	fputs("started\n", stderr);

	while (poll(&input, 1, DRAIN_MILLISECONDS) == 0)
		ring_buffer__consume(ring);
	printf("%lu %lu\n", sample_count, sample_count ? frame_count / sample_count : 0);
	return 0;
}
