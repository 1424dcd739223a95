/* The worker that unwinding waits for. */
#include <sys/stat.h>

#include "base/clock.h"
#include "binary/symbol/debug_link.h"
#include "binary/symbol/functions.h"
#include "binary/unwind/compile.h"
#include "binary/unwind/foreign.h"
#include "binary/unwind/patch.h"
#include "bpf/table.h"
#include "host/helper/role.h"
#include "runtime/recognise.h"

#define START_UP_CODE 320 /* bytes: _init and its like, which no debug file has rules for */

#define KEPT_FILES 4

/* Padding alone leaves a few percent without a rule. */
static bool is_poorly_covered(const struct layout *layout, const uint64_t *covered)
{
	uint64_t code = 0, with_rule = 0;

	for (size_t i = 0; i < layout->segment_count; i++)
		code += layout->segments[i].size;
	for (size_t i = 0; i < UNWIND_SOURCES; i++)
		with_rule += covered[i];
	return with_rule + START_UP_CODE < code - code / 4 && !covered[UNWIND_DEBUG_FRAME];
}

static uint64_t time_of_change(int file)
{
	struct stat status;

	return fstat(file, &status) < 0 ? 0 : timespec_nanoseconds(status.st_ctim);
}

static int hash_file(UNUSED struct reader *body, int file, struct message *reply)
{
	struct digest_reply hashed;
	int r = digest_of_file(file, MAX_HASHED, &hashed.digest);

	if (r < 0)
		return r;
	hashed.changed = time_of_change(file);
	buffer_append(&reply->body, &hashed, sizeof(hashed));
	return 0;
}

static int compile_table(struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	uint64_t covered[UNWIND_SOURCES];
	int r = file < 0 ? -EBADF : binary_open(file, &binary);

	if (r < 0)
		return r;
	binary->debug_frame = reader_slice(body, reader_left(body));
	r = unwind_compile(binary, &reply->body, covered);
	if (r < 0)
		return r;

	struct table_trailer trailer = { time_of_change(file), binary->layout };

	if (is_poorly_covered(&binary->layout, covered))
		debug_link_to_separate(binary, &trailer.link);
	buffer_append(&reply->body, &trailer, sizeof(trailer));
	return 0;
}

static int derive_patch(struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct patch_range range;
	int r = file < 0 ? -EBADF : binary_open(file, &binary);

	reader_copy(body, &range, sizeof(range));
	r = r ?: patch_derive(binary, range, &reply->body);
	if (r < 0)
		return r;

	uint64_t took = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;

	buffer_append(&reply->body, &took, sizeof(took));
	return 0;
}

static int read_debug_frame(struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct debug_link link;

	reader_copy(body, &link, sizeof(link));
	link.build_id[sizeof(link.build_id) - 1] = link.name[sizeof(link.name) - 1] = '\0';
	if (binary_open(file, &binary) < 0 || !debug_link_matches(&link, binary))
		return -ESTALE;

	int r = binary_read_section(binary, ".debug_frame", &reply->body);

	return r == 0 && reply->body.size >= MAX_REQUEST ? -EFBIG : r;
}

/* Code that needs one foreign step needs it for every sample, and reading its CFI is dear. */
static int stepping_file(uint64_t module, int file, const struct foreign_file **ret)
{
	static struct {
		uint64_t module;
		struct foreign_file file;
	} kept[KEPT_FILES];
	static size_t oldest;
	CLEANUP(binary_freep) struct binary *binary = NULL;
	size_t i = 0;

	while (i < KEPT_FILES && kept[i].module != module)
		i++;
	if (i == KEPT_FILES) {
		int r = file < 0 ? -EBADF : binary_open(file, &binary);

		if (r < 0)
			return r;
		i = oldest++ % KEPT_FILES;
		foreign_file_release(&kept[i].file);
		r = foreign_file_load(&kept[i].file, binary);
		kept[i].module = r < 0 ? 0 : module;
		if (r < 0)
			return r;
	}
	*ret = &kept[i].file;
	return 0;
}

static int take_step(struct reader *body, int file, struct message *reply)
{
	const struct foreign_file *foreign = NULL;
	struct step_request request;

	reader_copy(body, &request, sizeof(request));
	request.stack.bytes = reader_take(body, request.stack.size);
	if (body->failed || !stack_copy_is_valid(&request.stack))
		return -EBADMSG;

	int r = stepping_file(request.module, file, &foreign);

	if (r == 0)
		r = unwind_foreign_step(foreign, request.offset, request.after_call, &request.stack,
					&request.registers);
	if (r > 0)
		buffer_append(&reply->body, &request.registers, sizeof(request.registers));
	return MIN(r, 0);
}

static int read_code(struct reader *body, int file, struct message *reply)
{
	uint64_t code = 0;

	if (pread(file, &code, sizeof(code), (off_t)reader_u64(body)) <= 0)
		return -ERANGE;
	buffer_append(&reply->body, &code, sizeof(code));
	return 0;
}

static int list_functions(struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int r = binary_open(file, &binary);

	if (r < 0)
		return r;
	buffer_append(&reply->body, &binary->layout, sizeof(binary->layout));
	functions_list(binary, reader_string(body), &reply->body);
	return 0;
}

/* What a failed read leaves of the facts may serve for now, but gets no time to be kept by. */
static int recognise(UNUSED struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct interpreter_facts facts;
	int r = file < 0 ? -EBADF : binary_open(file, &binary);

	if (r < 0)
		return r;
	interpreter_recognise(binary, &facts);

	uint64_t changed = errno == EIO || errno == ENOMEM ? 0 : time_of_change(file);

	buffer_append(&reply->body, &facts, sizeof(facts));
	buffer_append(&reply->body, &changed, sizeof(changed));
	return 0;
}

const struct role table_role = {
	.name = "tables",
	.pipeline = 4,
	.max_reply = TABLE_MAX_BYTES + sizeof(struct table_trailer),
	.deadline = 25 * SECOND,
	.linger = 5 * SECOND,
	.handlers = { [REQUEST_DIGEST] = hash_file,
		      [REQUEST_INTERPRETER] = recognise,
		      [REQUEST_TABLE] = compile_table,
		      [REQUEST_PATCH] = derive_patch,
		      [REQUEST_DEBUG_FRAME] = read_debug_frame,
		      [REQUEST_STEP] = take_step,
		      [REQUEST_CODE] = read_code,
		      [REQUEST_FUNCTIONS] = list_functions },
};
