#include "host/image/batch.h"

#include "base/clock.h"
#include "binary/symbol/part.h"

static int compare_places(const void *left, const void *right)
{
	const struct batch_item *a = left, *b = right;

	return COMPARE(a->place, b->place);
}

struct batch *batch_new(struct module *module, void (*ask_for_more)(struct module *module))
{
	struct names *names = module->names;
	size_t count = MIN(names->queue.count, MAX_BATCH);
	struct batch *batch = malloc(sizeof(*batch) + count * sizeof(*batch->items));

	if (!batch)
		return NULL;
	*batch = (struct batch){ module_borrow(module), names, clock_now(),
				 ask_for_more,		names, .left = count,
				 .count = count };
	names->references++;
	names->in_batch = true;
	for (size_t i = 0; i < count; i++) {
		uint32_t number = names->queue.items[i];

		batch->items[i] =
			(struct batch_item){ *(const uint64_t *)intern_data(&names->places, number),
					     number };
	}
	names->queue.count -= count;
	memmove(names->queue.items, names->queue.items + count,
		names->queue.count * sizeof(*names->queue.items));
	qsort(batch->items, count, sizeof(*batch->items), compare_places);
	return batch;
}

struct buffer batch_places(const struct batch *batch)
{
	struct buffer places = { 0 };

	for (size_t i = 0; i < batch->count; i++)
		if (!batch->items[i].is_answered)
			buffer_append(&places, &batch->items[i].place, sizeof(uint64_t));
	return places;
}

struct parser_question batch_question(struct batch *batch,
				      void (*handler)(void *batch, struct parser_reply reply))
{
	return (struct parser_question){ batch->module, batch->source, batch_places(batch),
					 .handler = handler, .context = batch };
}

static struct batch_item *first_from(struct batch *batch, uint64_t place)
{
	size_t low = 0, high = batch->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (batch->items[middle].place < place)
			low = middle + 1;
		else
			high = middle;
	}
	return batch->items + low;
}

static void take_part(struct batch *batch, const struct part *part)
{
	struct symbol_answer answer;

	for (struct batch_item *item = first_from(batch, part->header.start);
	     item < batch->items + batch->count && part_has(part, item->place); item++) {
		struct name *name = &batch->names->answers.items[item->number];

		if (item->is_answered)
			continue;
		part_find(part, item->place, &answer);
		names_store(batch->names, name, &answer);
		if (batch->error)
			name->kind = NAME_MISSED;
		item->is_answered = true;
		batch->left--;
	}
}

bool batch_take(struct batch *batch, struct reader parts)
{
	size_t left = batch->left;

	for (struct part part; reader_left(&parts) && part_read(&parts, &part);)
		take_part(batch, &part);
	return batch->left < left;
}

void batch_end(struct batch *batch, int error)
{
	struct module *module = batch->module;
	struct names *names = batch->names;

	for (const struct batch_item *item = batch->items; item < batch->items + batch->count;
	     item++) {
		struct name *name = &names->answers.items[item->number];

		name->queued = false;
		name->asked_at = batch->asked_at;
		if (!item->is_answered)
			name->kind = error ? NAME_MISSED : NAME_LASTING;
	}
	if (error || batch->error)
		retry_fail(&module->naming, batch->error ?: error, module_now(module));
	else if (!retry_error(&module->naming, module_now(module)))
		module->naming = (struct retry){ 0 };
	names->in_batch = false;
	if (batch->asked_at < names->stale_before) {
		names_refresh(names);
		module_wants_names(module);
	}
	if (batch->count == MAX_BATCH)
		batch->ask_for_more(module);
	names_unref(names);
	module_return(module);
	free(batch);
}
