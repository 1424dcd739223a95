/*
 * Protocol buffers that are joined end to end read as one message. So the profile is encoded as a
 * run of small Profile messages, each holding one record, and no second copy of it is ever built.
 * Ids are the profile's own numbers plus one, since Parca needs 1..n in order; only the mappings
 * are reordered, to put the main binary first.
 */
#include "format/pprof.h"

#include "base/text.h"
#include "format/gzip.h"
#include "format/pprof.pb-c.h"
#include "profile/stored.h"

struct encoder {
	const struct profile *profile;
	struct buffer *out;
	uint32_t main_mapping;
};

static void emit(const struct encoder *encoder, const Pprof__Profile *part)
{
	uint8_t *room = buffer_extend(encoder->out, pprof__profile__get_packed_size(part));

	if (room)
		pprof__profile__pack(part, room);
}

/* Emits a Profile whose repeated `field` holds just this one item. */
#define emit_one(encoder, field, item)                       \
	({                                                   \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		__typeof__(item) item_ = (item);             \
		part_.n_##field = 1;                         \
		part_.field = &item_;                        \
		emit(encoder, &part_);                       \
	})

static bool is_executable(const char *module)
{
	return *module && *module != '[' && !text_ends_with(module, ".so") &&
	       !strstr(module, ".so.");
}

/* Of the mappings that are not libraries, the one that the most stacks pass through. */
static int find_main_mapping(const struct profile *profile)
{
	size_t count = intern_count(&profile->mappings);
	CLEANUP(freep) struct {
		int64_t weight;
		size_t next_sample;
	} *seen = calloc(count, sizeof(*seen));
	int best = 0;

	if (!seen)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		for (size_t j = 0; j < sample.depth; j++) {
			uint32_t mapping = profile_location(profile, sample.locations[j])->mapping;

			if (seen[mapping].next_sample <= i)
				seen[mapping].weight += sample.value;
			seen[mapping].next_sample = i + 1;
		}
	}
	for (size_t i = 1; i < count; i++)
		if (is_executable(profile_module(profile, i)) &&
		    (!best || seen[i].weight > seen[best].weight))
			best = (int)i;
	return best ? best : 1;
}

/* The main mapping and mapping 1 trade places, so this also gives an id's mapping. */
static uint32_t mapping_id(const struct encoder *encoder, uint32_t mapping)
{
	if (mapping == encoder->main_mapping)
		return 1;
	return mapping == 1 ? encoder->main_mapping : mapping;
}

static Pprof__ValueType value_type(struct stored_type stored)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.name = stored.name;
	type.unit = stored.unit;
	return type;
}

static void emit_header(const struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	Pprof__ValueType period_type = value_type(profile->period_type);
	Pprof__Profile header = PPROF__PROFILE__INIT;

	for (size_t i = 0; i < profile->type_count; i++) {
		Pprof__ValueType type = value_type(profile->types[i]);

		emit_one(encoder, sample_types, &type);
	}
	header.time_nanos = (int64_t)profile->wall_start;
	header.duration_nanos = (int64_t)profile->duration;
	header.period_type = &period_type;
	header.period = (int64_t)profile->period;
	if (profile->main_type != profile->type_count - 1)
		header.default_sample_type = profile->types[profile->main_type].name;
	emit(encoder, &header);
}

static int emit_samples(const struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	Pprof__Label labels[PROFILE_MAX_LABELS], *label_list[PROFILE_MAX_LABELS];
	ARRAY(uint64_t) ids = { 0 };
	int error = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		Pprof__Sample message = PPROF__SAMPLE__INIT;

		error = array_reserve(&ids, sample.depth);
		if (error)
			break;
		for (size_t j = 0; j < sample.depth; j++)
			ids.items[j] = sample.locations[j] + 1;
		for (size_t j = 0; j < sample.label_count; j++) {
			labels[j] = (Pprof__Label)PPROF__LABEL__INIT;
			labels[j].key = sample.labels[j].key;
			labels[j].text = sample.labels[j].text;
			labels[j].number = sample.labels[j].number;
			/* Readers drop a 0 that has no unit. The key is the unit they assume. */
			labels[j].unit = labels[j].text ? 0 : labels[j].key;
			label_list[j] = &labels[j];
		}
		message.n_location_ids = sample.depth;
		message.location_ids = ids.items;
		message.n_values = profile->type_count;
		message.values = (int64_t *)sample.values;
		message.n_labels = sample.label_count;
		message.labels = label_list;
		emit_one(encoder, samples, &message);
	}
	free(ids.items);
	return error;
}

