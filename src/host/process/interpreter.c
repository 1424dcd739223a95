#include "host/process/interpreter.h"

#include "base/log.h"
#include "host/image/recognition.h"
#include "runtime/recognise.h"

static void explain_refusal(struct module *module)
{
	struct interpreter_words words = interpreter_words(&module->interpreter.facts);

	if (!module->interpreter.has_warned)
		log_warning(0, "%s is %s, which shows only its native frames: %s", module->path,
			    words.name, words.reason);
	module->interpreter.has_warned = true;
}

/* Returns true if the mapping holds an interpreter that is to be read. */
static bool adopt(struct process *process, const struct mapping *mapping)
{
	struct module *module = mapping->file->module;
	const struct interpreter_facts *facts = &module->interpreter.facts;
	bool overlaps = facts->text.start < mapping->offset + (mapping->end - mapping->start) &&
			mapping->offset < facts->text.start + facts->text.size;

	if (!(process->table->languages & LANGUAGE_BIT(facts->language)))
		return false;
	if (!facts->layout)
		explain_refusal(module);
	if (!facts->layout || !overlaps)
		return false;
	module_ref(module);
	module_unref(process->interpreter);
	process->interpreter = module;
	process->interpreter_base = mapping->start - mapping->offset;
	return true;
}

struct list *process_find_interpreter(struct process *process, const struct space *space,
				      uint32_t tid)
{
	struct list *waiters = NULL;

	for (size_t i = 0; space && process->table->languages && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];
		struct mapped_file *file = mapping->file;
		struct locator locator = { process->pid, tid, mapping->start, mapping->end };

		if (file && file->looking)
			waiters = waiters ?: &file->waiters;
		else if (!file || !file->module)
			continue;
		else if (!module_recognise(file->module, &locator))
			waiters = waiters ?: &file->module->waiters;
		else if (adopt(process, mapping))
			return NULL;
	}
	return waiters;
}

struct interpreter process_interpreter(const struct process *process)
{
	if (!process->interpreter)
		return (struct interpreter){ LAYOUT_NONE };

	const struct interpreter_facts *facts = &process->interpreter->interpreter.facts;

	return (struct interpreter){ facts->layout,
				     facts->root ? process->interpreter_base + facts->root : 0 };
}

struct interpreter process_published_interpreter(struct process *process)
{
	const struct space *space = process->space;
	bool is_unsure = process_find_interpreter(process, space, process->pid);

	for (size_t i = 0; !process->interpreter && i < space->mappings.count; i++) {
		const struct mapped_file *file = space->mappings.items[i].file;

		is_unsure |= file && file->module && module_awaits_recognition(file->module);
	}
	return is_unsure ? (struct interpreter){ LAYOUT_UNSURE } : process_interpreter(process);
}
