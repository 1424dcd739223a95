#include "host/image/index.h"

#include "base/clock.h"
#include "binary/symbol/part.h"
#include "host/image/debug_files.h"

/* In parts. */
#define SMALL 32
#define MIDDLING 1024
#define SWEEP_STEP 16

#define BUSY_TICKS 3
#define MAX_WRITES_AHEAD 256

static struct digest part_key(const struct names *names, uint64_t start)
{
	return digest_derive(&names->key, "part", &start, sizeof(start));
}

/* The start of the first part at or after `place`, itself a start, that has code; or NEVER. */
static uint64_t next_part(const struct layout *layout, uint32_t part_size, uint64_t place)
{
	for (const struct code_segment *code = layout->segments;
	     code < layout->segments + layout->segment_count; code++)
		if (place < code->offset + code->size)
			return MAX(place, code->offset - code->offset % part_size);
	return NEVER;
}

static uint64_t part_count(const struct module *module, const struct names *names)
{
	const struct layout *layout = module_layout(module);
	uint64_t count = 0;

	for (size_t i = 0; i < layout->segment_count; i++)
		count += MIN(layout->segments[i].size / names->part_size, MIDDLING) + 1;
	return count;
}

static int compare_places(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Adds the next parts that have not been swept. */
static void ask_ahead(struct parser_question *question, size_t count)
{
	const struct layout *layout = module_layout(question->module);
	struct names *names = question->names;

	while (count-- &&
	       (names->swept_to = next_part(layout, names->part_size, names->swept_to)) != NEVER) {
		buffer_append(&question->places, &names->swept_to, sizeof(uint64_t));
		names->swept_to += names->part_size;
	}
	if (question->places.size)
		qsort(question->places.data, question->places.size / sizeof(uint64_t),
		      sizeof(uint64_t), compare_places);
}

static void keep_parts(struct module *module, const struct names *names, struct parser_reply reply)
{
	struct part part;

	if (!names->is_cached || (reply.flags & NAMES_DOUBTFUL))
		return;
	while (reader_left(&reply.parts) && part_read(&reply.parts, &part)) {
		if (part.header.size != names->part_size)
			continue;

		struct digest key = part_key(names, part.header.start);

		cache_put(&module->registry->cache, &key, part.bytes.data, part.bytes.size);
	}
}

static void ask(struct batch *batch);
static void compile(struct batch *batch);

/* A debug file that fails must not cost the names in the module's own. */
static void on_compiled(void *context, struct parser_reply reply)
{
	struct batch *batch = context;

	if (!reply.error && batch_take(batch, reply.parts)) {
		keep_parts(batch->module, batch->source, reply);
		compile(batch);
	} else if (batch->source->parent) {
		batch->error = reply.error ?: -EPROTO;
		batch->source = batch->source->parent;
		ask(batch);
	} else {
		batch_end(batch, reply.error ?: -EPROTO);
	}
}

static void compile(struct batch *batch)
{
	struct names *source = batch->source;

	if (!batch->left) {
		batch_end(batch, 0);
		return;
	}

	struct parser_question question = batch_question(batch, on_compiled);

	source->is_incomplete =
		source->is_cached && cache_takes_values(&batch->module->registry->cache);
	if (source->is_incomplete && part_count(batch->module, source) <= SMALL)
		ask_ahead(&question, 2 * SMALL);
	parser_ask(&question);
}

static void on_cached(void *context, struct message *reply)
{
	struct batch *batch = context;

	if (reply->code == 0)
		batch_take(batch, reader_of(reply->body.data, reply->body.size));
	if (--batch->awaited == 0)
		compile(batch);
}

static void ask(struct batch *batch)
{
	const struct names *source = batch->source;
	uint64_t last = NEVER;

	if (!source->part_size || module_is_named_later(batch->module)) {
		batch_end(batch, source->part_size ? 0 : batch->module->naming.error ?: -ENOMEM);
		return;
	}
	for (size_t i = 0; source->is_cached && i < batch->count; i++) {
		uint64_t start = batch->items[i].place - batch->items[i].place % source->part_size;

		if (batch->items[i].is_answered || start == last)
			continue;

		struct digest key = part_key(source, last = start);

		batch->awaited +=
			cache_get(&batch->module->registry->cache, &key, on_cached, batch) == 0;
	}
	if (!batch->awaited)
		compile(batch);
}

const struct supplier index_supplier = {
	.ask = ask,
	.prepare = debug_files_prepare,
	.is_awaited = debug_files_awaited,
};

/* One step. A mark in the cache says that it has been taken, so a restart takes only the rest. */
struct sweep {
	struct module *module;
	struct names *names; /* the module's at the start, which it keeps or has as an ancestor */
	struct digest mark;
	struct parser_question question;
};

static void end_step(struct sweep *sweep)
{
	struct module *module = sweep->module;

	free(sweep);
	module->registry->is_sweeping = false;
	index_sweep(module);
	module_return(module);
}

static void on_swept(void *context, struct parser_reply reply)
{
	struct sweep *sweep = context;

	keep_parts(sweep->module, sweep->names, reply);
	if (reply.error || (reply.flags & NAMES_DOUBTFUL))
		sweep->names->swept_to = NEVER;
	else
		cache_put(&sweep->module->registry->cache, &sweep->mark, "", 1);
	end_step(sweep);
}

static void on_mark(void *context, struct message *reply)
{
	struct sweep *sweep = context;

	if (reply->code < 0 && sweep->question.places.size) {
		parser_ask(&sweep->question);
		return;
	}
	buffer_release(&sweep->question.places);
	end_step(sweep);
}

/* A new file that was sampled only in passing is most often a build's, and is not seen again. */
static bool is_due(const struct module *module)
{
	return module->busy_ticks >= BUSY_TICKS ||
	       (module->sampled_at + BUSY_TICKS * SECOND < module_now(module) &&
		module->file.identity.modified + HOUR < clock_read(CLOCK_REALTIME));
}

/* One short request at a time, so that those which a profile waits for are not held up. */
void index_sweep(struct module *module)
{
	struct modules *registry = module->registry;
	struct names *names = module->names;

	if (!names->is_incomplete || names->swept_to == NEVER || module->debug.choice ||
	    !registry->config.compiles_ahead || registry->is_sweeping ||
	    !cache_takes_values(&registry->cache) || registry->cache.writes > MAX_WRITES_AHEAD ||
	    part_count(module, names) > MIDDLING || !is_due(module))
		return;

	struct sweep *sweep = malloc(sizeof(*sweep));

	if (!sweep)
		return;
	*sweep = (struct sweep){
		module_borrow(module),
		names,
		digest_derive(&names->key, "swept", &names->swept_to, sizeof(names->swept_to)),
		{ module, names, .is_ahead = true, .handler = on_swept, .context = sweep },
	};
	registry->is_sweeping = true;
	ask_ahead(&sweep->question, SWEEP_STEP);
	if (cache_get(&registry->cache, &sweep->mark, on_mark, sweep) < 0)
		parser_ask(&sweep->question);
}
