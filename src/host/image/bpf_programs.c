#include "host/image/bpf_programs.h"

#include <bpf/bpf.h>

#include "runtime/runtime.h"

static void add_program(struct bpf_programs *programs, uint32_t id)
{
	if (programs->count > MAX_NEW_BPF_FUNCTIONS)
		return;

	uint32_t room = MAX_NEW_BPF_FUNCTIONS - programs->count;
	struct bpf_prog_info info = {
		.nr_jited_ksyms = room,
		.jited_ksyms = (uintptr_t)(programs->starts + programs->count),
		.nr_jited_func_lens = room,
		.jited_func_lens = (uintptr_t)(programs->sizes + programs->count),
	};
	CLEANUP(closep) int fd = bpf_prog_get_fd_by_id(id);

	if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) == 0 &&
	    info.jited_ksyms)
		programs->count += info.nr_jited_ksyms;
}

void bpf_programs_update(struct bpf_programs *programs)
{
	/* Those that precede the first call also precede the first reading. */
	bool is_first = programs->version == 0;

	if (programs->version == VERSION_OF_ANOTHER_TIME)
		return;
	programs->version += is_first;
	for (uint32_t id; bpf_prog_get_next_id(programs->newest_id, &id) == 0;) {
		programs->newest_id = id;
		if (!is_first)
			add_program(programs, id);
	}
}

void bpf_programs_sampled(struct bpf_programs *programs, uint64_t address)
{
	bool is_new = programs->count > MAX_NEW_BPF_FUNCTIONS;

	for (size_t i = 0; !is_new && i < programs->count; i++)
		is_new = address - programs->starts[i] < programs->sizes[i];
	if (is_new) {
		programs->version++;
		programs->count = 0;
	}
}
