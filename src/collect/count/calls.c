#include "collect/count/calls.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/tally/tally.h"
#include "host/file/proc_maps.h"
#include "host/image/identify.h"
#include "host/image/names.h"
#include "profile/stored.h"

static int out_of_memory(void)
{
	return log_error(-ENOMEM, "cannot hold the counts: %m");
}

int calls_init(struct calls *calls, const struct naming *naming)
{
	static const struct profile_type type = { "calls", "count" };
	int r = errand_init(&calls->errand, naming, NULL);

	if (r >= 0)
		r = profile_new(&type, 1, &calls->profile);
	return r < 0 ? log_error(r, "cannot prepare to name functions: %m") : 0;
}

void calls_release(struct calls *calls)
{
	errand_close(&calls->errand);
	for (size_t i = 0; i < calls->binaries.count; i++) {
		struct called_binary *binary = calls->binaries.items[i];

		module_unref(binary->module);
		closep(&binary->fd);
		free(binary->functions.items);
		free(binary);
	}
	errand_release(&calls->errand);
	profile_free(calls->profile);
	free(calls->binaries.items);
	free(calls->functions.items);
}

static int compare_extents(const void *left, const void *right)
{
	const struct function_extent *a = left, *b = right;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(b->size, a->size);
}

static void tidy(function_list *list)
{
	size_t kept = 0;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_extents);
	for (size_t i = 0; i < list->count; i++)
		if (!kept || list->items[kept - 1].offset != list->items[i].offset)
			list->items[kept++] = list->items[i];
	list->count = kept;
}

struct matching {
	struct module *module;
	function_list *list;
	bool answered;
	bool found;
	int error;
};

static void on_matches(void *context, struct message *reply)
{
	struct matching *matching = context;
	struct reader body = reader_of(reply->body.data, reply->body.size);
	struct function_extent extent;
	struct layout layout;

	reader_copy(&body, &layout, sizeof(layout));
	matching->answered = true;
	matching->error = MIN(reply->code, 0);
	if (!matching->error &&
	    (body.failed || !image_set_layout(matching->module->image, &layout)))
		matching->error = -EBADMSG;
	matching->found = reader_left(&body) > 0;
	while (!matching->error && reader_left(&body) >= sizeof(extent)) {
		reader_copy(&body, &extent, sizeof(extent));
		if (layout_at_offset(&layout, extent.offset))
			matching->error = array_push(matching->list, extent);
	}
	tidy(matching->list);
}

/* The worker's own deadline sees to it that the wait ends. */
static int match(struct calls *calls, struct module *module, const char *glob, function_list *list)
{
	struct matching matching = { module, list };
	struct file_question question = { calls->errand.modules->table_worker, REQUEST_FUNCTIONS,
					  .handler = on_matches, .context = &matching };

	buffer_append_string(&question.body, glob);

	int r = file_ask(&module->file, &question);

	while (r == 0 && !matching.answered)
		errand_wait(&calls->errand);
	return r < 0 ? r : matching.error ? matching.error : matching.found;
}

int called_binary_match(struct calls *calls, struct called_binary *binary, const char *glob,
			function_list *list)
{
	int r = match(calls, binary->module, glob, list);

	return r < 0 ? log_error(r, "cannot read the symbols of %s: %m", binary->module->path) : r;
}

static int open_expected(const char *path, const struct file_identity *expected,
			 struct file_identity *ret)
{
	CLEANUP(closep) int path_fd = open(path, O_PATH | O_CLOEXEC);
	CLEANUP(closep) int fd = path_fd < 0 ? last_error() : proc_reopen(path_fd);

	if (fd < 0)
		return fd;

	struct file_identity identity = file_identity_of(fd);

	if (expected && (identity.inode != expected->inode || identity.size != expected->size ||
			 identity.modified != expected->modified))
		return -ESTALE;
	file_identity_vouch(&identity, fd);
	*ret = identity;
	return take_fd(&fd);
}

static int read_binary(struct calls *calls, struct called_binary *binary)
{
	int envelope = envelope_seal(binary->fd);

	if (envelope < 0)
		return envelope;
	module_hold(binary->module, envelope);
	while (!module_identify(binary->module))
		errand_wait(&calls->errand);
	if (!binary->module->image)
		return -ENOMEM;

	int r = match(calls, binary->module, "*", &binary->functions);

	return MIN(r, 0);
}

struct called_binary *calls_binary(struct calls *calls, const char *path,
				   const struct file_identity *expected, int *ret_problem)
{
	/* No real file was changed at the end of time. */
	struct file_identity identity = { .inode = calls->binaries.count, .changed = NEVER };
	CLEANUP(closep) int fd = open_expected(path, expected, &identity);
	int problem = MIN(fd, 0);

	for (size_t i = 0; i < calls->binaries.count; i++) {
		struct called_binary *known = calls->binaries.items[i];

		if (memcmp(&known->module->file.identity, &identity, sizeof(identity)) == 0) {
			*ret_problem = known->module->file.unreachable ? -ENOEXEC : 0;
			return known;
		}
	}

	CLEANUP(freep) struct called_binary *binary = calloc(1, sizeof(*binary));
	struct file_id id = { identity.device, identity.inode };

	if (!binary || array_reserve(&calls->binaries, 1) < 0 ||
	    !(binary->module = modules_get(calls->errand.modules, &identity, path, &id))) {
		out_of_memory();
		return NULL;
	}
	binary->fd = problem ? -1 : take_fd(&fd);
	*ret_problem = problem ? problem : read_binary(calls, binary);
	binary->module->file.unreachable = *ret_problem < 0;
	return calls->binaries.items[calls->binaries.count++] = TAKE(binary);
}

