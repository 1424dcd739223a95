/*
 * protobuf-c unpacks the message into an arena of bounded size, since two bytes of input can ask
 * for a hundred of memory. Its tables are then stored in order of dependence: strings, mappings,
 * functions, locations, samples. Every index and id is checked where it is used. The first fault
 * sticks, and gives 0 in place of a number, so that a record is put together and checked once.
 */
#include "format/pprof.h"

#include "base/clock.h"
#include "base/reader.h"
#include "base/text.h"
#include "format/perf_names.h"
#include "format/pprof.pb-c.h"
#include "profile/stored.h"

#define BLOCK_SIZE (64 * KIB)
/* No file is linked for an address this high, and no loader puts a movable one lower. */
#define RUN_TIME_ADDRESSES (UINT64_C(1) << 36)

struct pool {
	ARRAY(void *) blocks;
	uint8_t *next;
	size_t left;
	size_t size;
	int error;
};

/* A record of the file: its id there, and its number in the profile. */
struct alias {
	uint64_t id;
	uint64_t bias; /* of a mapping: what to take off its addresses */
	uint32_t number;
	enum frame_kind kind; /* of a mapping */
};

typedef ARRAY(struct alias) alias_table;

struct decoder {
	const Pprof__Profile *message;
	struct profile *profile;
	int64_t scales[PROFILE_MAX_TYPES];
	bool counts_samples; /* the profile's first type is not in the file: see add_sample_count()
			      */
	uint32_t *strings;
	alias_table mappings;
	alias_table functions;
	alias_table locations;
	ARRAY(uint32_t) stack;
	int error;
	const char *cause;
};

static void *pool_allocate(void *context, size_t size)
{
	struct pool *pool = context;

	size = ROUND_UP(MAX(size, 1), sizeof(uint64_t));
	if (size > pool->left) {
		size_t block_size = MAX(size, BLOCK_SIZE);
		bool fits = pool->size + block_size <= PROFILE_MAX_FOOTPRINT / 2;
		void *block = fits ? malloc(block_size) : NULL;

		if (!block || array_push(&pool->blocks, block) < 0) {
			free(block);
			pool->error = fits ? -ENOMEM : -EFBIG;
			return NULL;
		}
		pool->next = block;
		pool->left = block_size;
		pool->size += block_size;
	}
	pool->next += size;
	pool->left -= size;
	return pool->next - size;
}

static void pool_ignore(UNUSED void *context, UNUSED void *pointer)
{
}

static void pool_release(struct pool *pool)
{
	for (size_t i = 0; i < pool->blocks.count; i++)
		free(pool->blocks.items[i]);
	free(pool->blocks.items);
}

static void decoder_release(struct decoder *decoder)
{
	profile_free(decoder->profile);
	free(decoder->strings);
	free(decoder->mappings.items);
	free(decoder->functions.items);
	free(decoder->locations.items);
	free(decoder->stack.items);
}

static uint32_t fault(struct decoder *decoder, const char *cause)
{
	if (!decoder->error) {
		decoder->error = -EBADMSG;
		decoder->cause = cause;
	}
	return 0;
}

/* Takes the result of a call that gives a number or a negative errno. */
static uint32_t checked(struct decoder *decoder, int result)
{
	if (result < 0 && !decoder->error)
		decoder->error = result;
	return MAX(result, 0);
}

static uint32_t string_at(struct decoder *decoder, int64_t index)
{
	if ((uint64_t)index >= decoder->message->n_strings)
		return fault(decoder, "it refers to a string that is not there");
	return decoder->strings[index];
}

static int compare_aliases(const void *a, const void *b)
{
	return COMPARE(((const struct alias *)a)->id, ((const struct alias *)b)->id);
}

/* Makes the table ready for find_alias(). */
static void sort_aliases(struct decoder *decoder, alias_table *table)
{
	size_t in_place = 0;

	while (in_place < table->count && table->items[in_place].id == in_place + 1)
		in_place++;
	if (in_place == table->count)
		return;
	qsort(table->items, table->count, sizeof(struct alias), compare_aliases);
	for (size_t i = 0; i < table->count; i++)
		if (table->items[i].id == (i ? table->items[i - 1].id : 0))
			fault(decoder, "an id is 0, or is used twice");
}

