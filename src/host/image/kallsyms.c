#include "host/image/kallsyms.h"

static void ask(struct batch *batch);

/* The kernel's image is one run of addresses, and only there do names last. */
static void widen_image(const struct batch *batch)
{
	struct code_range *image = &batch->module->registry->kernel_image;

	for (const struct batch_item *item = batch->items; item < batch->items + batch->count;
	     item++) {
		if (!item->is_answered ||
		    batch->names->answers.items[item->number].kind != NAME_LASTING)
			continue;

		uint64_t end = MAX(image->start + image->size, item->place + 1);

		image->start = image->size ? MIN(image->start, item->place) : item->place;
		image->size = end - image->start;
	}
}

static void on_names(void *context, struct parser_reply reply)
{
	struct batch *batch = context;

	if (!reply.error && batch_take(batch, reply.parts) && batch->left) {
		ask(batch);
		return;
	}
	widen_image(batch);
	batch_end(batch, reply.error);
}

static void ask(struct batch *batch)
{
	struct bpf_programs *programs = &batch->module->registry->bpf_programs;
	struct parser_question question = batch_question(batch, on_names);

	bpf_programs_update(programs);
	for (size_t i = 0; i < batch->count; i++)
		bpf_programs_sampled(programs, batch->items[i].place);
	question.version = programs->version;
	parser_ask(&question);
}

/* A BPF program's name is not doubted: if it has been unloaded since, the old one is right. */
static bool doubts(UNUSED const struct module *module, const struct name *name)
{
	return name->kind == NAME_FLEETING && !name->line_count;
}

static bool can_wait(const struct module *module, uint64_t place)
{
	return code_range_holds(module->registry->kernel_image, place);
}

const struct supplier kallsyms_supplier = { .ask = ask, .can_wait = can_wait, .doubts = doubts };
