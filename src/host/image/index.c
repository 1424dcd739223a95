#include "host/image/index.h"

#include "base/clock.h"
#include "binary/symbol/part.h"
#include "host/cache/parts.h"
#include "host/image/debug_files.h"

/* In parts. */
#define SMALL 32
#define MIDDLING 1024
#define SWEEP_STEP 16

#define BUSY_TICKS 3
#define MAX_WRITES_AHEAD 256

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

/* Adds the next parts that have not been swept, and says how many. */
static size_t ask_ahead(struct parser_question *question, size_t most)
{
	const struct layout *layout = module_layout(question->module);
	struct names *names = question->names;
	size_t count = 0;

	while (count < most &&
	       (names->swept_to = next_part(layout, names->part_size, names->swept_to)) != NEVER) {
		buffer_append(&question->places, &names->swept_to, sizeof(uint64_t));
		names->swept_to += names->part_size;
		count++;
	}
	if (question->places.size)
		qsort(question->places.data, question->places.size / sizeof(uint64_t),
		      sizeof(uint64_t), compare_places);
	return count;
}

/* Returns how many. */
static size_t keep_parts(struct module *module, const struct names *names,
			 struct parser_reply reply)
{
	struct part part;
	size_t count = 0;

	if (!names->is_cached || (reply.flags & NAMES_DOUBTFUL))
		return 0;
	while (reader_left(&reply.parts) && part_read(&reply.parts, &part)) {
		if (part.header.size != names->part_size)
			continue;

		struct digest key = parts_key(&names->key, part.header.start);

		cache_put(&module->registry->cache, &key, part.bytes.data, part.bytes.size);
		count++;
	}
	return count;
}

/* Only the cache can say whether it has taken them all, so the next answer tells. */
static void mark_whole(struct module *module, const struct names *names)
{
	struct digest mark = parts_mark(&names->key);

	cache_put(&module->registry->cache, &mark, NULL, 0);
}

static void ask(struct batch *batch);
static void compile(struct batch *batch);

/* A debug file that fails must not cost the names in the module's own. */
static void on_compiled(void *context, struct parser_reply reply)
{
	struct batch *batch = context;

	if (!reply.error && batch_take(batch, reply.parts)) {
		if (keep_parts(batch->module, batch->source, reply) >= batch->all_parts &&
		    batch->all_parts)
			mark_whole(batch->module, batch->source);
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
	source->is_whole = false;
	batch->all_parts = 0;
	if (source->is_incomplete && !source->swept_to &&
	    part_count(batch->module, source) <= SMALL)
		batch->all_parts = ask_ahead(&question, 2 * SMALL);
	parser_ask(&question);
}

static enum parts_state state_in(const struct message *reply, struct reader *ret_parts)
{
	*ret_parts = reader_of(reply->body.data, reply->body.size);
	return reply->code < 0 ? PARTS_MISSING : reader_u32(ret_parts);
}

static void on_cached(void *context, struct message *reply)
{
	struct batch *batch = context;
	struct reader parts;
	enum parts_state state = state_in(reply, &parts);

	batch->module->registry->parts_awaited--;
	batch->source->is_whole = state == PARTS_WHOLE;
	if (batch_take(batch, parts) && batch->left && state != PARTS_MISSING)
		ask(batch);
	else
		compile(batch);
}

static void ask(struct batch *batch)
{
	const struct names *source = batch->source;

	if (!source->part_size || module_is_named_later(batch->module)) {
		batch_end(batch, source->part_size ? 0 : batch->module->naming.error ?: -ENOMEM);
		return;
	}
	if (!source->is_cached) {
		compile(batch);
		return;
	}

	CLEANUP(buffer_release) struct buffer places = batch_places(batch);

	if (cache_get_parts(&batch->module->registry->cache, &source->key, source->part_size,
			    &places, on_cached, batch) < 0)
		compile(batch);
	else
		batch->module->registry->parts_awaited++;
}

static bool can_wait(const struct module *module, UNUSED uint64_t place)
{
	return module->names->is_whole;
}

const struct supplier index_supplier = {
	.ask = ask,
	.can_wait = can_wait,
	.prepare = debug_files_prepare,
	.is_awaited = debug_files_awaited,
};

/* One step. It looks in the cache first, so a restart compiles only what is missing. */
struct sweep {
	struct module *module;
	struct names *names; /* the module's at the start, which it keeps or has as an ancestor */
	struct parser_question question;
	size_t part_count;
};

static void end_step(struct sweep *sweep, bool has_failed)
{
	struct module *module = sweep->module;

	if (has_failed)
		sweep->names->swept_to = NEVER;
	else if (sweep->names->swept_to == NEVER && !sweep->names->has_holes)
		mark_whole(module, sweep->names);
	free(sweep);
	module->registry->is_sweeping = false;
	index_sweep(module);
	module_return(module);
}

static void on_swept(void *context, struct parser_reply reply)
{
	struct sweep *sweep = context;

	if (keep_parts(sweep->module, sweep->names, reply) < sweep->part_count)
		sweep->names->has_holes = true;
	end_step(sweep, reply.error || (reply.flags & NAMES_DOUBTFUL));
}

static void on_looked(void *context, struct message *reply)
{
	struct sweep *sweep = context;

	if (state_in(reply, &(struct reader){ 0 }) == PARTS_MISSING && sweep->part_count) {
		parser_ask(&sweep->question);
		return;
	}
	buffer_release(&sweep->question.places);
	end_step(sweep, false);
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
		{ module, names, .is_ahead = true, .handler = on_swept, .context = sweep },
	};
	registry->is_sweeping = true;
	sweep->part_count = ask_ahead(&sweep->question, SWEEP_STEP);
	if (cache_get_parts(&registry->cache, &names->key, names->part_size,
			    &sweep->question.places, on_looked, sweep) < 0)
		parser_ask(&sweep->question);
}
