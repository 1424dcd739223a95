#include "module/unwinding.h"

#include "base/clock.h"
#include "base/log.h"
#include "module/file.h"

#define RETRY_PAUSE (2 * SECOND)
#define MAX_CODE_WORDS 8192 /* for each module */

struct code_word {
	enum stop stop;
	uint64_t bytes;
};

static void table_drop(struct module *module)
{
	struct module_table *table = &module->table;

	if (list_linked(&table->link)) {
		list_remove(&table->link);
		module->registry->user_table_bytes -= table->view.size;
		free((void *)table->view.words);
	}
	*table = (struct module_table){ .state = TABLE_ABSENT };
}

/* Takes over the words, as the most recently used of the tables in user space. */
static void table_keep(struct module *module, struct table view)
{
	struct modules *registry = module->registry;

	module->table = (struct module_table){ .state = TABLE_READY, .view = view };
	list_append(&registry->user_tables, &module->table.link);
	registry->user_table_bytes += view.size;
	registry->user_table_bytes_peak =
		MAX(registry->user_table_bytes_peak, registry->user_table_bytes);
}

static bool has_room(const struct modules *registry, size_t size)
{
	return registry->user_table_bytes + size <= registry->config.user_table_budget;
}

/* A table larger than the whole budget is kept all the same, but alone. */
static void make_room(struct modules *registry, size_t size)
{
	list_for_each(struct module, module, &registry->user_tables, table.link) {
		if (has_room(registry, size))
			break;
		table_drop(module);
	}
}

static void table_fail(struct module *module, int error)
{
	bool passing = module_failure_passes(error);

	if (!passing)
		log_warning(error, "%s has no unwind table, so stacks end there: %m", module->path);
	module->table = (struct module_table){
		.state = TABLE_FAILED,
		.failure = error == -ENOENT ? STOP_FILE_GONE : STOP_NO_TABLE,
		.retry_at = passing ? clock_now() + RETRY_PAUSE : NEVER,
	};
}

static int table_accept(struct module *module, struct buffer *body)
{
	struct reader reply = reader_of(body->data, body->size);
	struct table view = { (const void *)body->data, body->size - sizeof(struct layout) };

	reader_seek(&reply, view.size);
	if (!module_set_layout(module, &reply) || !table_valid(view))
		return -EBADMSG;
	make_room(module->registry, view.size);
	table_keep(module, view);
	buffer_take(body);
	module->registry->tables_compiled++;
	return 0;
}

static void on_table(void *context, struct message *reply)
{
	struct module *module = context;
	int r = reply->code ? reply->code : table_accept(module, &reply->body);

	if (r < 0)
		table_fail(module, r);
	else
		log_debug(0, "table of %s: %zu bytes", module->path, module->table.view.size);
	waiters_wake(&module->waiters);
}

enum stop module_rule(struct module *module, uint64_t offset, struct rule *ret)
{
	struct module_table *table = &module->table;

	if (table->state == TABLE_READY) {
		*ret = table_find(table->view, offset);
		return WALK_ON;
	}
	if (table->state == TABLE_ABSENT ||
	    (table->state == TABLE_FAILED && table->retry_at < clock_now())) {
		int r = module_ask(module, &(struct module_question){
						   module->registry->table_worker, REQUEST_TABLE,
						   .handler = on_table, .context = module });

		if (r < 0)
			table_fail(module, r);
		else
			table->state = TABLE_BUILDING;
	}
	return table->state == TABLE_FAILED ? table->failure : STOP_TABLE_PENDING;
}

bool module_table_failed(const struct module *module)
{
	return module->table.state == TABLE_FAILED || module->file.unreachable;
}

void module_table_forgive(struct module *module)
{
	if (module->table.state == TABLE_FAILED && module->table.retry_at != NEVER)
		table_drop(module);
}

void module_table_move_in(struct module *module, void *kernel_memory)
{
	struct table view = { kernel_memory, module->table.view.size };

	memcpy(kernel_memory, module->table.view.words, view.size);
	table_drop(module);
	module->table =
		(struct module_table){ .state = TABLE_READY, .view = view, .resident = true };
}

void module_table_move_out(struct module *module)
{
	struct table view = module->table.view;
	void *copy = has_room(module->registry, view.size) ? malloc(view.size) : NULL;

	table_drop(module);
	if (copy)
		table_keep(module,
			   (struct table){ memcpy(copy, view.words, view.size), view.size });
}

struct code_request {
	struct module *module;
	size_t number;
};

static void on_code(void *context, struct message *reply)
{
	CLEANUP(freep) struct code_request *request = context;
	struct module_code *code = &request->module->code;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	uint64_t bytes = reader_u64(&body);

	code->words.items[request->number] =
		(struct code_word){ body.failed ? STOP_UNREADABLE : WALK_ON, bytes };
	code->in_flight--;
	waiters_wake(&request->module->waiters);
}

static enum stop ask_code(struct module *module, uint64_t offset, size_t number)
{
	CLEANUP(freep) struct code_request *request = malloc(sizeof(*request));
	struct module_question question = { module->registry->table_worker, REQUEST_CODE,
					    .handler = on_code, .context = request };

	if (!request)
		return STOP_UNREADABLE;
	*request = (struct code_request){ module, number };
	buffer_append(&question.body, &offset, sizeof(offset));
	if (module_ask(module, &question) < 0)
		return STOP_UNREADABLE;
	request = NULL;
	module->code.in_flight++;
	return STOP_TABLE_PENDING;
}

static void code_release(struct module_code *code)
{
	intern_release(&code->offsets);
	free(code->words.items);
	*code = (struct module_code){ 0 };
}

enum stop module_code(struct module *module, uint64_t offset, uint64_t *ret)
{
	struct module_code *code = &module->code;
	int number = intern_find(&code->offsets, &offset, sizeof(offset));

	if (number < 0) {
		if (code->words.count >= MAX_CODE_WORDS && code->in_flight)
			return STOP_TABLE_PENDING;
		if (code->words.count >= MAX_CODE_WORDS)
			code_release(code);
		if (array_reserve(&code->words, 1) < 0)
			return STOP_UNREADABLE;
		number = intern_add(&code->offsets, &offset, sizeof(offset));
		if (number < 0)
			return STOP_UNREADABLE;
		code->words.items[code->words.count++] =
			(struct code_word){ ask_code(module, offset, number) };
	}
	*ret = code->words.items[number].bytes;
	return code->words.items[number].stop;
}

void module_unwinding_release(struct module *module)
{
	table_drop(module);
	code_release(&module->code);
}
