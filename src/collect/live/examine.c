#include "collect/live/examine.h"

#include "base/clock.h"
#include "host/image/debug_files.h"
#include "host/image/errand.h"
#include "host/image/jit.h"
#include "host/image/names.h"
#include "host/image/recognition.h"
#include "host/image/unwinding.h"
#include "host/process/survey.h"
#include "host/process/table.h"
#include "host/process/vm.h"
#include "runtime/recognise.h"

#define PLACES 200

/* The offset in the file of the byte at `position` in its code. */
static uint64_t place_at(const struct layout *layout, uint64_t position)
{
	const struct code_segment *segment = layout->segments;

	for (; segment + 1 < layout->segments + layout->segment_count && position >= segment->size;
	     segment++)
		position -= segment->size;
	return segment->offset + position;
}

static enum stop await_rule(struct errand *errand, struct module *module, uint64_t place,
			    struct rule *ret)
{
	enum stop stop;

	while ((stop = module_rule(module, place, ret)) == STOP_TABLE_PENDING)
		errand_wait(errand);
	return stop;
}

static struct mapping_report examine_module(struct errand *errand, struct module *module)
{
	struct mapping_report report = { module->path };
	struct symbol_answer answer;
	uint64_t places[PLACES];
	struct rule rule;

	report.failure = await_rule(errand, module, 0, &rule);
	for (size_t i = 0; !report.failure && i < module_layout(module)->segment_count; i++)
		report.size += module_layout(module)->segments[i].size;
	for (; report.size && report.places < PLACES; report.places++) {
		places[report.places] =
			place_at(module_layout(module), report.size * report.places / PLACES);
		module_name_sampled(module, places[report.places]);
	}
	for (size_t i = 0; i < report.places; i++) {
		errand_name(errand, module, places[i], &answer);
		report.with_name += answer.count > 0;
		report.with_rule +=
			!await_rule(errand, module, places[i], &rule) && rule.kind != RULE_NONE;
	}
	return report;
}

static void examine_mapping(struct errand *errand, struct process *process,
			    const struct mapping *mapping, struct examination *examination)
{
	struct modules *modules = process->table->modules;

	while (mapping->file && mapping->file->looking)
		errand_wait(errand);

	struct module *module = mapping->file ? mapped_file_module(mapping->file) : modules->jit;

	/* Nobody can do anything about the kernel's [vdso] and [vsyscall]. */
	if (!module || module == modules->vdso || mapping->start > INT64_MAX)
		return;
	if (module->kind == FRAME_JIT) {
		module = process_jit_module(process);
		while (!module_name_want(module, mapping->start))
			errand_wait(errand);
		examination->generates_code = true;
		examination->lists_code = jit_module_has_list(module);
		return;
	}
	if (module->sampled_at) /* another mapping of it has been here */
		return;

	struct locator locator = { process->pid, process->pid, mapping->start, mapping->end };

	module_touch(module, clock_now(), &locator);
	while (!module_recognise(module, &locator))
		errand_wait(errand);
	if (module->interpreter.facts.language &&
	    !language_vm(module->interpreter.facts.language) && !examination->interpreter.layout)
		examination->interpreter = module->interpreter.facts;

	struct mapping_report report = examine_module(errand, module);
	struct debug_link link;

	if (debug_files_lack_shared(module, &link))
		report.missing_file = link.name;
	examination->report(examination, &report);
}

static void examine_vm(struct errand *errand, struct process *process,
		       struct examination *examination)
{
	uint64_t now = clock_now();

	process_find_vm(process, process->space, process->pid);
	while (process->vm && live_vm_awaited(process->vm, process->pid, now))
		errand_wait(errand);
	if (process->vm)
		examination->vm = process->vm->attachment.words;
}

static int examine(struct errand *errand, struct processes *processes, pid_t pid,
		   struct examination *examination)
{
	struct process *process = processes_sampled(
		processes, (struct moment){ pid, pid, clock_now() }, &(struct process_key){ 0 });

	if (!process || !survey_start(process, pid))
		return -ENOMEM;
	for (; process->surveying; surveys_apply(processes, NEVER))
		errand_wait(errand);
	if (!process->space)
		return -ESRCH;

	for (size_t i = 0; i < process->space->mappings.count; i++)
		examine_mapping(errand, process, &process->space->mappings.items[i], examination);
	examine_vm(errand, process, examination);
	return 0;
}

int examine_process(pid_t pid, struct examination *examination)
{
	CLEANUP(errand_release) struct errand errand = { 0 };
	struct processes processes;
	int r = errand_init(&errand, &examination->naming, NULL);

	if (r < 0)
		return r;
	processes_init(&processes, errand.modules);
	processes.live = true;
	processes.languages = ALL_LANGUAGES;
	r = examine(&errand, &processes, pid, examination);
	errand_close(&errand);
	processes_release(&processes);
	return r;
}
