#include "host/process/interpreter.h"

#include "base/log.h"
#include "host/image/recognition.h"
#include "host/image/unwinding.h"
#include "runtime/recognise.h"

#define EVALUATOR_PROBES 8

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
	uint64_t place = mapping_place(mapping, mapping->start);
	bool overlaps = facts->text.start < mapping_place(mapping, mapping->end) &&
			place < facts->text.start + facts->text.size;

	if (!(process->table->languages & LANGUAGE_BIT(facts->language)) ||
	    language_vm(facts->language))
		return false;
	if (!facts->layout)
		explain_refusal(module);
	if (!facts->layout || !overlaps)
		return false;
	module_ref(module);
	module_unref(process->interpreter);
	process->interpreter = module;
	process->interpreter_base = mapping->start - place;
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

/* The rule of the evaluator's body, if it goes by sp. Any one place may be in an epilogue. */
static struct rule evaluator_rule(struct module *module)
{
	struct code_range evaluator = module->interpreter.facts.evaluator[0];
	struct rule deepest = { 0 }, rule;

	for (uint64_t i = 0; i < EVALUATOR_PROBES; i++)
		if (module_rule(module, evaluator.start + evaluator.size * i / EVALUATOR_PROBES,
				&rule) == WALK_ON &&
		    rule.kind == RULE_STEP && rule.cfa_offset > deepest.cfa_offset)
			deepest = rule;
	return deepest.cfa_reg == R_SP ? deepest : (struct rule){ 0 };
}

struct generated_frame process_generated_frame(const struct process *process)
{
	if (!process->interpreter || HAS_LINK_REGISTER)
		return (struct generated_frame){ 0 };

	const struct interpreter_facts *facts = &process->interpreter->interpreter.facts;
	struct generated_frame frame = { process->interpreter_base + facts->text.start,
					 .caller_size = facts->text.size };
	struct rule rule;

	switch (interpreter_kind(facts->language)->generated) {
	case GENERATED_TRAMPOLINE:
		frame.callee_start = process->interpreter_base + facts->evaluator[0].start;
		frame.callee_size = facts->evaluator[0].size;
		frame.cold_start = process->interpreter_base + facts->evaluator[1].start;
		frame.cold_size = facts->evaluator[1].size;
		frame.size = frame.callee_size ? 16 : 0;
		break;
	case GENERATED_IN_EVALUATOR:
		rule = evaluator_rule(process->interpreter);
		frame.size = rule.cfa_offset;
		frame.fp_offset = rule.fp_from & FROM_MEMORY ? rule.fp_offset : 0;
		frame.bx_offset = rule.bx_from & FROM_MEMORY ? rule.bx_offset : 0;
		break;
	case GENERATED_BY_YJIT:
		frame.size = YJIT_FRAME_SIZE;
		frame.bx_offset = -YJIT_FRAME_SIZE;
		break;
	}
	return frame;
}
