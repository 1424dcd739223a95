/*
 * The table counts addresses from the start of Go's text, which only the runtime's `moduledata`
 * records in every version. That struct has no symbol in a stripped file, so it is known by its
 * first two words, which point at the table and at its names. The same test finds the table itself
 * where a linker has merged it into another section. In a position-independent file those words
 * may exist only as relocations, so the search runs on a relocated copy of the writable data.
 *
 * Releases add words to the middle of `moduledata` without changing the table's magic. So the word
 * that points at the records of inlined calls is known by them: it is the one at which they make
 * sense.
 */
#include "binary/unwind/gopclntab.h"

#include "binary/elf/dynamic.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_BYTES GIB
#define MAX_INLINE_TREE_BYTES MIB /* a tree does not say where it ends */
#define MAX_PROBES 64

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define NO_DATA UINT32_MAX

struct header {
	uint32_t magic;
	uint16_t zero;
	uint8_t instruction_unit;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	uint64_t unused;
	/* Offsets from the header, ascending. */
	uint64_t names;
	uint64_t units;
	uint64_t files;
	uint64_t runs;
	uint64_t functions;
};

/* The words of `moduledata`. */
enum module_word {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_NAMES_SIZE = 2,
	MODULE_NAMES_CAPACITY = 3,
	MODULE_UNITS = 4,
	MODULE_FUNCTIONS_SIZE = 14,
	MODULE_TEXT = 22,
	MODULE_WORDS =
		64, /* as far as we look; `gofunc` is 38 in Go 1.18, 40 in 1.20, 43 in 1.27 */
};

/* What every version's record of a function starts with. */
struct record_head {
	uint32_t start;
	uint32_t name;
	uint32_t argument_bytes;
	uint32_t defer_return;
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t pcdata_count;
	uint32_t unit;
};

struct record {
	struct record_head head;
	uint32_t start_line;
	uint8_t flags;
	struct reader pcdata;
	struct reader funcdata;
};

struct gopclntab {
	struct header header;
	struct buffer bytes; /* from the header on */
	uint64_t text;
	uint64_t module[MODULE_WORDS];
	struct buffer funcdata;
	bool lacks_inlines;
};

static struct reader reader_at(const struct buffer *buffer, uint64_t position)
{
	struct reader reader = reader_of(buffer->data, buffer->size);

	reader_seek(&reader, position);
	return reader;
}

/* An item of an array of 32-bit numbers, or `missing`. */
static uint32_t item_of(struct reader array, uint64_t index, uint32_t missing)
{
	reader_take(&array, index * sizeof(uint32_t));

	uint32_t item = reader_u32(&array);
	return array.failed ? missing : item;
}

static const char *string_at(const struct gopclntab *table, uint64_t position)
{
	struct reader reader = reader_at(&table->bytes, position);

	return reader_string(&reader);
}

static bool is_go(const struct binary *binary)
{
	static const char note[] = "\4\0\0\0Go\0"; /* the type and name of a Go build ID */

	if (binary_section(binary, ".gopclntab", NULL) ||
	    binary_section(binary, ".go.buildinfo", NULL))
		return true;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];
		uint8_t bytes[KIB];
		size_t size = MIN(segment->p_filesz, sizeof(bytes));

		if (segment->p_type == PT_NOTE &&
		    binary_copy(binary, segment->p_offset, size, bytes) == 0 &&
		    memmem(bytes, size, note, sizeof(note)))
			return true;
	}
	return false;
}

/* Takes `words` for the module if the header that it points at agrees. */
static int try_module(struct gopclntab *table, const struct binary *binary, const uint64_t *words)
{
	uint64_t address = words[MODULE_HEADER];
	struct header header;

	if (words[MODULE_NAMES] - address - sizeof(header) > KIB ||
	    words[MODULE_NAMES_SIZE] != words[MODULE_NAMES_CAPACITY] ||
	    binary_copy_at(binary, address, sizeof(header), &header) < 0)
		return -ENOENT;

	uint64_t size = header.functions + words[MODULE_FUNCTIONS_SIZE];
	if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    header.pointer_size != sizeof(uint64_t) || header.instruction_unit == 0 ||
	    words[MODULE_NAMES] != address + header.names ||
	    words[MODULE_UNITS] != address + header.units || size > MAX_BYTES ||
	    header.functions > size || header.function_count >= (size - header.functions) / 8)
		return -ENOENT;

	int r = binary_read_at(binary, address, size, &table->bytes);
	if (r < 0)
		return r == -ENOMEM ? r : -ENOENT;

	table->header = header;
	table->text = words[MODULE_TEXT];
	memcpy(table->module, words, sizeof(table->module));
	return 0;
}

