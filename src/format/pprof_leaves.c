/*
 * Decoding costs by the record, and most records are callers and repeated labels. So this goes over
 * the wire format once, and writes a small profile for the real decoder, which also checks it.
 */
#include "format/pprof_leaves.h"

#include "base/intern.h"
#include "base/reader.h"

#define MAX_VALUES 3
#define FEW_SAMPLES 3 /* a function with no more is not told from the others */

/* Field numbers, as pprof.proto has them. */
enum {
	PROFILE_SAMPLE = 2,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	RECORD_ID = 1,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
};

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2
};

struct field {
	uint64_t number;
	uint64_t value;
	struct reader bytes;
	struct reader whole; /* with its tag */
};

static inline bool next_field(struct reader *message, struct field *ret)
{
	size_t start = message->position;

	if (!reader_left(message))
		return false;

	uint64_t tag = reader_uleb(message);

	ret->number = tag >> 3;
	ret->value = reader_uleb(message);
	ret->bytes = reader_slice(message, (tag & 7) == WIRE_BYTES ? ret->value : 0);
	ret->whole = reader_of(message->data + start, message->position - start);
	if ((tag & 7) != WIRE_BYTES && (tag & 7) != WIRE_NUMBER)
		reader_fail(message);
	return !message->failed;
}

/* The first of that number, or a zeroed one. */
static struct field find_field(struct reader message, uint64_t number)
{
	for (struct field field; next_field(&message, &field);)
		if (field.number == number)
			return field;
	return (struct field){ 0 };
}

struct record {
	struct reader whole;
	struct reader bytes;
	bool is_kept;
	uint32_t stand_in; /* of a function: the id of one location in it */
	uint64_t samples;  /* of a function */
};

/* Ids are 1 to n. */
typedef ARRAY(struct record) records;

struct leaf {
	uint32_t labels;
	uint32_t function; /* its id; or 0 */
	uint64_t values[MAX_VALUES];
};

struct cutter {
	struct buffer *out;
	records samples;
	records locations;
	records functions;
	struct intern labels;
	ARRAY(struct leaf) leaves;
	size_t value_count;
	bool gave_up;
};

static void cutter_release(struct cutter *cutter)
{
	free(cutter->samples.items);
	free(cutter->locations.items);
	free(cutter->functions.items);
	intern_release(&cutter->labels);
	free(cutter->leaves.items);
}

static struct record *record_at(struct cutter *cutter, const records *table, uint64_t id)
{
	struct record *record = id - 1 < table->count ? &table->items[id - 1] : NULL;

	if (record && find_field(record->bytes, RECORD_ID).value == id)
		return record;
	cutter->gave_up = true;
	return NULL;
}

static void keep(struct cutter *cutter, struct record *record)
{
	if (record && !record->is_kept) {
		buffer_append(cutter->out, record->whole.data, record->whole.size);
		record->is_kept = true;
	}
}

static void keep_location(struct cutter *cutter, uint64_t id)
{
	struct record *location = record_at(cutter, &cutter->locations, id);
	struct field field;

	if (!location || location->is_kept)
		return;
	keep(cutter, location);
	for (struct reader fields = location->bytes; next_field(&fields, &field);)
		if (field.number == LOCATION_LINE)
			keep(cutter, record_at(cutter, &cutter->functions,
					       find_field(field.bytes, LINE_FUNCTION).value));
}

static void sort_out(struct cutter *cutter, struct reader message)
{
	for (struct field field; next_field(&message, &field);) {
		records *table = field.number == PROFILE_SAMPLE	    ? &cutter->samples
				 : field.number == PROFILE_LOCATION ? &cutter->locations
				 : field.number == PROFILE_FUNCTION ? &cutter->functions
								    : NULL;

		if (table)
			cutter->gave_up |=
				array_push(table, (struct record){ field.whole, field.bytes }) < 0;
		else
			buffer_append(cutter->out, field.whole.data, field.whole.size);
	}
	cutter->gave_up |= message.failed;
}

/* Returns the id of the location's innermost function, or 0 if it has none. */
static uint32_t count_leaf(struct cutter *cutter, uint64_t id, uint64_t samples)
{
	const struct record *location = record_at(cutter, &cutter->locations, id);
	struct reader line =
		location ? find_field(location->bytes, LOCATION_LINE).bytes : (struct reader){ 0 };
	uint64_t function_id = find_field(line, LINE_FUNCTION).value;
	struct record *function =
		function_id ? record_at(cutter, &cutter->functions, function_id) : NULL;

	if (!function)
		return 0;
	function->samples += samples;
	function->stand_in = id;
	return function_id;
}

