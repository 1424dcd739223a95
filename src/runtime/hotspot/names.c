/*
 * Names HotSpot's marks. An interpreted frame has a method and a bytecode. A compiled one has a
 * list of them, its scope, for each call and each safepoint in its code.
 */
#include "base/text.h"
#include "runtime/hotspot/places.h"

#define MAX_LINE_PAIRS 65536

struct naming {
	struct vm_memory *memory;
	struct hotspot_facts facts;
	struct hotspot_layout layout;
	struct vm_answer *answer;
};

/* Compressed numbers: up to five bytes, of which a low one is the last. From 20, none is zero. */
static uint32_t read_number(const struct naming *naming, uint64_t *at)
{
	uint32_t excluded = naming->layout.major >= 20, sum = 0;

	for (int i = 0; i < 5; i++) {
		uint8_t byte = memory_u8(naming->memory, (*at)++);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t read_signed(const struct naming *naming, uint64_t *at)
{
	uint32_t number = read_number(naming, at);

	return number >> 1 ^ -(number & 1);
}

struct lines {
	uint32_t at_index;
	uint32_t first;
};

/* The table is of differences, and not in order. */
static struct lines read_lines(const struct naming *naming, uint64_t table, uint32_t wanted)
{
	uint32_t index = 0, line = 0, best = 0;
	struct lines lines = { 0 };
	uint8_t pair;

	for (int i = 0; i < MAX_LINE_PAIRS && (pair = memory_u8(naming->memory, table++)); i++) {
		index += pair == 0xff ? read_signed(naming, &table) : pair >> 3U;
		line += pair == 0xff ? read_signed(naming, &table) : pair & 7U;
		lines.first = lines.first ?: line;
		if (index <= wanted && (!lines.at_index || index > best)) {
			best = index;
			lines.at_index = line;
		}
	}
	return lines;
}

/* Java writes a code point beyond 16 bits as two halves, of three bytes each. */
static void join_surrogates(char *text)
{
	uint8_t *to = (uint8_t *)text;

	for (const uint8_t *from = to; *from;) {
		if (from[0] != 0xed || strnlen((const char *)from, 6) < 6 || from[1] >> 4 != 0xa ||
		    from[3] != 0xed) {
			*to++ = *from++;
			continue;
		}

		uint32_t point = 0x10000 + ((from[1] & 15) << 16 | (from[2] & 63) << 10 |
					    (from[4] & 15) << 6 | (from[5] & 63));

		to += text_encode(point, (char *)to);
		from += 6;
	}
	*to = '\0';
}

static void read_symbol(const struct naming *naming, uint64_t symbol, char *text, size_t size)
{
	size_t length = memory_u16(naming->memory, symbol + naming->layout.symbol_length);

	length = MIN(length, size - 1);
	memory_copy(naming->memory, symbol + naming->layout.symbol_body, text, length);
	text[length] = '\0';
	join_surrogates(text);
}

static void read_constant(const struct naming *naming, uint64_t pool, uint32_t index, char *text,
			  size_t size)
{
	const struct hotspot_layout *layout = &naming->layout;

	*text = '\0';
	if (index && index < memory_u32(naming->memory, pool + layout->pool_length))
		read_symbol(naming,
			    memory_u64(naming->memory, pool + layout->pool_size + 8ULL * index),
			    text, size);
}

/* Leaves out what differs from run to run: a hidden class's address, and a lambda's number. */
static void spell_class(char *name)
{
	char *lambda = strstr(name, "$$Lambda"), *address = strstr(name, "+0x");

	if (address)
		*address = '\0';
	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	for (; (name = strchr(name, '/')); name++)
		*name = '.';
}

/* Returns false if it is no such method. */
static bool add_method(const struct naming *naming, uint64_t method, uint32_t index,
		       uint32_t identity)
{
	const struct hotspot_facts *facts = &naming->facts;
	const struct hotspot_layout *layout = &naming->layout;
	struct vm_memory *memory = naming->memory;
	uint64_t fixed = memory_u64(memory, method + facts->const_method);
	uint64_t pool = memory_u64(memory, fixed + facts->constants);
	uint64_t class = memory_u64(memory, pool + facts->holder);
	uint64_t symbol = memory_u64(memory, class + facts->class_name);
	uint16_t name_index = memory_u16(memory, fixed + facts->name_index);
	uint16_t size = memory_u16(memory, fixed + facts->code_size);
	char name[MAX_VM_TEXT], file[MAX_VM_TEXT / 4];
	struct lines lines = { 0 };

	if ((index && index >= size) ||
	    (identity != HOTSPOT_ANY_IDENTITY &&
	     identity != hotspot_identity(facts, symbol, memory_u64(memory, symbol), name_index)))
		return false;
	read_symbol(naming, symbol, name, sizeof(name) - sizeof(file));
	spell_class(name);

	char *own = stpcpy(name + strlen(name), ".");

	read_constant(naming, pool, name_index, own, name + sizeof(name) - own);
	read_constant(naming, pool,
		      memory_u16(memory,
				 (layout->source_is_in_class ? class : pool) + layout->source_file),
		      file, sizeof(file));
	if (memory_u16(memory, fixed + layout->method_flags) & layout->has_lines)
		lines = read_lines(naming, fixed + facts->const_method_size + size, index);
	vm_answer_add(naming->answer, name, file, lines.at_index, lines.first);
	return *own;
}

static uint64_t part_of(const struct naming *naming, uint64_t nmethod, struct hotspot_part part)
{
	return (part.base ? memory_u64(naming->memory, nmethod + part.base) : nmethod) +
	       (part.start ? memory_u32(naming->memory, nmethod + part.start) : 0);
}

static bool add_scope(const struct naming *naming, uint64_t nmethod, uint32_t scope, uint64_t root)
{
	uint64_t scopes = part_of(naming, nmethod, naming->layout.scopes);
	uint64_t metadata = part_of(naming, nmethod, naming->layout.metadata), method = 0;

	for (int i = 0; scope && i < MAX_VM_INLINED; i++) {
		uint64_t at = scopes + scope;

		scope = read_number(naming, &at);
		method = memory_u64(naming->memory,
				    metadata + 8 * (read_number(naming, &at) - 1ULL));

		/* Indexes count from the entry, which comes before the first bytecode. */
		uint32_t index = read_number(naming, &at);

		if (!add_method(naming, method, index - (index > 0), HOTSPOT_ANY_IDENTITY))
			return false;
	}
	return method == root;
}

/* The address of a field of a blob's, which the step counts from its block. */
static uint64_t blob_field(const struct naming *naming, uint64_t blob, uint16_t field)
{
	return blob - naming->facts.block_header_size + field;
}

/* Looks afresh, so that it can be asked before and after. */
static bool is_still_there(const struct naming *naming, const struct vm_mark *mark)
{
	const struct hotspot_facts *facts = &naming->facts;
	uint16_t field = mark->kind == HOTSPOT_STUB ? facts->blob.size : facts->blob.compile_id;

	memory_refresh(naming->memory, blob_field(naming, mark->object, 0),
		       field + sizeof(uint32_t));
	return memory_u8(naming->memory, blob_field(naming, mark->object, facts->blob.used)) == 1 &&
	       memory_u32(naming->memory, blob_field(naming, mark->object, field)) == mark->check;
}

static uint32_t find_scope(const struct naming *naming, uint64_t nmethod, uint32_t offset)
{
	const struct hotspot_layout *layout = &naming->layout;
	uint64_t code = blob_field(naming, nmethod, naming->facts.blob.code);
	struct hotspot_places places = { naming->memory, layout,
					 naming->facts.has_offsets
						 ? nmethod + memory_u32(naming->memory, code)
						 : memory_u64(naming->memory, code),
					 part_of(naming, nmethod, layout->pcs) };

	places.count = (uint32_t)(part_of(naming, nmethod, layout->pcs_end) - places.start) /
		       MAX(layout->pc_size, 1);
	return hotspot_scope_at(&places, offset);
}

static bool add_compiled(const struct naming *naming, const struct vm_mark *mark)
{
	uint64_t method = memory_u64(naming->memory, mark->object + naming->layout.method);
	uint32_t scope = mark->kind == HOTSPOT_COMPILED
				 ? find_scope(naming, mark->object, mark->position)
				 : 0;

	return scope ? add_scope(naming, mark->object, scope, method)
		     : add_method(naming, method, 0, HOTSPOT_ANY_IDENTITY);
}

/* Stubs come in numbered batches, which are of no interest. */
static bool add_stub(const struct naming *naming, uint64_t blob)
{
	char name[64];

	memory_string(naming->memory,
		      memory_u64(naming->memory, blob_field(naming, blob, naming->facts.blob.name)),
		      name, sizeof(name));
	if (text_after(name, "StubRoutines"))
		name[strlen("StubRoutines")] = '\0';
	vm_answer_add(naming->answer, name, NULL, 0, 0);
	return true;
}

bool hotspot_name(const struct vm_reading *reading, const struct vm_mark *mark,
		  struct vm_answer *answer)
{
	struct naming naming = { reading->memory, .answer = answer };

	memcpy(&naming.facts, reading->attachment->facts, sizeof(naming.facts));
	memcpy(&naming.layout, reading->attachment->layout, sizeof(naming.layout));
	switch (mark->kind) {
	case HOTSPOT_INTERPRETED:
		return add_method(&naming, mark->object, mark->position, mark->check);
	case HOTSPOT_COMPILED:
	case HOTSPOT_AT_EDGE:
		return add_compiled(&naming, mark) && is_still_there(&naming, mark);
	case HOTSPOT_STUB:
		return add_stub(&naming, mark->object) && is_still_there(&naming, mark);
	case HOTSPOT_GLUE:
		return true;
	default:
		vm_answer_add_gap(answer);
		return true;
	}
}
