#include "runtime/vm/vm.h"

#define MARK_BUDGET (64 * MIB) /* V8 may have to count the lines of a large script */
#define MAX_ANSWERS_SIZE (12 * MIB)

static void put_u32(struct buffer *out, uint32_t value)
{
	buffer_append(out, &value, sizeof(value));
}

/* If a layout were wrong, this would keep most of the heap's contents out of profiles. */
static bool is_text(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if ((uint8_t)text[i] < ' ' && text[i] != '\t' && text[i] != '\n')
			return false;
	return true;
}

void vm_answer_add_gap(struct vm_answer *answer)
{
	if (answer->count == MAX_VM_INLINED)
		return;
	put_u32(answer->out, 0);
	put_u32(answer->out, 0);
	answer->count++;
}

void vm_answer_add(struct vm_answer *answer, const char *name, const char *file, uint32_t line,
		   uint32_t start_line)
{
	const char *texts[] = { name, file ?: "" };
	size_t lengths[] = { strnlen(texts[0], MAX_VM_TEXT), strnlen(texts[1], MAX_VM_TEXT) };

	if (answer->count >= MAX_VM_INLINED - 1 || !lengths[0] || !is_text(texts[0], lengths[0]) ||
	    !is_text(texts[1], lengths[1])) {
		vm_answer_add_gap(answer);
		return;
	}
	put_u32(answer->out, line);
	put_u32(answer->out, sizeof(start_line) + lengths[0] + lengths[1] + 2);
	put_u32(answer->out, start_line);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		buffer_append(answer->out, texts[i], lengths[i]);
		buffer_append_string(answer->out, "");
	}
	answer->count++;
}

static void name_mark(const struct vm_kind *kind, const struct vm_reading *reading,
		      const struct vm_mark *mark, struct buffer *out)
{
	struct vm_answer answer = { out };
	size_t start = out->size;

	put_u32(out, VM_NO_ANSWER);
	reading->memory->failed = false;
	if (out->failed || out->size > MAX_ANSWERS_SIZE)
		return;
	if (kind->name(reading, mark, &answer) && !reading->memory->failed && !out->failed)
		memcpy(out->data + start, &(uint32_t){ answer.count }, sizeof(uint32_t));
	else
		out->size = start + sizeof(uint32_t);
}

void vm_name_marks(const struct vm_kind *kind, const struct vm_reading *reading,
		   struct reader marks, struct buffer *out)
{
	struct vm_memory *memory = reading->memory;
	struct vm_mark mark;

	while (reader_left(&marks) >= sizeof(mark)) {
		uint64_t kept = memory->budget - MIN(memory->budget, MARK_BUDGET);

		reader_copy(&marks, &mark, sizeof(mark));
		memory->budget -= kept;
		name_mark(kind, reading, &mark, out);
		memory->budget += kept;
	}
}
