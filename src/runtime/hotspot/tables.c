#include "runtime/hotspot/tables.h"

#include "runtime/candidate.h"

#define MAX_ENTRIES 4096 /* of one table */
#define MAX_NAME 96

/* Each of these is a word in the file. All but a table's own say how its entries are laid out. */
enum symbol {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	CONSTANTS,
	CONSTANT_STRIDE,
	CONSTANT_NAME,
	CONSTANT_VALUE,
	SYMBOLS,
};

static const char *const symbols[SYMBOLS] = {
	[FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	[CONSTANTS] = "gHotSpotVMIntConstants",
	[CONSTANT_STRIDE] = "gHotSpotVMIntConstantEntryArrayStride",
	[CONSTANT_NAME] = "gHotSpotVMIntConstantEntryNameOffset",
	[CONSTANT_VALUE] = "gHotSpotVMIntConstantEntryValueOffset",
};

bool hotspot_tables_locate(const struct candidate *candidate, struct interpreter_facts *facts)
{
	const struct layout *layout = &candidate->binary->layout;
	const struct code_segment *text = layout->segments;

	if (!layout->segment_count || !candidate_export(candidate, symbols[FIELDS]).size)
		return false;
	facts->text = (struct code_range){ text->offset, text->size };
	for (size_t i = 0; i < SYMBOLS; i++)
		facts->particulars[i] = candidate_export(candidate, symbols[i]).start -
					text->address + text->offset;
	return true;
}

static void add(struct hotspot_tables *tables, const char *name, uint64_t value)
{
	if (array_reserve(&tables->values, 1) == 0 &&
	    intern_add(&tables->names, name, strlen(name)) == (int)tables->values.count)
		tables->values.items[tables->values.count++] = value;
}

/* Returns false at the null pointer that ends a table. */
static bool read_name(struct vm_memory *memory, uint64_t pointer, char name[static MAX_NAME])
{
	uint64_t address = memory_u64(memory, pointer);

	if (address)
		memory_string(memory, address, name, MAX_NAME);
	return address && !memory->failed;
}

int hotspot_tables_read(struct hotspot_tables *tables, struct vm_memory *memory,
			const struct interpreter_facts *facts, uint64_t base)
{
	char type[MAX_NAME], field[MAX_NAME], name[2 * MAX_NAME + 2];
	uint64_t word[SYMBOLS], at;

	for (size_t i = 0; i < SYMBOLS; i++)
		word[i] = memory_u64(memory, base + facts->particulars[i]);
	if (!word[FIELD_STRIDE] || !word[TYPE_STRIDE] || !word[CONSTANT_STRIDE])
		return -EAGAIN;

	at = word[FIELDS];
	for (size_t i = 0; i < MAX_ENTRIES && read_name(memory, at + word[FIELD_TYPE], type) &&
			   read_name(memory, at + word[FIELD_NAME], field);
	     i++, at += word[FIELD_STRIDE]) {
		bool is_static = memory_u32(memory, at + word[FIELD_IS_STATIC]);

		snprintf(name, sizeof(name), "%s::%s", type, field);
		add(tables, name,
		    memory_u64(memory, at + word[is_static ? FIELD_ADDRESS : FIELD_OFFSET]));
	}
	at = word[TYPES];
	for (size_t i = 0; i < MAX_ENTRIES && read_name(memory, at + word[TYPE_NAME], name);
	     i++, at += word[TYPE_STRIDE])
		add(tables, name, memory_u64(memory, at + word[TYPE_SIZE]));
	at = word[CONSTANTS];
	for (size_t i = 0; i < MAX_ENTRIES && read_name(memory, at + word[CONSTANT_NAME], name);
	     i++, at += word[CONSTANT_STRIDE])
		add(tables, name, memory_u32(memory, at + word[CONSTANT_VALUE]));
	return memory->failed ? -EAGAIN : 0;
}

void hotspot_tables_release(struct hotspot_tables *tables)
{
	intern_release(&tables->names);
	free(tables->values.items);
}

static int find(const struct hotspot_tables *tables, const char *names)
{
	int number = -ENOENT;

	for (size_t length = 0; number < 0 && *names; names += length + (names[length] == ' ')) {
		length = strcspn(names, " ");
		number = intern_find(&tables->names, names, length);
	}
	return number;
}

bool hotspot_has(const struct hotspot_tables *tables, const char *names)
{
	return find(tables, names) >= 0;
}

uint64_t hotspot_need(struct hotspot_tables *tables, const char *names)
{
	int number = find(tables, names);

	if (number >= 0)
		return tables->values.items[number];
	tables->missing = tables->missing ?: names;
	return 0;
}
