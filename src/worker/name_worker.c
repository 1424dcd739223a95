/* The worker that names addresses. It keeps the symbols of the modules that it was last asked for.
 */
#include "base/clock.h"
#include "base/list.h"
#include "elf/binary.h"
#include "symbol/symbols.h"
#include "worker/role.h"

#define MAX_KEPT_BYTES (64 * MIB)
#define MAX_KEPT_MODULES 256

struct kept {
	struct list link;
	uint64_t module;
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

static void trim(void)
{
	size_t bytes = 0, count = 0;

	list_for_each(struct kept, kept, &kept_modules, link) {
		bytes += symbols_footprint(kept->symbols);
		count++;
	}
	list_for_each(struct kept, kept, &kept_modules, link) {
		if (count == 1 || (bytes <= MAX_KEPT_BYTES && count <= MAX_KEPT_MODULES))
			break;
		bytes -= symbols_footprint(kept->symbols);
		count--;
		kept_free(kept);
	}
}

static int load(const struct names_request *request, int file, struct kept **ret)
{
	CLEANUP(kept_freep) struct kept *kept = calloc(1, sizeof(*kept));
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int r;

	if (!kept)
		return -ENOMEM;
	kept->module = request->module;
	if (request->is_kernel) {
		lseek(file, 0, SEEK_SET); /* an earlier worker shared this position */
		r = symbols_from_kallsyms(file, &kept->symbols);
	} else {
		r = binary_open(file, &binary);
		if (r < 0)
			return r;
		kept->layout = binary->layout;
		r = symbols_from_elf(file, &kept->symbols);
	}
	if (r == 0)
		*ret = TAKE(kept);
	return r;
}

static void append_answer(struct buffer *out, const struct symbol_answer *answer)
{
	struct names_entry entry = { answer->address, answer->count };

	buffer_append(out, &entry, sizeof(entry));
	for (const struct symbol_line *line = answer->lines; line < answer->lines + answer->count;
	     line++) {
		buffer_append(out, &line->line, sizeof(line->line));
		buffer_append_string(out, line->name);
		buffer_append_string(out, line->system_name);
		buffer_append_string(out, line->file);
	}
}

static int find_names(struct reader *body, int file, struct message *reply)
{
	struct names_request request;
	struct symbol_answer answer;
	struct kept *found = NULL;

	reader_copy(body, &request, sizeof(request));
	list_for_each(struct kept, kept, &kept_modules, link)
		if (kept->module == request.module)
			found = kept;
	if (!found) {
		int r = file < 0 ? -EBADF : load(&request, file, &found);

		if (r < 0)
			return r;
	}
	list_append(&kept_modules, &found->link);

	buffer_append(&reply->body, &found->layout, sizeof(found->layout));
	while (reader_left(body)) {
		symbols_find(found->symbols, reader_u64(body), &answer);
		append_answer(&reply->body, &answer);
	}
	trim();
	return 0;
}

const struct role name_role = {
	.name = "names",
	.pipeline = 4,
	.max_reply = 32 * MIB,
	.deadline = MINUTE,
	.linger = MINUTE,
	.handlers = { [REQUEST_NAMES] = find_names },
};
