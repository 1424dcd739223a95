/* Copies the stack of a sleeping thread, as much as the kernel side would, without waking it. */
#include <fcntl.h>

#include "host/file/opener.h"
#include "host/file/proc_status.h"

#define NEAR_SIZE ((uint64_t)COPY_NEAR_PAGES * COPY_PAGE)
#define ROOT_SIZE ((uint64_t)COPY_ROOT_PAGES * COPY_PAGE)

/* An unreadable page is a hole. */
static void copy_pages(int memory, uint64_t start, uint64_t end, struct stack_copy *copy,
		       struct buffer *bytes)
{
	uint64_t size = ROUND_UP(end - start, COPY_PAGE);
	uint8_t *room = buffer_extend(bytes, size);

	for (uint64_t done = 0; room && done < size;) {
		ssize_t count = pread(memory, room + done, size - done, (off_t)(start + done));

		if (count < COPY_PAGE) {
			memset(room + done, 0, COPY_PAGE);
			copy->holes |= 1ULL << (copy->size + done) / COPY_PAGE;
		}
		done += MAX(count / COPY_PAGE, 1) * COPY_PAGE;
	}
	copy->size += size;
}

int opener_open_memory(const struct sleeper *sleeper)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/mem", (uint32_t)sleeper->tid);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

bool opener_has_slept_on(const struct sleeper *sleeper)
{
	struct proc_status status;

	return proc_status_read(sleeper->tid, &status) == 0 && !status.is_runnable &&
	       status.switches == sleeper->switches;
}

int opener_stack(struct reader *body, UNUSED int file, struct message *reply)
{
	struct stack_request request;

	reader_copy(body, &request, sizeof(request));

	CLEANUP(closep) int memory = opener_open_memory(&request.sleeper);
	struct stack_copy copy = { .start = (request.sp - RED_ZONE) & -(uint64_t)COPY_PAGE };
	bool reaches_root = request.root > request.sp && request.root - copy.start <= NEAR_SIZE;

	if (memory < 0)
		return memory;
	copy_pages(memory, copy.start, reaches_root ? request.root : copy.start + NEAR_SIZE, &copy,
		   &reply->body);
	if (!reaches_root) {
		copy.root_start = ROUND_UP(request.root, COPY_PAGE) - ROOT_SIZE;
		copy.root_size = ROOT_SIZE;
		copy_pages(memory, copy.root_start, copy.root_start + ROOT_SIZE, &copy,
			   &reply->body);
	}
	buffer_append(&reply->body, &copy, sizeof(copy));
	if (opener_has_slept_on(&request.sleeper))
		return 0;
	buffer_release(&reply->body);
	return -ESTALE;
}