static bool leaves_naming_to_reader(const struct profile *profile,
				    const struct stored_location *location)
{
	return location->nameless && profile_mapping(profile, location->mapping)->name_later;
}

/* Sets the flags by which a mapping says what its locations hold. */
static void describe_location(const struct profile *profile, const struct stored_location *location,
			      Pprof__Mapping *mapping)
{
	mapping->has_functions |= !leaves_naming_to_reader(profile, location);
	mapping->has_files |= profile_function(profile, location->lines[0].function)->file != 0;
	mapping->has_lines |= location->lines[0].line != 0;
	mapping->has_inlines |= location->line_count > 1;
}

static int emit_mappings(const struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	size_t count = intern_count(&profile->mappings);
	CLEANUP(freep) Pprof__Mapping *messages = calloc(count, sizeof(*messages));

	if (!messages)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		pprof__mapping__init(&messages[i]);
	for (size_t i = 0; i < intern_count(&profile->locations); i++) {
		const struct stored_location *location = profile_location(profile, i);

		describe_location(profile, location, &messages[location->mapping]);
	}
	for (size_t id = 1; id < count; id++) {
		uint32_t number = mapping_id(encoder, id);
		const struct stored_mapping *mapping = profile_mapping(profile, number);
		Pprof__Mapping *message = &messages[number];

		message->id = id;
		message->start = mapping->start;
		message->limit = mapping->limit;
		message->offset = mapping->offset;
		message->path = mapping->path;
		message->build_id = mapping->build_id;
		emit_one(encoder, mappings, message);
	}
	return 0;
}

static void emit_location(const struct encoder *encoder, uint32_t number)
{
	const struct stored_location *location = profile_location(encoder->profile, number);
	Pprof__Line lines[PROFILE_MAX_LINES], *line_list[PROFILE_MAX_LINES];
	Pprof__Location message = PPROF__LOCATION__INIT;

	message.id = number + 1;
	message.mapping_id = mapping_id(encoder, location->mapping);
	message.address = location->address;
	message.lines = line_list;
	if (!leaves_naming_to_reader(encoder->profile, location))
		message.n_lines = location->line_count;
	for (size_t i = 0; i < message.n_lines; i++) {
		lines[i] = (Pprof__Line)PPROF__LINE__INIT;
		lines[i].function_id = location->lines[i].function + 1;
		lines[i].line = location->lines[i].line;
		line_list[i] = &lines[i];
	}
	emit_one(encoder, locations, &message);
}

static void emit_function(const struct encoder *encoder, uint32_t number)
{
	const struct stored_function *function = profile_function(encoder->profile, number);
	Pprof__Function message = PPROF__FUNCTION__INIT;

	message.id = number + 1;
	message.name = function->name;
	message.system_name = function->system_name;
	message.file = function->file;
	message.start_line = function->start_line;
	emit_one(encoder, functions, &message);
}

/* Its text goes after the profile's own strings. */
static void emit_comment(const struct encoder *encoder, const char *text)
{
	emit_one(encoder, strings, ((ProtobufCBinaryData){ strlen(text), (uint8_t *)text }));
	emit_one(encoder, comments, (int64_t)intern_count(&encoder->profile->strings));
}

int pprof_encode(const struct profile *profile, struct buffer *out)
{
	int main_mapping = find_main_mapping(profile);

	if (main_mapping < 0)
		return main_mapping;

	struct encoder encoder = { profile, out, main_mapping };

	emit_header(&encoder);
	if (emit_samples(&encoder) < 0 || emit_mappings(&encoder) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < intern_count(&profile->locations); i++)
		emit_location(&encoder, i);
	for (size_t i = 0; i < intern_count(&profile->functions); i++)
		emit_function(&encoder, i);
	for (size_t i = 0; i < intern_count(&profile->strings); i++)
		emit_one(&encoder, strings,
			 ((ProtobufCBinaryData){ intern_size(&profile->strings, i),
						 (uint8_t *)profile_string(profile, i) }));
	if (profile->is_whole_run)
		emit_comment(&encoder, PPROF_WHOLE_RUN);
	return out->failed ? -ENOMEM : 0;
}

int pprof_encode_part(struct profile *profile, struct buffer *out)
{
	if (emit_samples(&(struct encoder){ profile, out }) < 0 || out->failed)
		return -ENOMEM;
	intern_release(&profile->samples);
	intern_release(&profile->stacks);
	profile->values.count = 0;
	return 0;
}

int pprof_write(const struct profile *profile, FILE *out)
{
	CLEANUP(buffer_release) struct buffer message = { 0 };
	int error = pprof_encode(profile, &message);

	return error ? error : gzip_write(message.data, message.size, out);
}