/* We write a sample's stack, its values, and then its labels. */
static void cut_sample(struct cutter *cutter, struct record *sample)
{
	struct reader rest = sample->bytes;
	struct field stack = { 0 }, values = { 0 };
	struct leaf leaf = { 0 };
	size_t count = 0;

	if (next_field(&rest, &values) && values.number == SAMPLE_LOCATIONS) {
		stack = values;
		next_field(&rest, &values);
	}
	while (reader_left(&values.bytes) && count < MAX_VALUES)
		leaf.values[count++] = reader_uleb(&values.bytes);
	cutter->gave_up |= values.number != SAMPLE_VALUES || !count || reader_left(&values.bytes) ||
			   (cutter->value_count && count != cutter->value_count);
	cutter->value_count = count;

	struct reader first = stack.bytes;

	if (stack.number && !leaf.values[MAX_VALUES - 1])
		leaf.function = count_leaf(cutter, reader_uleb(&first), leaf.values[0]);
	if (stack.number && !leaf.function) {
		keep(cutter, sample);
		while (reader_left(&stack.bytes))
			keep_location(cutter, reader_uleb(&stack.bytes));
		return;
	}

	int labels = intern_add(&cutter->labels, rest.data + rest.position, reader_left(&rest));

	leaf.labels = labels;
	cutter->gave_up |= labels < 0 || array_push(&cutter->leaves, leaf) < 0;
}

static size_t put_number(uint8_t *to, uint64_t number)
{
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		to[size++] = number | 0x80;
	to[size] = number;
	return size + 1;
}

static size_t put_packed(uint8_t *to, int field, const uint64_t *numbers, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += put_number(to + 2 + size, numbers[i]);
	to[0] = field << 3 | WIRE_BYTES;
	to[1] = size;
	return size + 2;
}

static void write_leaf(struct cutter *cutter, const struct leaf *leaf)
{
	uint64_t location =
		leaf->function ? cutter->functions.items[leaf->function - 1].stand_in : 0;
	uint8_t head[16] = { PROFILE_SAMPLE << 3 | WIRE_BYTES }, body[64];
	size_t size = location ? put_packed(body, SAMPLE_LOCATIONS, &location, 1) : 0;
	size_t labels_size = intern_size(&cutter->labels, leaf->labels);

	if (location)
		keep_location(cutter, location);
	size += put_packed(body + size, SAMPLE_VALUES, leaf->values, cutter->value_count);
	buffer_append(cutter->out, head, 1 + put_number(head + 1, size + labels_size));
	buffer_append(cutter->out, body, size);
	buffer_append(cutter->out, intern_data(&cutter->labels, leaf->labels), labels_size);
}

static int compare_leaves(const void *left, const void *right)
{
	const struct leaf *a = left, *b = right;

	return COMPARE(a->labels, b->labels) ?: COMPARE(a->function, b->function);
}

static void write_leaves(struct cutter *cutter)
{
	struct leaf *first = cutter->leaves.items, *end = first + cutter->leaves.count;

	for (struct leaf *leaf = first; leaf < end; leaf++)
		if (leaf->function &&
		    cutter->functions.items[leaf->function - 1].samples <= FEW_SAMPLES)
			leaf->function = 0;
	qsort(first, cutter->leaves.count, sizeof(*first), compare_leaves);
	for (struct leaf *leaf = first; leaf < end; leaf++) {
		if (leaf + 1 == end || compare_leaves(leaf, leaf + 1) != 0) {
			write_leaf(cutter, leaf);
			continue;
		}
		for (size_t i = 0; i < MAX_VALUES; i++)
			cutter->gave_up |= __builtin_add_overflow(
				leaf[1].values[i], leaf->values[i], &leaf[1].values[i]);
	}
}

void pprof_cut_to_leaves(struct buffer *profile)
{
	CLEANUP(buffer_release) struct buffer out = { 0 };
	CLEANUP(cutter_release) struct cutter cutter = { &out };

	sort_out(&cutter, reader_of(profile->data, profile->size));
	for (size_t i = 0; !cutter.gave_up && i < cutter.samples.count; i++)
		cut_sample(&cutter, &cutter.samples.items[i]);
	if (!cutter.gave_up && cutter.leaves.count)
		write_leaves(&cutter);
	if (cutter.gave_up || out.failed)
		return;
	buffer_release(profile);
	*profile = buffer_take(&out);
}
