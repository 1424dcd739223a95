#include "collect/live/examine.h"

#include "base/clock.h"
#include "host/image/jit.h"
#include "host/image/names.h"
#include "host/image/unwinding.h"
#include "host/process/survey.h"
#include "host/process/table.h"

#define PLACES 200
#define POLL_MICROSECONDS 10000

/* The helpers' own deadlines see to it that every wait here ends. */
static void wait_a_little(sd_event *loop, struct modules *modules)
{
	modules_ask_names(modules);
	sd_event_run(loop, POLL_MICROSECONDS);
}

/* The offset in the file of the byte at `position` in its code. */
static uint64_t place_at(const struct layout *layout, uint64_t position)
{
	const struct code_segment *segment = layout->segments;

	for (; segment + 1 < layout->segments + layout->segment_count && position >= segment->size;
	     segment++)
		position -= segment->size;
	return segment->offset + position;
}

static struct mapping_report examine_module(sd_event *loop, struct module *module)
{
	struct mapping_report report = { module->path };
	struct symbol_answer answer;
	uint64_t places[PLACES];
	struct rule rule;

	while ((report.failure = module_rule(module, 0, &rule)) == STOP_TABLE_PENDING)
		wait_a_little(loop, module->registry);
	for (size_t i = 0; !report.failure && i < module->layout.segment_count; i++)
		report.size += module->layout.segments[i].size;
	for (; report.size && report.places < PLACES; report.places++) {
		places[report.places] =
			place_at(&module->layout, report.size * report.places / PLACES);
		module_name_sampled(module, places[report.places]);
	}
	for (size_t i = 0; i < report.places; i++) {
		while (!module_name_want(module, places[i]))
			wait_a_little(loop, module->registry);
		module_name(module, places[i], &answer);
		report.with_name += answer.count > 0;
		report.with_rule +=
			module_rule(module, places[i], &rule) == WALK_ON && rule.kind != RULE_NONE;
	}
	return report;
}

static void examine_mapping(sd_event *loop, struct process *process, const struct mapping *mapping,
			    struct examination *examination)
{
	struct modules *modules = process->table->modules;

	while (mapping->file && mapping->file->looking)
		wait_a_little(loop, modules);

	struct module *module = mapping->file ? mapped_file_module(mapping->file) : modules->jit;

	/* Nobody can do anything about the kernel's [vdso] and [vsyscall]. */
	if (!module || module == modules->vdso || mapping->start > INT64_MAX)
		return;
	if (module->kind == FRAME_JIT) {
		module = process_jit_module(process);
		while (!module_name_want(module, mapping->start))
			wait_a_little(loop, modules);
		examination->generates_code = true;
		examination->lists_code = jit_module_has_list(module);
		return;
	}
	if (module->sampled_at) /* another mapping of it has been here */
		return;
	module_touch(module, clock_now(),
		     &(struct locator){ process->pid, process->pid, mapping->start, mapping->end });

	struct mapping_report report = examine_module(loop, module);

	examination->report(examination, &report);
}

static int examine(sd_event *loop, struct processes *processes, pid_t pid,
		   struct examination *examination)
{
	struct process *process = processes_sampled(
		processes, (struct moment){ pid, pid, clock_now() }, &(struct process_key){ 0 });

	if (!process || !survey_start(process, pid))
		return -ENOMEM;
	for (; process->surveying; surveys_apply(processes, NEVER))
		wait_a_little(loop, processes->modules);
	if (!process->space)
		return -ESRCH;

	for (size_t i = 0; i < process->space->mappings.count; i++)
		examine_mapping(loop, process, &process->space->mappings.items[i], examination);
	return 0;
}

int examine_process(sd_event *loop, pid_t pid, struct examination *examination)
{
	struct modules_config config = { OWN_EXECUTABLE, .naming = examination->naming };
	struct processes processes;
	struct modules *modules;
	int r = modules_new(loop, &config, &modules);

	if (r < 0)
		return r;
	processes_init(&processes, modules);
	processes.live = true;
	r = examine(loop, &processes, pid, examination);
	modules_close(modules);
	processes_release(&processes);
	modules_free(modules);
	return r;
}