static const struct alias *find_alias(const alias_table *table, uint64_t id)
{
	if (id - 1 < table->count && table->items[id - 1].id == id)
		return &table->items[id - 1];
	if (!table->count)
		return NULL;
	return bsearch(&(struct alias){ id }, table->items, table->count, sizeof(struct alias),
		       compare_aliases);
}

static void read_strings(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;

	if (!message->n_strings || message->strings[0].len)
		fault(decoder, "its string table does not begin with an empty string");
	for (size_t i = 0; i < message->n_strings && !decoder->error; i++)
		decoder->strings[i] = checked(
			decoder, profile_store_string(decoder->profile,
						      (const char *)message->strings[i].data,
						      message->strings[i].len));
}

/* Times become nanoseconds, so that profiles from different tools add up. */
static struct stored_type read_type(struct decoder *decoder, const Pprof__ValueType *message,
				    int64_t *scale)
{
	static const struct {
		const char *unit;
		int64_t nanoseconds;
	} times[] = { { "microseconds", MICROSECOND },
		      { "milliseconds", MILLISECOND },
		      { "seconds", SECOND } };
	struct stored_type type = { string_at(decoder, message->name),
				    string_at(decoder, message->unit) };

	*scale = 1;
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (text_equal(profile_string(decoder->profile, type.unit), times[i].unit))
			*scale = times[i].nanoseconds;
	if (*scale != 1)
		type.unit =
			checked(decoder, profile_store_string(decoder->profile, UNIT_NANOSECONDS,
							      strlen(UNIT_NANOSECONDS)));
	return type;
}

static int64_t scaled(struct decoder *decoder, int64_t value, int64_t scale)
{
	if (value < 0)
		return fault(decoder,
			     "it has negative values, as only a difference of profiles does");
	if (__builtin_mul_overflow(value, scale, &value))
		return fault(decoder, "its values overflow");
	return value;
}

/* A profile may hold time alone. Its period then says how many samples that was. */
static void add_sample_count(struct decoder *decoder)
{
	struct profile *profile = decoder->profile;

	if (decoder->error || !profile->period || profile->type_count == PROFILE_MAX_TYPES ||
	    !text_equal(profile_unit(profile), UNIT_NANOSECONDS) ||
	    profile->period_type.unit != profile->types[profile->main_type].unit ||
	    profile_find_type(profile, "samples", "count") >= 0)
		return;
	memmove(profile->types + 1, profile->types,
		profile->type_count++ * sizeof(*profile->types));
	profile->main_type++;
	profile->types[0].name =
		checked(decoder, profile_store_string(profile, "samples", strlen("samples")));
	profile->types[0].unit =
		checked(decoder, profile_store_string(profile, "count", strlen("count")));
	decoder->counts_samples = true;
}

/* Rounded, but any time at all was a sample. */
static int64_t samples_in(uint64_t time, uint64_t period)
{
	return time ? (int64_t)MAX((time + period / 2) / period, 1) : 0;
}

static void read_header(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;
	struct profile *profile = decoder->profile;
	uint32_t preferred = string_at(decoder, message->default_sample_type);
	int64_t period_scale = 1;

	if (!message->n_sample_types || message->n_sample_types > PROFILE_MAX_TYPES) {
		fault(decoder, "it has no sample type, or more than 16");
		return;
	}
	profile->type_count = message->n_sample_types;
	profile->main_type = profile->type_count - 1;
	for (size_t i = 0; i < profile->type_count; i++) {
		profile->types[i] =
			read_type(decoder, message->sample_types[i], &decoder->scales[i]);
		if (preferred && profile->types[i].name == preferred)
			profile->main_type = i;
	}
	if (message->period_type)
		profile->period_type = read_type(decoder, message->period_type, &period_scale);
	profile->period = scaled(decoder, MAX(message->period, 0), period_scale);
	profile_set_time(profile, MAX(message->time_nanos, 0), MAX(message->duration_nanos, 0));
	add_sample_count(decoder);
	for (size_t i = 0; i < message->n_comments; i++)
		profile->is_whole_run |= text_equal(
			profile_string(profile, string_at(decoder, message->comments[i])),
			PPROF_WHOLE_RUN);
}