static int find_module(struct gopclntab *table, const struct binary *binary, uint64_t address,
		       uint64_t size)
{
	CLEANUP(buffer_release) struct buffer data = { 0 };
	uint64_t skipped = -address % sizeof(uint64_t);

	if (size < skipped || size > MAX_BYTES)
		return -ENOENT;

	int r = dynamic_read_relocated(binary, address + skipped, size - skipped, &data);
	if (r < 0)
		return r == -ENOMEM ? r : -ENOENT;

	/* The struct may end the data, and be shorter than we look. */
	static const uint64_t padding[MODULE_WORDS];
	buffer_append(&data, padding, sizeof(padding));
	if (data.failed)
		return -ENOMEM;

	const uint64_t *words = (const void *)data.data;
	r = -ENOENT;
	for (size_t i = 0; r == -ENOENT && i + MODULE_WORDS <= data.size / sizeof(*words); i++)
		r = try_module(table, binary, words + i);
	return r;
}

static int load(struct gopclntab *table, const struct binary *binary)
{
	GElf_Shdr section;
	int r = -ENOENT;

	if (binary_section(binary, ".go.module", &section) ||
	    binary_section(binary, ".noptrdata", &section))
		r = find_module(table, binary, section.sh_addr, section.sh_size);

	for (size_t i = 0; r == -ENOENT && i < binary->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
			r = find_module(table, binary, segment->p_vaddr, segment->p_filesz);
	}
	return r;
}

int gopclntab_open(const struct binary *binary, struct gopclntab **ret)
{
	if (binary->header.e_ident[EI_CLASS] != ELFCLASS64 || !is_go(binary))
		return -ENOENT;

	CLEANUP(gopclntab_freep) struct gopclntab *table = calloc(1, sizeof(*table));
	if (!table)
		return -ENOMEM;

	int r = load(table, binary);
	if (r < 0)
		return r;
	*ret = TAKE(table);
	return 0;
}

void gopclntab_free(struct gopclntab *table)
{
	if (!table)
		return;
	buffer_release(&table->bytes);
	buffer_release(&table->funcdata);
	free(table);
}

size_t gopclntab_footprint(const struct gopclntab *table)
{
	return sizeof(*table) + table->bytes.capacity + table->funcdata.capacity;
}

size_t gopclntab_count(const struct gopclntab *table)
{
	return table->header.function_count;
}

static bool read_record(const struct gopclntab *table, size_t position, struct record *ret)
{
	struct reader reader = reader_at(&table->bytes, position);

	reader_copy(&reader, &ret->head, sizeof(ret->head));
	ret->start_line = table->header.magic == MAGIC_1_18 ? 0 : reader_u32(&reader);
	reader_u8(&reader); /* an ID, whose meaning changes between versions */
	ret->flags = reader_u8(&reader);
	reader_u8(&reader);

	uint8_t funcdata_count = reader_u8(&reader);
	ret->pcdata = reader_slice(&reader, ret->head.pcdata_count * sizeof(uint32_t));
	ret->funcdata = reader_slice(&reader, funcdata_count * sizeof(uint32_t));
	return !reader.failed;
}

/* The directory is a start and a record for each function, then the end of the last. */
static uint32_t directory_word(const struct gopclntab *table, size_t index)
{
	return item_of(reader_at(&table->bytes, table->header.functions), index, 0);
}

bool gopclntab_function(const struct gopclntab *table, size_t number, struct go_function *ret)
{
	size_t position = table->header.functions + directory_word(table, 2 * number + 1);
	uint32_t start = directory_word(table, 2 * number);
	uint32_t end = directory_word(table, 2 * number + 2);
	struct record record;

	if (number >= gopclntab_count(table) || !read_record(table, position, &record) ||
	    record.head.start != start || end < start)
		return false;

	*ret = (struct go_function){ .name = string_at(table,
						       table->header.names + record.head.name),
				     .start = table->text + start,
				     .end = table->text + end,
				     .flags = record.flags,
				     .record = position };
	return true;
}

bool gopclntab_find(const struct gopclntab *table, uint64_t address, struct go_function *ret)
{
	uint64_t offset = address - table->text;

	for (size_t low = 0, high = gopclntab_count(table); low < high;) {
		size_t middle = (low + high) / 2;

		if (offset < directory_word(table, 2 * middle))
			high = middle;
		else if (offset >= directory_word(table, 2 * middle + 2))
			low = middle + 1;
		else
			return gopclntab_function(table, middle, ret);
	}
	return false;
}

