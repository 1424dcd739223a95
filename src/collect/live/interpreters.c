#include "collect/live/interpreters.h"

#include <bpf/bpf.h>

#include "host/process/interpreter.h"

int interpreters_init(struct interpreters *interpreters, const struct sampler_bpf *bpf,
		      struct processes *processes)
{
	int r = shared_array_of(&interpreters->described, bpf->maps.described);

	if (r < 0)
		return r;
	interpreters->processes = processes;
	interpreters->descriptions.slots = interpreters->described.items;
	interpreters->executables = bpf_map__fd(bpf->maps.executables);
	interpreters->native_programs = bpf_map__fd(bpf->maps.native_programs);
	processes->languages = bpf->rodata->config.languages;
	processes->descriptions = &interpreters->descriptions;
	return 0;
}

void interpreters_release(struct interpreters *interpreters)
{
	if (interpreters->processes)
		interpreters->processes->descriptions = NULL;
	descriptions_release(&interpreters->descriptions);
	shared_array_unmap(&interpreters->described);
}

void interpreters_learn(struct interpreters *interpreters, const struct process *process,
			const struct chain_head *head)
{
	struct interpreter own = process_interpreter(process);

	if (head->basis == BASIS_EXECUTABLE && memcmp(&own, &head->interpreter, sizeof(own)) == 0)
		return;
	if (own.root)
		own.root -= head->code_start;
	/* If this fails, first samples are marked. */
	(void)bpf_map_update_elem(interpreters->executables, &head->executable, &own, BPF_ANY);
}

void interpreters_rule_out(struct interpreters *interpreters, struct process *process,
			   const struct chain_head *head)
{
	uint32_t slot = head->program % NATIVE_PROGRAM_SLOTS;

	if (head->program && process->certain && process->space &&
	    process_published_interpreter(process).layout == LAYOUT_NONE)
		(void)bpf_map_update_elem(interpreters->native_programs, &slot, &head->program,
					  BPF_ANY);
}