static void read_mapping(struct decoder *decoder, const Pprof__Mapping *message)
{
	struct stored_mapping mapping = {
		.offset = message->offset,
		.path = string_at(decoder, message->path),
		.build_id = string_at(decoder, message->build_id),
		.name_later = !message->has_functions && !message->has_files && !message->has_lines,
	};
	struct alias alias = { .id = message->id };

	/* pprof has no field for the kind of a frame. */
	alias.kind = perf_mapping_kind(profile_string(decoder->profile, mapping.path));
	/* Other tools write run-time addresses. As file offsets, those of two runs add up. */
	if (alias.kind == FRAME_NATIVE && mapping.path && message->start >= RUN_TIME_ADDRESSES)
		alias.bias = message->start - message->offset;
	mapping.start = message->start - alias.bias;
	mapping.limit = message->limit - alias.bias;
	alias.number = checked(decoder, profile_store_mapping(decoder->profile, &mapping));
	checked(decoder, array_push(&decoder->mappings, alias));
}

static void read_function(struct decoder *decoder, const Pprof__Function *message)
{
	struct stored_function function = { string_at(decoder, message->name),
					    string_at(decoder, message->system_name),
					    string_at(decoder, message->file),
					    CLAMP(message->start_line, 0, UINT32_MAX) };
	struct alias alias = { .id = message->id };

	if (!function.name)
		function.name = function.system_name;
	alias.number = checked(decoder, profile_store_function(decoder->profile, &function));
	checked(decoder, array_push(&decoder->functions, alias));
}

/* Keeps the lines that have a name; of too many, the outermost. */
static void read_lines(struct decoder *decoder, const Pprof__Location *message,
		       struct stored_location *location)
{
	for (size_t i = message->n_lines - MIN(message->n_lines, PROFILE_MAX_LINES);
	     i < message->n_lines; i++) {
		const Pprof__Line *line = message->lines[i];
		const struct alias *function = find_alias(&decoder->functions, line->function_id);

		if (!function)
			fault(decoder, "a location refers to a function that is not there");
		else if (profile_function(decoder->profile, function->number)->name)
			location->lines[location->line_count++] =
				(struct stored_line){ function->number,
						      CLAMP(line->line, 0, UINT32_MAX) };
	}
}

static void read_location(struct decoder *decoder, const Pprof__Location *message)
{
	/* pprof itself accepts a mapping id that leads nowhere. */
	const struct alias *mapping = find_alias(&decoder->mappings, message->mapping_id);
	struct alias alias = { .id = message->id };
	union location_draft draft;

	draft.location = (struct stored_location){ .address = message->address };
	read_lines(decoder, message, &draft.location);
	if (mapping) {
		draft.location.address -= mapping->bias;
		draft.location.mapping = mapping->number;
		draft.location.kind = mapping->kind;
	} else if (!message->address && draft.location.line_count == 1 &&
		   *profile_line_name(decoder->profile, draft.location.lines[0]) == '[') {
		draft.location.kind = FRAME_MARKER;
	}
	alias.number = checked(decoder, profile_store_location(decoder->profile, &draft));
	checked(decoder, array_push(&decoder->locations, alias));
}

static uint32_t read_labels(struct decoder *decoder, const Pprof__Sample *message)
{
	struct stored_label labels[PROFILE_MAX_LABELS];
	size_t count = 0;

	for (size_t i = 0; i < message->n_labels && count < ARRAY_SIZE(labels); i++) {
		const Pprof__Label *label = message->labels[i];

		if (label->text || label->number || label->unit)
			labels[count++] = (struct stored_label){ string_at(decoder, label->key),
								 string_at(decoder, label->text),
								 label->text ? 0 : label->number };
	}
	return checked(decoder, profile_store_labels(decoder->profile, labels, count));
}

static uint32_t read_stack(struct decoder *decoder, const Pprof__Sample *message)
{
	if (array_reserve(&decoder->stack, message->n_location_ids) < 0)
		return checked(decoder, -ENOMEM);
	for (size_t i = 0; i < message->n_location_ids; i++) {
		const struct alias *location =
			find_alias(&decoder->locations, message->location_ids[i]);

		if (!location)
			return fault(decoder, "a sample refers to a location that is not there");
		decoder->stack.items[i] = location->number;
	}
	return checked(decoder, profile_store_stack(decoder->profile, decoder->stack.items,
						    message->n_location_ids));
}