static struct go_run first_run(const struct gopclntab *table, const struct go_function *function,
			       uint32_t position)
{
	struct go_run run = { .start = function->start,
			      .end = function->start,
			      .value = -1,
			      .unit = table->header.instruction_unit };

	if (position != 0)
		run.rest = reader_at(&table->bytes, table->header.runs + position);
	return run;
}

bool go_run_next(struct go_run *run)
{
	bool is_first = run->start == run->end;
	uint32_t change = reader_uleb(&run->rest); /* with its sign in the lowest bit */

	if (change == 0 && !is_first)
		return false;

	uint32_t length = reader_uleb(&run->rest);
	run->value = (int32_t)((uint32_t)run->value + (change >> 1 ^ -(change & 1)));
	run->start = run->end;
	run->end += (uint64_t)length * run->unit;
	return !run->rest.failed && run->end > run->start;
}

struct go_run gopclntab_frame_sizes(const struct gopclntab *table,
				    const struct go_function *function)
{
	struct record record;

	return first_run(table, function,
			 read_record(table, function->record, &record) ? record.head.frame_sizes
								       : 0);
}

/* Negative where there is none. */
static int32_t value_at(const struct gopclntab *table, const struct go_function *function,
			uint32_t position, uint64_t address)
{
	for (struct go_run run = first_run(table, function, position); go_run_next(&run);)
		if (address < run.end)
			return run.value;
	return -1;
}

static struct go_line line_at(const struct gopclntab *table, const struct go_function *function,
			      const struct record *record, uint64_t address)
{
	int32_t line = value_at(table, function, record->head.lines, address);
	int32_t file = value_at(table, function, record->head.files, address);
	struct reader units = reader_at(&table->bytes, table->header.units);
	uint32_t path =
		file < 0 ? NO_DATA : item_of(units, (uint64_t)record->head.unit + file, NO_DATA);

	return (struct go_line){
		.name = function->name,
		.file = path == NO_DATA ? NULL : string_at(table, table->header.files + path),
		.line = MAX(line, 0),
		.start_line = record->start_line,
	};
}

/* A node of a function's inline tree. */
struct call {
	uint32_t name;
	uint32_t place; /* in the caller, from the start of the function that holds the code */
	uint32_t start_line;
};

static size_t call_size(const struct gopclntab *table)
{
	return table->header.magic == MAGIC_1_18 ? 20 : 16;
}

/* Which node of the tree the code at an address belongs to; negative if it was not inlined. */
static int32_t call_index(const struct gopclntab *table, const struct go_function *function,
			  const struct record *record, uint64_t address)
{
	if (item_of(record->funcdata, FUNCDATA_INLINE_TREE, NO_DATA) == NO_DATA)
		return -1;
	return value_at(table, function, item_of(record->pcdata, PCDATA_INLINE_INDEX, 0), address);
}

/* Where that node is in the funcdata. */
static uint64_t call_position(const struct gopclntab *table, const struct record *record,
			      int32_t index)
{
	return item_of(record->funcdata, FUNCDATA_INLINE_TREE, NO_DATA) +
	       (uint64_t)index * call_size(table);
}

/* Fails unless the node points at the start of a name, and into its function. */
static bool read_call(const struct gopclntab *table, const struct go_function *function,
		      struct reader node, struct call *ret)
{
	reader_take(&node, table->header.magic == MAGIC_1_18 ? 12 : 4);
	ret->name = reader_u32(&node);
	ret->place = reader_u32(&node);
	ret->start_line = table->header.magic == MAGIC_1_18 ? 0 : reader_u32(&node);

	uint64_t name = table->header.names + ret->name;
	return !node.failed && name < table->header.units &&
	       (ret->name == 0 || !*string_at(table, name - 1)) &&
	       ret->place < function->end - function->start;
}

uint64_t gopclntab_next_edge(const struct gopclntab *table, uint64_t address)
{
	uint64_t first = table->text + directory_word(table, 0);
	struct go_function function;
	struct record record;

	if (address < first)
		return first;
	if (address >= table->text + directory_word(table, 2 * gopclntab_count(table)))
		return UINT64_MAX;
	if (!gopclntab_find(table, address, &function) ||
	    !read_record(table, function.record, &record))
		return address + 1;

	uint32_t positions[] = { record.head.lines, record.head.files,
				 item_of(record.pcdata, PCDATA_INLINE_INDEX, 0) };
	uint64_t edge = function.end;

	for (size_t i = 0; i < ARRAY_SIZE(positions); i++) {
		struct go_run run = first_run(table, &function, positions[i]);

		while (go_run_next(&run) && run.end <= address)
			continue;
		if (run.end > address)
			edge = MIN(edge, run.end);
	}
	return edge;
}

