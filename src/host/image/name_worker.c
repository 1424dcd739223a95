/* The worker that names addresses. It keeps the symbols of the modules last asked about. */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/list.h"
#include "binary/elf/binary.h"
#include "binary/symbol/symbols.h"
#include "host/helper/role.h"
#include "runtime/kernel/kernel_names.h"

#define MAX_KEPT_BYTES (192 * MIB)
#define MAX_KEPT_MODULES 256
#define KEEP_TIME (10 * MINUTE)
#define SEARCH_TIME (5 * SECOND) /* in which a debug file may follow */
#define MAX_JIT_ROUNDS 16	 /* of 32 MiB */

struct kept {
	struct list link;
	uint64_t module;
	uint64_t used_at;
	bool awaits_file;
	unsigned supplied; /* 1 << the kind of each debug file taken */
	struct layout layout;
	struct symbols *symbols;
};

static struct list kept_modules = { &kept_modules, &kept_modules }; /* least recently used first */

static void kept_free(struct kept *kept)
{
	list_remove(&kept->link);
	symbols_free(kept->symbols);
	free(kept);
}
DEFINE_CLEANUP(struct kept *, kept_free)

static void trim(const struct kept *latest)
{
	size_t bytes = 0, count = 0;

	list_for_each(struct kept, kept, &kept_modules, link) {
		bytes += symbols_footprint(kept->symbols);
		count++;
	}
	list_for_each(struct kept, kept, &kept_modules, link) {
		uint64_t idle = latest->used_at - kept->used_at;

		if (kept == latest ||
		    (bytes <= MAX_KEPT_BYTES && count <= MAX_KEPT_MODULES && idle < KEEP_TIME))
			break;
		if (kept->awaits_file && idle < SEARCH_TIME)
			continue;
		bytes -= symbols_footprint(kept->symbols);
		count--;
		kept_free(kept);
	}
}

static int read_layout(int file, struct layout *ret)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int r = file < 0 ? -EBADF : binary_open(file, &binary);

	if (r == 0)
		*ret = binary->layout;
	return r;
}

static int find_or_load(const struct names_request *request, int file, struct kept **ret)
{
	list_for_each(struct kept, kept, &kept_modules, link)
		if (kept->module == request->module) {
			*ret = kept;
			return 0;
		}
	if (request->source == NAMES_DEBUG_FILE)
		return -ESRCH;

	CLEANUP(kept_freep) struct kept *kept = calloc(1, sizeof(*kept));
	int r;

	if (!kept)
		return -ENOMEM;
	kept->module = request->module;
	if (request->source == NAMES_JIT)
		r = symbols_for_jit(&kept->symbols);
	else
		r = read_layout(file, &kept->layout) ?: symbols_from_elf(file, &kept->symbols);
	if (r == 0)
		*ret = TAKE(kept);
	return r;
}

/* These two return flags for the reply. */

static uint32_t take_debug_file(struct kept *kept, int file)
{
	const struct debug_link *wanted = symbols_wanted(kept->symbols);
	unsigned kind = wanted ? 1U << wanted->kind : 0;

	if (symbols_supply(kept->symbols, file) < 0)
		return 0;
	kept->supplied |= kind;
	return NAMES_TOOK_FILE;
}

static uint32_t follow_list(struct kept *kept, int file)
{
	struct stat status;

	for (int i = 0; i < MAX_JIT_ROUNDS && symbols_follow_jit(kept->symbols, file) > 0; i++)
		continue;
	return fstat(file, &status) == 0 && !status.st_nlink ? NAMES_LIST_DELETED : 0;
}

static void append_answer(struct buffer *out, const struct symbol_answer *answer, bool is_fleeting)
{
	struct names_entry entry = { answer->address, answer->count, is_fleeting };

	buffer_append(out, &entry, sizeof(entry));
	for (const struct symbol_line *line = answer->lines; line < answer->lines + answer->count;
	     line++) {
		buffer_append(out, &line->line, sizeof(line->line));
		buffer_append_string(out, line->name);
		buffer_append_string(out, line->system_name);
		buffer_append_string(out, line->file);
	}
}

static void append_answers(struct buffer *out, struct symbols *symbols,
			   const struct names_request *request, struct reader *places)
{
	struct symbol_answer answer;

	symbols_set_demangling(symbols, request->style);
	while (reader_left(places)) {
		uint64_t place = reader_u64(places);

		symbols_find(symbols, place, &answer);
		append_answer(out, &answer, symbols_can_change(symbols, place));
	}
}

static void append_head(struct buffer *out, const struct layout *layout, uint32_t flags)
{
	buffer_append(out, layout, sizeof(*layout));
	buffer_append(out, &flags, sizeof(flags));
}

static int name_module(const struct names_request *request, struct reader *places, int file,
		       struct buffer *out)
{
	struct kept *kept;
	int r = find_or_load(request, file, &kept);

	if (r != 0)
		return r;

	uint32_t flags = request->source == NAMES_DEBUG_FILE ? take_debug_file(kept, file)
			 : request->source == NAMES_JIT	     ? follow_list(kept, file)
							     : 0;
	const struct debug_link *wanted = symbols_wanted(kept->symbols);

	kept->awaits_file = wanted && (request->sought & ~kept->supplied & 1U << wanted->kind);
	append_head(out, &kept->layout, flags | (kept->awaits_file ? NAMES_WANT_FILE : 0));
	if (kept->awaits_file)
		buffer_append(out, wanted, sizeof(*wanted));
	append_answers(out, kept->symbols, request, places);

	kept->used_at = clock_now();
	list_append(&kept_modules, &kept->link);
	trim(kept);
	return 0;
}

static int find_names(struct reader *body, int file, struct message *reply)
{
	struct names_request request;
	struct symbols *kernel = NULL;
	struct layout layout = { 0 };
	int r;

	reader_copy(body, &request, sizeof(request));
	if (request.source == NAMES_KALLSYMS)
		r = kernel_names_get(file, request.version, *body, &kernel);
	else if (request.source == NAMES_NONE)
		r = read_layout(file, &layout);
	else
		return name_module(&request, body, file, &reply->body);
	append_head(&reply->body, &layout, 0);
	if (kernel)
		append_answers(&reply->body, kernel, &request, body);
	return r;
}

const struct role name_role = {
	.name = "names",
	.pipeline = 4,
	.max_reply = 32 * MIB,
	.deadline = MINUTE,
	.linger = MINUTE,
	.handlers = { [REQUEST_NAMES] = find_names },
};