static void read_sample(struct decoder *decoder, const Pprof__Sample *message)
{
	struct stored_sample sample = { read_stack(decoder, message),
					read_labels(decoder, message) };
	const struct profile *profile = decoder->profile;
	size_t first = decoder->counts_samples;
	int64_t values[PROFILE_MAX_TYPES] = { 0 };

	if (first + message->n_values != profile->type_count)
		fault(decoder, "a sample does not have one value for each type");
	for (size_t i = 0; i < message->n_values && !decoder->error; i++)
		values[first + i] = scaled(decoder, message->values[i], decoder->scales[i]);
	if (decoder->error)
		return;
	if (decoder->counts_samples)
		values[0] = samples_in(values[profile->main_type], profile->period);

	int error = profile_store_sample(decoder->profile, sample, values);

	if (error == -ERANGE)
		fault(decoder, "its values overflow");
	checked(decoder, error);
}

static void read_message(struct decoder *decoder)
{
	const Pprof__Profile *message = decoder->message;

	read_strings(decoder);
	read_header(decoder);
	for (size_t i = 0; i < message->n_mappings && !decoder->error; i++)
		read_mapping(decoder, message->mappings[i]);
	sort_aliases(decoder, &decoder->mappings);
	for (size_t i = 0; i < message->n_functions && !decoder->error; i++)
		read_function(decoder, message->functions[i]);
	sort_aliases(decoder, &decoder->functions);
	for (size_t i = 0; i < message->n_locations && !decoder->error; i++)
		read_location(decoder, message->locations[i]);
	sort_aliases(decoder, &decoder->locations);
	for (size_t i = 0; i < message->n_samples && !decoder->error; i++)
		read_sample(decoder, message->samples[i]);
}

int pprof_decode(const void *data, size_t size, struct profile **ret, const char **cause)
{
	CLEANUP(pool_release) struct pool pool = { 0 };
	CLEANUP(decoder_release) struct decoder decoder = { 0 };
	ProtobufCAllocator allocator = { pool_allocate, pool_ignore, &pool };

	decoder.message = pprof__profile__unpack(&allocator, size, data);
	if (!decoder.message) {
		*cause = "it is damaged or cut short";
		return pool.error ? pool.error : -EBADMSG;
	}
	decoder.strings = calloc(decoder.message->n_strings + 1, sizeof(*decoder.strings));
	/* The real types follow, once there are strings to name them with. */
	if (!decoder.strings || profile_new(&(struct profile_type){ 0 }, 1, &decoder.profile) < 0)
		return -ENOMEM;
	read_message(&decoder);
	*cause = decoder.cause;
	if (!decoder.error)
		*ret = TAKE(decoder.profile);
	return decoder.error;
}

/*
 * The format has no magic number. A profile is a run of fields whose numbers and wire types are
 * known, and soon has a byte that text does not: 0 for the empty string, or 8 to open a message.
 */
bool pprof_recognise(const uint8_t *head, size_t size)
{
	enum {
		WIRE_NUMBER = 0,
		WIRE_BYTES = 2,
		LAST_FIELD = 31
	};
	struct reader reader = reader_of(head, MIN(size, INPUT_HEAD_SIZE));

	if (!memchr(head, 0, reader.size) && !memchr(head, 8, reader.size))
		return false;
	while (reader_left(&reader)) {
		uint64_t tag = reader_uleb(&reader), value = reader_uleb(&reader);
		uint64_t field = tag >> 3, wire = tag & 7;

		if (reader.failed)
			break;
		if (!field || field > LAST_FIELD || (wire != WIRE_NUMBER && wire != WIRE_BYTES))
			return false;
		if (wire == WIRE_BYTES)
			reader_take(&reader, value);
	}
	return true;
}

int pprof_read(struct input *input)
{
	CLEANUP(profile_freep) struct profile *profile = NULL;
	const char *cause = NULL;
	int error = input_read_all(input);

	if (error)
		return error;
	error = pprof_decode(input->bytes.data, input->bytes.size, &profile, &cause);
	if (error == -EBADMSG)
		return input_error(input, error, "not a valid pprof profile: %s", cause);
	if (error == -EFBIG)
		return input_error(input, error,
				   "it needs more than %zu MiB, the limit for one input",
				   PROFILE_MAX_FOOTPRINT / 2 / MIB);
	return error ? input_error(input, error, "%m") : input->deliver(input, profile);
}
