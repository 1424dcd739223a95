/*
 * The two workers that compile names. One parses images, and exits soon after, taking their DWARF
 * with it. The other follows the lists that keep changing: the kernel's, and those of processes.
 */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/list.h"
#include "binary/symbol/part.h"
#include "host/helper/role.h"
#include "runtime/table.h"

#define MAX_KEPT_BYTES (192 * MIB)
#define MAX_KEPT 256
#define FULL_REPLY (8 * MIB)
#define QUICK (50 * MILLISECOND) /* of CPU time */

/* An image is kept for so many times as long as it took to read, which bounds reading it again. */
#define KEEP_FACTOR 30
#define SHORTEST_KEEP (5 * SECOND) /* in which a debug file may follow */
#define LONGEST_KEEP MINUTE
#define LIST_KEEP (10 * MINUTE)

struct kept {
	struct list link;
	struct digest key;
	const struct runtime *runtime;
	void *state;
	uint64_t cost; /* the CPU time that reading took */
	uint64_t used_at;
	uint64_t kept_for;
	bool is_doubtful;
};

static struct list all_kept = { &all_kept, &all_kept }; /* least recently used first */

static void kept_free(struct kept *kept)
{
	list_remove(&kept->link);
	if (kept->state)
		kept->runtime->free(kept->state);
	free(kept);
}

static bool awaits_file(const struct kept *kept, uint64_t now)
{
	return kept->runtime->outline && kept->runtime->outline(kept->state).wanted &&
	       now < kept->used_at + SHORTEST_KEEP;
}

static void trim(const struct kept *latest, uint64_t now)
{
	size_t bytes = 0, count = 0;

	list_for_each(struct kept, kept, &all_kept, link) {
		bytes += kept->runtime->footprint(kept->state);
		count++;
	}
	list_for_each(struct kept, kept, &all_kept, link) {
		if (kept == latest || awaits_file(kept, now) ||
		    (bytes <= MAX_KEPT_BYTES && count <= MAX_KEPT &&
		     now < kept->used_at + kept->kept_for))
			continue;
		bytes -= kept->runtime->footprint(kept->state);
		count--;
		kept_free(kept);
	}
}

static struct kept *kept_under(const struct digest *key, const struct runtime *runtime)
{
	list_for_each(struct kept, kept, &all_kept, link)
		if (digests_equal(&kept->key, key) && kept->runtime == runtime)
			return kept;
	return NULL;
}

/* Returns 1 if the file is new to what is kept. With a debug file, that changes its key. */
static int bring_up_to_date(const struct names_request *request, struct name_input *input,
			    struct kept **ret)
{
	const struct runtime *runtime = runtime_table[request->runtime];
	struct kept *kept = kept_under(&request->key, runtime);
	bool is_new = !kept;

	input->is_debug_file = is_new && !digests_equal(&request->parent, &(struct digest){ 0 });
	if (is_new && input->file < 0)
		return -EBADF;
	if (input->is_debug_file && !(kept = kept_under(&request->parent, runtime)))
		return -ESRCH;
	if (!kept && !(kept = calloc(1, sizeof(*kept))))
		return -ENOMEM;
	kept->runtime = runtime;

	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int r = runtime->read(&kept->state, input);

	if (r < 0) {
		if (!list_linked(&kept->link))
			kept_free(kept);
		return r;
	}
	kept->key = request->key;
	kept->cost += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	list_append(&all_kept, &kept->link);
	*ret = kept;
	return is_new;
}

/* Appends the head of an image's index, and returns the size of its parts. */
static uint32_t append_head(struct kept *kept, struct buffer *out)
{
	struct name_outline outline = kept->runtime->outline(kept->state);

	kept->is_doubtful |= outline.is_cut_short;
	buffer_append(out, &outline.part_size, sizeof(outline.part_size));
	buffer_append(out, outline.layout, sizeof(*outline.layout));
	if (outline.wanted)
		debug_link_write(outline.wanted, out);
	return outline.part_size;
}

/* A profile may be waiting. So once whole parts have taken long, places are answered singly. */
static int append_parts(const struct kept *kept, enum names_extent extent, uint32_t part_size,
			struct reader places, struct buffer *out)
{
	uint64_t deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + MAX(QUICK, kept->cost / 2);
	uint64_t start = 0;
	uint32_t size = 0;
	int r = 0;

	while (r == 0 && reader_left(&places) && out->size < FULL_REPLY) {
		uint64_t place = reader_u64(&places);

		if (place - start >= size && extent != EXTENT_PLACE) {
			start = place - place % part_size;
			r = part_compile(kept->runtime->find, kept->state, start, part_size, out,
					 &size);
			if (size < part_size || (extent == EXTENT_PART_IF_QUICK &&
						 clock_read(CLOCK_THREAD_CPUTIME_ID) > deadline))
				extent = EXTENT_PLACE;
		}
		if (r == 0 && place - start >= size)
			r = part_compile(kept->runtime->find, kept->state, place, 1, out,
					 &(uint32_t){ 0 });
	}
	return r;
}

static uint64_t time_to_keep(const struct kept *kept, enum names_extent extent)
{
	if (!kept->runtime->outline)
		return LIST_KEEP;
	/* Without an index, every new place needs the file. */
	if (extent == EXTENT_PLACE)
		return LONGEST_KEEP;
	return CLAMP(KEEP_FACTOR * kept->cost, SHORTEST_KEEP, LONGEST_KEEP);
}

static int find_names(struct reader *body, int file, struct message *reply)
{
	struct buffer *out = &reply->body;
	struct names_reply about = { 0 };
	struct stat status = { .st_nlink = 1 };
	struct names_request request;
	struct kept *kept = NULL;

	reader_copy(body, &request, sizeof(request));
	if (request.runtime >= RUNTIMES || !runtime_table[request.runtime]->read)
		return -EINVAL;

	struct name_input input = { file, .places = *body, request.style, request.version };
	int is_new = bring_up_to_date(&request, &input, &kept);

	if (is_new < 0)
		return is_new;
	if (file >= 0)
		fstat(file, &status);
	if (is_new && request.changed && request.changed != timespec_nanoseconds(status.st_ctim))
		kept->is_doubtful = true;
	buffer_append(out, &about, sizeof(about));

	uint32_t part_size = kept->runtime->outline ? append_head(kept, out) : 1;

	about.head_size = out->size - sizeof(about);

	int r = append_parts(kept, request.extent, part_size, *body, out);

	about.flags = (is_new ? NAMES_PARSED : 0) | (kept->is_doubtful ? NAMES_DOUBTFUL : 0) |
		      (status.st_nlink ? 0 : NAMES_DELETED);
	about.kept_for = kept->kept_for = time_to_keep(kept, request.extent);
	if (!out->failed)
		memcpy(out->data, &about, sizeof(about));
	kept->used_at = clock_now();
	trim(kept, kept->used_at);
	return r;
}

static int expire(UNUSED struct reader *body, UNUSED int file, UNUSED struct message *reply)
{
	trim(NULL, clock_now());
	return 0;
}

const struct role name_role = {
	.name = "names",
	.pipeline = 4,
	.max_reply = 2 * FULL_REPLY,
	.deadline = MINUTE,
	.linger = SHORTEST_KEEP,
	.handlers = { [REQUEST_NAMES] = find_names, [REQUEST_EXPIRE] = expire },
};

const struct role list_role = {
	.name = "lists",
	.pipeline = 4,
	.max_reply = 2 * FULL_REPLY,
	.deadline = MINUTE,
	.linger = LIST_KEEP,
	.handlers = { [REQUEST_NAMES] = find_names },
};
