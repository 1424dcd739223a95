#include "host/image/unwinding.h"

#include "base/clock.h"
#include "base/log.h"
#include "host/file/file.h"
#include "host/image/debug_frame.h"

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

static void table_accept(struct module *module, struct buffer *reply, size_t size)
{
	void *words = buffer_take(reply).data;
	void *shrunk = realloc(words, size);

	make_room(module->registry, size);
	table_keep(module, (struct table){ shrunk ? shrunk : words, size });
	module->registry->tables_compiled++;
	log_debug(0, "table of %s: %zu bytes", module->path, size);
}

static reply_handler on_table;

/* `debug_frame` is NULL until one has been looked for. */
static void table_ask(struct module *module, const struct buffer *debug_frame)
{
	struct module_question question = { module->registry->table_worker, REQUEST_TABLE,
					    .handler = on_table, .context = module };

	buffer_append(&question.body, &(uint8_t){ debug_frame != NULL }, 1);
	if (debug_frame)
		buffer_append(&question.body, debug_frame->data, debug_frame->size);
	module->table =
		(struct module_table){ .state = debug_frame ? TABLE_REBUILDING : TABLE_BUILDING };

	int r = module_ask(module, &question);

	if (r < 0)
		table_fail(module, r);
}

static void on_debug_frame(struct module *module, const struct buffer *section)
{
	table_ask(module, section);
	if (module->table.state == TABLE_FAILED)
		waiters_wake(&module->waiters);
}

static void on_table(void *context, struct message *reply)
{
	struct module *module = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct debug_link link;
	struct table view = { (const void *)body.data,
			      body.size - sizeof(struct layout) - sizeof(link) };

	reader_seek(&body, view.size);

	bool is_valid = module_set_layout(module, &body) && table_valid(view);

	reader_copy(&body, &link, sizeof(link));
	if (reply->code < 0 || !is_valid) {
		table_fail(module, reply->code < 0 ? reply->code : -EBADMSG);
	} else if (link.kind == DEBUG_LINK_SEPARATE && module->table.state == TABLE_BUILDING) {
		debug_frame_find(module, &link, on_debug_frame);
		return;
	} else {
		table_accept(module, &reply->body, view.size);
	}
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
	    (table->state == TABLE_FAILED && table->retry_at < clock_now()))
		table_ask(module, NULL);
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
	if (module_failure_passes(reply->code))
		code->retry_at = clock_now() + RETRY_PAUSE;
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
	if (module_ask(module, &question) < 0) {
		module->code.retry_at = clock_now() + RETRY_PAUSE;
		return STOP_UNREADABLE;
	}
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

	if (code->retry_at && !code->in_flight && code->retry_at < clock_now())
		code_release(code);

	int number =
		code->words.items ? intern_find(&code->offsets, &offset, sizeof(offset)) : -ENOENT;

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
