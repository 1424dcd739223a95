/*
 * The table counts addresses from the start of Go's text, which only the runtime's `moduledata`
 * records in every version. That struct has no symbol in a stripped file, so it is known by its
 * first two words, which point at the table and at its names. The same test finds the table itself
 * where a linker has merged it into another section. In a position-independent file those words
 * may exist only as relocations, so the search runs on a relocated copy of the writable data.
 */
#include "binary/unwind/gopclntab.h"

#include "binary/elf/dynamic.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_BYTES GIB
#define MAX_INLINE_TREE_BYTES MIB /* a tree does not say where it ends */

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

/* The words of `moduledata`. Go 1.20 put two more before the last. */
enum module_word {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_NAMES_SIZE = 2,
	MODULE_NAMES_CAPACITY = 3,
	MODULE_UNITS = 4,
	MODULE_FUNCTIONS_SIZE = 14,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS,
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
	uint8_t flags;
	struct reader pcdata;
	struct reader funcdata;
};

struct gopclntab {
	struct header header;
	struct buffer bytes; /* from the header on */
	uint64_t text;
	uint64_t funcdata_address;
	struct buffer funcdata;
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
	table->funcdata_address =
		words[header.magic == MAGIC_1_18 ? MODULE_FUNCDATA_1_18 : MODULE_FUNCDATA_1_20];
	return 0;
}

static int find_module(struct gopclntab *table, const struct binary *binary, uint64_t address,
		       uint64_t size)
{
	CLEANUP(buffer_release) struct buffer data = { 0 };
	uint64_t skipped = -address % sizeof(uint64_t);

	if (size < skipped + MODULE_WORDS * sizeof(uint64_t) || size > MAX_BYTES)
		return -ENOENT;

	int r = dynamic_read_relocated(binary, address + skipped, size - skipped, &data);
	if (r < 0)
		return r == -ENOMEM ? r : -ENOENT;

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
	if (table->header.magic != MAGIC_1_18)
		reader_u32(&reader); /* the first line */
	reader_u8(&reader);	     /* an ID, whose meaning changes between versions */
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
	};
}

/* If the code at *address was inlined, names its function and moves to the place of the call. */
static bool leave_inlined(const struct gopclntab *table, const struct go_function *function,
			  const struct record *record, uint64_t *address, const char **ret_name)
{
	uint32_t tree = item_of(record->funcdata, FUNCDATA_INLINE_TREE, NO_DATA);
	uint32_t indexes = item_of(record->pcdata, PCDATA_INLINE_INDEX, 0);
	int32_t index = value_at(table, function, indexes, *address);
	bool is_old = table->header.magic == MAGIC_1_18;

	if (tree == NO_DATA || index < 0)
		return false;

	struct reader call =
		reader_at(&table->funcdata, tree + (uint64_t)index * (is_old ? 20 : 16));
	reader_take(&call, is_old ? 12 : 4);
	uint32_t name = reader_u32(&call);
	uint32_t caller = reader_u32(&call);
	if (call.failed || table->header.names + name >= table->header.units ||
	    caller >= function->end - function->start)
		return false;

	*address = function->start + caller;
	*ret_name = string_at(table, table->header.names + name);
	return true;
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

		*line = line_at(table, &function, &record, address);
		if (count == capacity ||
		    !leave_inlined(table, &function, &record, &address, &line->name))
			break;
	}
	return count;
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

	uint64_t size = MIN(inline_trees_reach(table) + MAX_INLINE_TREE_BYTES, MAX_BYTES);
	size = MIN(size, binary_bytes_at(binary, table->funcdata_address));
	if (binary_read_at(binary, table->funcdata_address, size, &table->funcdata) == -ENOMEM)
		return -ENOMEM;
	*ret = TAKE(table);
	return 0;
}
