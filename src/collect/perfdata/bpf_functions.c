#include "collect/perfdata/bpf_functions.h"

#include <fcntl.h>

#include "base/text.h"
#include "collect/perfdata/format.h"
#include "runtime/kernel/kallsyms.h"

#define PROGRAM_PREFIX "bpf_prog_"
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

/* The last that overlaps a range, or NULL. */
static const struct bpf_function *function_in(const struct bpf_functions *functions, uint64_t start,
					      uint64_t end)
{
	size_t count = count_below(functions, end);

	return count && start < functions->list.items[count - 1].end
		       ? &functions->list.items[count - 1]
		       : NULL;
}

static int number_name(struct bpf_functions *functions, const char *name)
{
	return functions->names.bytes.size < MAX_NAME_BYTES
		       ? intern_add(&functions->names, name, strlen(name))
		       : intern_find(&functions->names, name, strlen(name));
}

/* Whatever began in that range has gone, and whatever reached into it ends before it. */
static size_t clear(struct bpf_functions *functions, uint64_t start, uint64_t end)
{
	struct bpf_function *list = functions->list.items;
	size_t first = count_below(functions, start), next = count_below(functions, end);

	if (first)
		list[first - 1].end = MIN(list[first - 1].end, start);
	if (next > first)
		memmove(list + first, list + next, (functions->list.count - next) * sizeof(*list));
	functions->list.count -= next - first;
	return first;
}

static void add(struct bpf_functions *functions, uint64_t start, uint64_t end, const char *name)
{
	size_t next = count_below(functions, start + 1);

	/* A trampoline claims a whole page, although programs may lie in the rest of it. */
	if (!text_after(name, PROGRAM_PREFIX) && next < functions->list.count)
		end = MIN(end, functions->list.items[next].start);

	size_t place = clear(functions, start, end);
	int number = number_name(functions, name);

	if (number < 0 || functions->list.count == MAX_FUNCTIONS ||
	    array_reserve(&functions->list, 1) < 0)
		return;

	struct bpf_function *list = functions->list.items;

	memmove(list + place + 1, list + place, (functions->list.count++ - place) * sizeof(*list));
	list[place] =
		(struct bpf_function){ start, start + MIN(end - start, MAX_FUNCTION_SIZE), number };
}

void bpf_functions_apply(struct bpf_functions *functions, const struct event *event)
{
	const struct mmap_event *code = &event->mmap;

	if (code->end <= code->start)
		return;
	if (*code->path)
		add(functions, code->start, code->end, code->path);
	else
		clear(functions, code->start, code->start + 1);
}

static bool is_of_bpf(const char *name)
{
	return text_after(name, PROGRAM_PREFIX) || text_after(name, "bpf_trampoline_") ||
	       text_after(name, "bpf_dispatcher_");
}

void bpf_functions_read(struct bpf_functions *functions, const char *path)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct kallsyms kallsyms;

	if (fd < 0 || kallsyms_read(fd, true, &kallsyms) < 0)
		return;
	for (size_t i = 0; i < kallsyms.symtab.ranges.count; i++) {
		const struct symtab_range *range = &kallsyms.symtab.ranges.items[i];
		const char *name = symtab_name(&kallsyms.symtab, range);

		if (is_of_bpf(name) && !kallsyms_in_image(&kallsyms, range->start))
			add(functions, range->start, range->start + range->size, name);
	}
	symtab_release(&kallsyms.symtab);
}

bool bpf_functions_find(const struct bpf_functions *functions, uint64_t start, uint64_t end,
			struct event *ret)
{
	const struct bpf_function *function = function_in(functions, start, end);

	if (!function)
		return false;
	*ret = (struct event){ EVENT_BPF_CODE, PERF_NO_PID,
			       .mmap = { function->start, function->end } };
	ret->mmap.path = intern_data(&functions->names, function->name);
	return true;
}

uint64_t bpf_functions_stand_in(const struct bpf_functions *functions, uint64_t address)
{
	const struct bpf_function *function = function_in(functions, address, address + 1);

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
