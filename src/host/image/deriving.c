/*
 * Patches a table when a walk comes to code that is unread. A worker follows the instructions of
 * that part alone, so code that is never sampled costs nothing.
 */
#include "base/clock.h"
#include "base/log.h"
#include "binary/unwind/patch.h"
#include "host/image/unwinding.h"

/* All deriving together may take one part in so many of a CPU, and save up for so long. */
#define CPU_SHARE 10
#define SAVINGS (2 * MINUTE)

struct derivation {
	struct module *module;
	struct image *image; /* a reference */
	struct patch_range range;
};

static void charge(struct module *module, uint64_t cpu_time)
{
	uint64_t *paid_until = &module->registry->deriving_paid_until;

	*paid_until = MAX(*paid_until, module_now(module)) + CPU_SHARE * MIN(cpu_time, SECOND);
}

/* Meanwhile the table may have been dropped, or patched by way of another module. */
static int apply(const struct derivation *derivation, struct table patch)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	struct patch_range range = derivation->range;
	struct table table = derivation->image->table;

	if (!table.words || table_find(table, range.start).kind != RULE_UNREAD)
		return 0;

	int r = patch_splice(table, range, patch, &bytes);
	if (r < 0)
		return r;

	size_t size = bytes.size;
	void *words = buffer_take(&bytes).data;

	image_replace_table(derivation->image,
			    (struct table){ realloc(words, size) ?: words, size },
			    module_now(derivation->module));
	return 0;
}

static int take_patch(const struct derivation *derivation, const struct buffer *reply)
{
	struct reader reader = reader_of(reply->data, reply->size);
	struct table patch = { (const void *)reply->data, reply->size - sizeof(uint64_t) };

	reader_seek(&reader, patch.size);
	charge(derivation->module, reader_u64(&reader));
	return reader.failed || !table_valid(patch) ? -EBADMSG : apply(derivation, patch);
}

static void on_derived(void *context, struct message *reply)
{
	CLEANUP(freep) struct derivation *derivation = context;
	struct module *module = derivation->module;
	int r = reply->code < 0 ? reply->code : take_patch(derivation, &reply->body);

	if (r < 0)
		log_debug(r, "cannot derive rows for %s: %m", module->path);
	if (error_is_of_content(r))
		r = apply(derivation, (struct table){ 0 });
	if (r < 0)
		retry_fail(&module->table.deriving, r, module_now(module));
	module->table.is_deriving = false;
	image_unref(derivation->image);
	waiters_wake(&module->waiters);
	module_return(module);
}

bool module_derive(struct module *module, uint64_t offset)
{
	if (module->table.is_deriving)
		return true;
	if (retry_error(&module->table.deriving, module_now(module)) ||
	    module->registry->deriving_paid_until > module_now(module) + SAVINGS)
		return false;

	CLEANUP(freep) struct derivation *derivation = malloc(sizeof(*derivation));
	struct file_question question = { module->registry->table_worker, REQUEST_PATCH,
					  .handler = on_derived, .context = derivation };
	struct image *image = module_table_image(module);

	if (!derivation)
		return false;
	*derivation = (struct derivation){ module, image, patch_range_at(image->table, offset) };
	buffer_append(&question.body, &derivation->range, sizeof(derivation->range));

	int r = file_ask(&module->file, &question);

	if (r < 0) {
		retry_fail(&module->table.deriving, r, module_now(module));
		return false;
	}
	derivation = NULL;
	image->references++;
	module_borrow(module)->table.is_deriving = true;
	return true;
}
