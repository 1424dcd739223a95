#include "host/image/kallsyms.h"

static void ask(struct batch *batch);

static void on_names(void *context, struct parser_reply reply)
{
	struct batch *batch = context;

	if (!reply.error && batch_take(batch, reply.parts) && batch->left)
		ask(batch);
	else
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

const struct supplier kallsyms_supplier = { ask, doubts };
