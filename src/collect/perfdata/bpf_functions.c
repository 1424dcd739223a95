#include "collect/perfdata/bpf_functions.h"

#include <fcntl.h>

#include "base/text.h"
#include "binary/symbol/lines.h"
#include "collect/perfdata/format.h"
#include "runtime/kernel/kallsyms.h"

#define MAX_FUNCTIONS 32768
#define MAX_NAME_BYTES (8 * MIB)

/* A stand-in is this bit, the number of a name, and an offset in the function. */
#define STAND_IN (UINT64_C(1) << 52)
#define OFFSET_BITS 20
#define MAX_FUNCTION_SIZE (UINT64_C(1) << OFFSET_BITS)

void bpf_functions_release(struct bpf_functions *functions)
{
	free(functions->list.items);
	intern_release(&functions->names);
}

/* How many functions start below an address. */
static size_t count_below(const struct bpf_functions *functions, uint64_t address)
{
	size_t low = 0, high = functions->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions->list.items[middle].start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct bpf_function *function_at(const struct bpf_functions *functions,
					      uint64_t address)
{
	size_t count = count_below(functions, address + 1);

	return count && address < functions->list.items[count - 1].end
		       ? &functions->list.items[count - 1]
		       : NULL;
}

/* Returns a negative number for an empty name, too. */
static int number_name(struct bpf_functions *functions, const char *name)
{
	if (!*name)
		return -ENOENT;
	return functions->names.bytes.size < MAX_NAME_BYTES
		       ? intern_add(&functions->names, name, strlen(name))
		       : intern_find(&functions->names, name, strlen(name));
}

/* Whatever began in that range has gone, and whatever reached into it ends before it. */
static void replace(struct bpf_functions *functions, uint64_t start, uint64_t end, const char *name)
{
	int number = number_name(functions, name);
	bool is_added = number >= 0 && functions->list.count < MAX_FUNCTIONS &&
			array_reserve(&functions->list, 1) == 0;
	struct bpf_function *list = functions->list.items;
	size_t first = count_below(functions, start), next = count_below(functions, end);

	if (end <= start || !list)
		return;
	if (first)
		list[first - 1].end = MIN(list[first - 1].end, start);
	memmove(list + first + is_added, list + next,
		(functions->list.count - next) * sizeof(*list));
	functions->list.count = functions->list.count + is_added - (next - first);
	if (is_added)
		list[first] =
			(struct bpf_function){ start, start + MIN(end - start, MAX_FUNCTION_SIZE),
					       number };
}

void bpf_functions_apply(struct bpf_functions *functions, const struct event *event)
{
	replace(functions, event->mmap.start, event->mmap.end, event->mmap.path);
}

/* ADDRESS t NAME\t[bpf] */
static int add_line(char *line, void *data)
{
	struct bpf_functions *functions = data;
	uint64_t start;

	if (!text_ends_with(line, KALLSYMS_OF_BPF) || !line_take_hex(&line, &start) || !start)
		return 0;

	size_t next = count_below(functions, start + 1);
	uint64_t end = start + MAX_MODULE_FUNCTION;

	if (next < functions->list.count)
		end = MIN(end, functions->list.items[next].start);
	line[strcspn(line, "\t")] = '\0';
	replace(functions, start, end, text_after(line, "t ") ?: "");
	return 0;
}

void bpf_functions_read(struct bpf_functions *functions, const char *kallsyms)
{
	CLEANUP(closep) int fd = open(kallsyms, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)lines_read(fd, &(struct lines_position){ 0 }, UINT64_MAX, add_line,
				 functions);
}

bool bpf_functions_find(const struct bpf_functions *functions, uint64_t address, struct event *ret)
{
	const struct bpf_function *function = function_at(functions, address);

	if (function)
		*ret = (struct event){ EVENT_BPF_CODE, PERF_NO_PID,
				       .mmap = { function->start, function->end,
						 .path = intern_data(&functions->names,
								     function->name) } };
	return function;
}

uint64_t bpf_functions_stand_in(const struct bpf_functions *functions, uint64_t address)
{
	const struct bpf_function *function = function_at(functions, address);

	return function ? STAND_IN | (uint64_t)function->name << OFFSET_BITS |
				  (address - function->start)
			: 0;
}

bool bpf_functions_answer(const struct bpf_functions *functions, uint64_t address,
			  struct symbol_answer *ret)
{
	uint64_t number = (address ^ STAND_IN) >> OFFSET_BITS;

	if (number >= intern_count(&functions->names))
		return false;

	const char *name = intern_data(&functions->names, number);

	answer_with_name(ret, kallsyms_disguise_offset(name, address % MAX_FUNCTION_SIZE), name);
	ret->lines[0] = (struct symbol_line){ name };
	return true;
}
