#include "session/examine.h"

#include "base/clock.h"
#include "module/names.h"
#include "module/unwinding.h"
#include "process/survey.h"

#define PLACES 200
#define POLL_MICROSECONDS 10000

/* The helpers' own deadlines see to it that every wait here ends. */
static void wait_a_little(sd_event *loop, struct modules *modules)
{
	modules_ask_names(modules);
	sd_event_run(loop, POLL_MICROSECONDS);
}

static struct mapping_report examine_module(sd_event *loop, struct module *module,
					    const struct mapping *mapping)
{
	struct mapping_report report = { module->path };
	struct symbol_answer answer;
	struct rule rule;

	while ((report.failure = module_rule(module, 0, &rule)) == STOP_TABLE_PENDING)
		wait_a_little(loop, module->registry);
	for (uint64_t i = 0; !report.failure && i < PLACES; i++) {
		uint64_t place = mapping->offset + (mapping->end - mapping->start) * i / PLACES;

		if (!layout_at_offset(&module->layout, place))
			continue;
		while (!module_name_want(module, place))
			wait_a_little(loop, module->registry);
		module_name(module, place, &answer);
		report.places++;
		report.with_name += answer.count > 0;
		report.with_rule +=
			module_rule(module, place, &rule) == WALK_ON && rule.kind != RULE_NONE;
	}
	return report;
}

static int examine(sd_event *loop, struct processes *processes, pid_t pid,
		   void (*report)(void *context, const struct mapping_report *report),
		   void *context)
{
	struct event first_sight = { EVENT_SAMPLE, pid, pid, clock_now() };
	struct process *process = processes_sampled(processes, &first_sight);

	if (!process || !survey_start(process, pid))
		return -ENOMEM;
	for (; process->surveying; surveys_apply(processes, NEVER))
		wait_a_little(loop, processes->modules);
	if (!process->space)
		return -ESRCH;

	for (size_t i = 0; i < process->space->mappings.count; i++) {
		const struct mapping *mapping = &process->space->mappings.items[i];
		struct mapping_report result = { 0 };

		while (mapping->file && mapping->file->looking)
			wait_a_little(loop, processes->modules);

		struct module *module = mapping->file ? mapped_file_module(mapping->file) : NULL;

		if (module && module->kind == FRAME_NATIVE) {
			module_touch(module, clock_now(),
				     &(struct locator){ pid, pid, mapping->start, mapping->end });
			result = examine_module(loop, module, mapping);
		}
		/* Nobody can do anything about the kernel's [vdso] and [vsyscall]. */
		if (module != processes->modules->vdso && mapping->start <= INT64_MAX)
			report(context, &result);
	}
	return 0;
}

int examine_process(sd_event *loop, pid_t pid,
		    void (*report)(void *context, const struct mapping_report *report),
		    void *context)
{
	struct processes processes;
	struct modules *modules;
	int r = modules_new(loop, &(struct modules_config){ OWN_EXECUTABLE }, &modules);

	if (r < 0)
		return r;
	processes_init(&processes, modules);
	processes.live = true;
	r = examine(loop, &processes, pid, report, context);
	modules_close(modules);
	processes_release(&processes);
	modules_free(modules);
	return r;
}
