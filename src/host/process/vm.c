#include "host/process/vm.h"

#include "runtime/recognise.h"

/* The addresses at which a mapping has some of these places; or an empty range, at its start. */
static struct code_range mapped_part(const struct mapping *mapping, struct code_range places)
{
	uint64_t first = mapping_place(mapping, mapping->start);
	uint64_t start = MAX(first, places.start);
	uint64_t end = MIN(mapping_place(mapping, mapping->end), places.start + places.size);

	if (start >= end)
		return (struct code_range){ mapping->start, 0 };
	return (struct code_range){ mapping->start + (start - first), end - start };
}

void process_find_vm(struct process *process, const struct space *space, uint32_t tid)
{
	for (size_t i = 0; space && !process->vm && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];
		struct module *module = mapping->file ? mapping->file->module : NULL;
		const struct interpreter_facts *facts = module ? &module->interpreter.facts : NULL;
		struct locator locator = { process->pid, tid, mapping->start, mapping->end };

		/* A second mapping of the builtins alone would give a wrong base. */
		if (facts && language_vm(facts->language) &&
		    process->table->languages & LANGUAGE_BIT(facts->language) &&
		    mapped_part(mapping, facts->text).size > facts->evaluator[0].size * 2)
			process->vm = live_vm_new(module, &locator,
						  mapping->start -
							  mapping_place(mapping, mapping->start));
	}
}

struct code_range process_builtins_in(const struct process *process, const struct mapping *mapping)
{
	const struct live_vm *vm = process->vm;

	if (!vm || vm->state == VM_REFUSED || !mapping->file || mapping->file->module != vm->module)
		return (struct code_range){ mapping->start, 0 };
	return mapped_part(mapping, vm->module->interpreter.facts.evaluator[0]);
}

struct vm process_vm(const struct process *process, const struct space *space)
{
	struct vm vm = { 0 };
	size_t copies = 0;

	if (!process->vm || process->vm->state != VM_ATTACHED)
		return vm;

	struct code_range builtins = process->vm->module->interpreter.facts.evaluator[0];

	vm.language = live_vm_language(process->vm);
	vm.builtins_size = builtins.size;
	memcpy(vm.facts, process->vm->attachment.facts, sizeof(vm.facts));
	for (size_t i = 0; i < space->mappings.count && copies < ARRAY_SIZE(vm.builtins); i++) {
		const struct mapping *mapping = &space->mappings.items[i];
		uint64_t start =
			mapping->start - mapping_place(mapping, mapping->start) + builtins.start;

		if (process_builtins_in(process, mapping).size && start != vm.builtins[0])
			vm.builtins[copies++] = start;
	}
	return vm;
}