struct called_binary *calls_binary_or_warn(struct calls *calls, const char *path,
					   const struct file_identity *expected)
{
	int problem = 0;
	struct called_binary *binary = calls_binary(calls, path, expected, &problem);

	if (problem == -ESTALE)
		log_warning(0, "%s has changed since it ran, so its functions have no names", path);
	else if (problem)
		log_warning(problem, "cannot read %s, so its functions have no names: %m", path);
	return binary;
}

const struct function_extent *called_binary_function(const struct called_binary *binary,
						     uint64_t offset)
{
	const struct function_extent *functions = binary->functions.items;
	size_t low = 0, high = binary->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset - functions[low - 1].offset < functions[low - 1].size
		       ? &functions[low - 1]
		       : NULL;
}

struct phrase called_binary_name(struct calls *calls, const struct called_binary *binary,
				 uint64_t offset)
{
	struct symbol_answer answer;

	errand_name(&calls->errand, binary->module, offset, &answer);
	return answer.count ? phrase_format("%s", answer.lines[answer.count - 1].name)
			    : phrase_format("0x%" PRIx64, answer.address);
}

int calls_add(struct calls *calls, struct called_function function)
{
	const struct function_extent *extent =
		function.binary ? called_binary_function(function.binary, function.offset) : NULL;

	if (extent) {
		function.run_time_address -= function.offset - extent->offset;
		function.offset = extent->offset;
		function.size = extent->size;
	}
	return function.count && array_push(&calls->functions, function) < 0 ? out_of_memory() : 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct called_function *a = left, *b = right;
	int order = COMPARE(a->binary ? a->binary->module->id : 0,
			    b->binary ? b->binary->module->id : 0);

	return order ? order : COMPARE(a->offset, b->offset);
}

static int compare_counts(const void *left, const void *right)
{
	const struct called_function *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : compare_places(a, b);
}

static void sum_and_sort(struct calls *calls)
{
	struct called_function *functions = calls->functions.items;
	size_t last = 0;

	if (!calls->functions.count)
		return;
	qsort(functions, calls->functions.count, sizeof(*functions), compare_places);
	for (size_t i = 1; i < calls->functions.count; i++) {
		if (compare_places(&functions[last], &functions[i]))
			functions[++last] = functions[i];
		else if (__builtin_add_overflow(functions[last].count, functions[i].count,
						&functions[last].count))
			functions[last].count = UINT64_MAX;
	}
	calls->functions.count = last + 1;
	qsort(functions, calls->functions.count, sizeof(*functions), compare_counts);
}

static bool want_names(const struct calls *calls)
{
	bool all_here = true;

	for (size_t i = 0; i < calls->functions.count; i++) {
		const struct called_function *function = &calls->functions.items[i];

		if (function->binary)
			all_here &= module_name_want(function->binary->module, function->offset);
	}
	return all_here;
}

static int add_location(struct profile *profile, const struct called_function *function)
{
	static const struct profile_line unknown = { "[unknown]" };
	struct symbol_answer answer;

	if (!function->binary)
		return profile_add_location(profile, &(struct profile_location){ FRAME_MARKER,
										 .lines = &unknown,
										 .line_count = 1 });

	struct module *module = function->binary->module;

	module_name(module, function->offset, &answer);
	/* What is inlined at the function's first instruction was not called. */
	if (answer.count > 1) {
		answer.lines[0] = answer.lines[answer.count - 1];
		answer.count = 1;
	}
	return tally_add_location(profile, module, function->offset, &answer);
}

int calls_finish(struct calls *calls)
{
	sum_and_sort(calls);
	while (!want_names(calls))
		errand_wait(&calls->errand);
	for (size_t i = 0; i < calls->functions.count; i++) {
		struct called_function *function = &calls->functions.items[i];
		int r = add_location(calls->profile, function);

		function->location = r;
		if (r >= 0)
			r = profile_add_sample(calls->profile, &function->location, 1, NULL, 0,
					       &(int64_t){ (int64_t)function->count });
		if (r < 0)
			return log_error(r, "cannot add up the counts: %m");
	}
	return 0;
}

struct table_of_calls {
	const struct calls *calls;
	const char *nothing; /* in text, every column needs a word */
};

static void put_row(struct grid *grid, size_t row, const void *context)
{
	const struct table_of_calls *table = context;
	const struct profile *profile = table->calls->profile;
	struct called_function function = { 0 };
	const char *binary = "", *name = "";
	CLEANUP(freep) char *source = NULL;
	uint64_t address = 0;

	if (row != GRID_HEADER) {
		function = table->calls->functions.items[row];

		const struct stored_location *location =
			profile_location(profile, function.location);
		struct stored_line line = location->lines[0];
		const char *file =
			profile_string(profile, profile_function(profile, line.function)->file);

		address = location->address;
		binary = profile_string(profile, profile_mapping(profile, location->mapping)->path);
		name = profile_line_name(profile, line);
		if (*file && asprintf(&source, "%s:%u", file, line.line) < 0)
			source = NULL;
	}
	grid_number(grid, "count", phrase_format("%" PRIu64, function.count).text);
	grid_text(grid, "address", phrase_format("0x%" PRIx64, function.run_time_address).text);
	grid_text(grid, "file_address", phrase_format("0x%" PRIx64, address).text);
	grid_number(grid, "size",
		    function.size ? phrase_format("%" PRIu64, function.size).text : table->nothing);
	grid_text(grid, "binary", *binary ? binary : table->nothing);
	grid_text(grid, "source", source ? source : table->nothing);
	grid_text(grid, "function", name);
}

void calls_write_table(const struct calls *calls, enum grid_style style, FILE *out)
{
	struct table_of_calls table = { calls, style == GRID_TEXT ? "-" : "" };

	grid_write(style, calls->functions.count, put_row, &table, out);
}
