#include "host/image/bpf_programs.h"

#include <bpf/bpf.h>

#include "base/clock.h"

#define MAX_NEW_FUNCTIONS 512
#define MAX_FUNCTIONS 256 /* of one program: the kernel's own limit */

/* Appends a program's functions, if it is still there and was loaded after that time since boot. */
static int add_program(code_ranges *functions, uint32_t id, uint64_t after)
{
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)starts,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_func_lens = (uintptr_t)sizes,
	};
	CLEANUP(closep) int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) < 0 ||
	    !info.jited_ksyms || info.load_time <= after)
		return 0;
	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); i++)
		if (array_push(functions, ((struct code_range){ starts[i], sizes[i] })) < 0)
			return -ENOMEM;
	return 0;
}

bool code_ranges_hold(const code_ranges *ranges, uint64_t address)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (code_range_holds(ranges->items[i], address))
			return true;
	return false;
}

int bpf_programs_loaded_since(uint64_t wall_time, code_ranges *functions)
{
	uint64_t booted = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
	int r = 0;

	for (uint32_t id = 0; r == 0 && bpf_prog_get_next_id(id, &id) == 0;)
		r = add_program(functions, id, wall_time - MIN(wall_time, booted));
	return r;
}

void bpf_programs_update(struct bpf_programs *programs)
{
	/* Those that precede the first call also precede the first reading. */
	bool is_first = programs->version == 0;

	programs->version += is_first;
	for (uint32_t id; bpf_prog_get_next_id(programs->newest_id, &id) == 0;) {
		programs->newest_id = id;
		if (!is_first && !programs->are_too_many)
			programs->are_too_many = add_program(&programs->functions, id, 0) < 0 ||
						 programs->functions.count > MAX_NEW_FUNCTIONS;
	}
}

void bpf_programs_sampled(struct bpf_programs *programs, uint64_t address)
{
	if (programs->are_too_many || code_ranges_hold(&programs->functions, address)) {
		programs->version++;
		programs->functions.count = 0;
		programs->are_too_many = false;
	}
}