size_t gopclntab_lines(const struct gopclntab *table, uint64_t address, struct go_line *lines,
		       size_t capacity)
{
	struct go_function function;
	struct record record;
	size_t count = 0;

	if (!gopclntab_find(table, address, &function) ||
	    !read_record(table, function.record, &record))
		return 0;

	while (count < capacity) {
		struct go_line *line = &lines[count++];
		int32_t index = call_index(table, &function, &record, address);
		struct call call;

		*line = line_at(table, &function, &record, address);
		if (index < 0 || count == capacity)
			break;
		if (!read_call(table, &function,
			       reader_at(&table->funcdata, call_position(table, &record, index)),
			       &call)) {
			line->name = GO_UNKNOWN_INLINED;
			line->start_line = 0;
			lines[count++] = (struct go_line){ .name = function.name,
							   .start_line = record.start_line };
			break;
		}
		line->name = string_at(table, table->header.names + call.name);
		line->start_line = call.start_line;
		address = function.start + call.place;
	}
	return count;
}

/* A node that some function's code refers to. */
struct probe {
	struct go_function function;
	uint64_t position;
};

static bool probe_function(const struct gopclntab *table, size_t number, struct probe *ret)
{
	struct record record;

	if (!gopclntab_function(table, number, &ret->function) ||
	    !read_record(table, ret->function.record, &record) ||
	    item_of(record.funcdata, FUNCDATA_INLINE_TREE, NO_DATA) == NO_DATA)
		return false;

	struct go_run run =
		first_run(table, &ret->function, item_of(record.pcdata, PCDATA_INLINE_INDEX, 0));
	while (go_run_next(&run)) {
		if (run.value >= 0) {
			ret->position = call_position(table, &record, run.value);
			return true;
		}
	}
	return false;
}

/* Whether most probes find a call there. Zeros would pass for one, and do not count. */
static bool holds_funcdata(const struct gopclntab *table, const struct binary *binary,
			   uint64_t address, const struct probe *probes, size_t count)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++) {
		uint8_t node[20];
		struct call call;

		found += binary_copy_at(binary, address + probes[i].position, call_size(table),
					node) == 0 &&
			 read_call(table, &probes[i].function, reader_of(node, call_size(table)),
				   &call) &&
			 call.name != 0;
	}
	return found > count * 3 / 4;
}

/* Its address, or 0. */
static uint64_t find_funcdata(struct gopclntab *table, const struct binary *binary)
{
	struct probe probes[MAX_PROBES];
	size_t count = 0;

	for (size_t i = 0; i < gopclntab_count(table) && count < MAX_PROBES; i++)
		count += probe_function(table, i, &probes[count]);
	for (size_t i = MODULE_WORDS - 1; i > MODULE_TEXT; i--)
		if (holds_funcdata(table, binary, table->module[i], probes, count))
			return table->module[i];
	table->lacks_inlines = count > 0;
	return 0;
}

/* One past the start of the last inline tree, or 0. */
static uint64_t inline_trees_reach(const struct gopclntab *table)
{
	uint64_t reach = 0;

	for (size_t i = 0; i < gopclntab_count(table); i++) {
		struct record record;

		if (read_record(table, table->header.functions + directory_word(table, 2 * i + 1),
				&record))
			reach = MAX(reach,
				    item_of(record.funcdata, FUNCDATA_INLINE_TREE, NO_DATA) + 1U);
	}
	return reach;
}

int gopclntab_open_with_inlines(const struct binary *binary, struct gopclntab **ret)
{
	CLEANUP(gopclntab_freep) struct gopclntab *table = NULL;

	int r = gopclntab_open(binary, &table);
	if (r < 0)
		return r;

	uint64_t address = find_funcdata(table, binary);
	uint64_t size = MIN(inline_trees_reach(table) + MAX_INLINE_TREE_BYTES, MAX_BYTES);

	size = MIN(size, binary_bytes_at(binary, address));
	if (address && binary_read_at(binary, address, size, &table->funcdata) == -ENOMEM)
		return -ENOMEM;
	*ret = TAKE(table);
	return 0;
}

bool gopclntab_lacks_inlines(const struct gopclntab *table)
{
	return table->lacks_inlines;
}
