/* The worker that unwinding waits for. It keeps nothing between requests. */
#include "base/clock.h"
#include "bpf/table.h"
#include "unwind/compile.h"
#include "unwind/foreign.h"
#include "worker/role.h"

static int compile_table(UNUSED struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	int r = binary_open(file, &binary);

	if (r == 0)
		r = unwind_compile(binary, &reply->body);
	if (r == 0)
		buffer_append(&reply->body, &binary->layout, sizeof(binary->layout));
	return r;
}

static int take_step(struct reader *body, int file, struct message *reply)
{
	CLEANUP(binary_freep) struct binary *binary = NULL;
	struct step_request request;

	reader_copy(body, &request, sizeof(request));

	int r = binary_open(file, &binary);

	request.stack.bytes = reader_take(body, request.stack.size);
	if (r == 0)
		r = unwind_foreign_step(binary, request.offset, request.after_call, &request.stack,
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

const struct role table_role = {
	.name = "tables",
	.pipeline = 4,
	.max_reply = TABLE_MAX_BYTES + sizeof(struct layout),
	.deadline = 5 * SECOND,
	.linger = 5 * SECOND,
	.handlers = { [REQUEST_TABLE] = compile_table,
		      [REQUEST_STEP] = take_step,
		      [REQUEST_CODE] = read_code },
};
