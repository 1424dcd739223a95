#include "net/export/otlp/dictionary.h"

#include <string.h>

#include "net/export/exporter.h"
#include "net/export/otlp/conventions.h"

#define TABLES_OF(d)                                                                          \
	{                                                                                     \
		&(d)->mappings, &(d)->locations, &(d)->functions, &(d)->links, &(d)->strings, \
			&(d)->attributes, &(d)->stacks,                                       \
	}

static int32_t add_bytes(struct otlp_dictionary *dictionary, struct otlp_table *table,
			 const void *data, size_t size)
{
	int index = intern_add(&table->entries, size ? data : "", size);

	dictionary->failed |= index < 0;
	return MAX(index, 0);
}

int32_t otlp_table_add(struct otlp_dictionary *dictionary, struct otlp_table *table,
		       const ProtobufCMessage *message)
{
	struct buffer *packed = &dictionary->scratch;

	packed->size = 0;
	export_append(packed, message);
	dictionary->failed |= packed->failed;
	return add_bytes(dictionary, table, packed->data, packed->size);
}

size_t otlp_table_list(struct otlp_dictionary *dictionary, struct otlp_table *table,
		       ProtobufCBinaryData **ret)
{
	size_t count = intern_count(&table->entries);

	*ret = table->list = calloc(count + 1, sizeof(*table->list));
	dictionary->failed |= !table->list;
	for (size_t i = 0; table->list && i < count; i++)
		table->list[i] =
			(ProtobufCBinaryData){ intern_size(&table->entries, i),
					       (uint8_t *)intern_data(&table->entries, i) };
	return table->list ? count : 0;
}

void otlp_table_release(struct otlp_table *table)
{
	intern_release(&table->entries);
	free(table->list);
}

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile)
{
	struct otlp_table *tables[] = TABLES_OF(dictionary);

	*dictionary = (struct otlp_dictionary){ .profile = profile };
	dictionary->location_indexes =
		calloc(intern_count(&profile->locations) + 1, sizeof(int32_t));
	dictionary->failed = !dictionary->location_indexes;
	/* Entry 0 of each is empty, and stands for "none". */
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		add_bytes(dictionary, tables[i], NULL, 0);
}

void otlp_dictionary_release(struct otlp_dictionary *dictionary)
{
	struct otlp_table *tables[] = TABLES_OF(dictionary);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		otlp_table_release(tables[i]);
	free(dictionary->location_indexes);
	buffer_release(&dictionary->scratch);
}

void otlp_dictionary_list(struct otlp_dictionary *dictionary, Otlp__Dictionary *ret)
{
	otlp__dictionary__init(ret);
	ret->n_mappings = otlp_table_list(dictionary, &dictionary->mappings, &ret->mappings);
	ret->n_locations = otlp_table_list(dictionary, &dictionary->locations, &ret->locations);
	ret->n_functions = otlp_table_list(dictionary, &dictionary->functions, &ret->functions);
	ret->n_links = otlp_table_list(dictionary, &dictionary->links, &ret->links);
	ret->n_strings = otlp_table_list(dictionary, &dictionary->strings, &ret->strings);
	ret->n_attributes = otlp_table_list(dictionary, &dictionary->attributes, &ret->attributes);
	ret->n_stacks = otlp_table_list(dictionary, &dictionary->stacks, &ret->stacks);
}

Otlp__AnyValue otlp_value(const char *text, bool is_number)
{
	Otlp__AnyValue value = OTLP__ANY_VALUE__INIT;

	value.kind_case = is_number ? OTLP__ANY_VALUE__KIND_NUMBER : OTLP__ANY_VALUE__KIND_TEXT;
	if (is_number)
		value.number = strtoll(text, NULL, 10);
	else
		value.text = (char *)text;
	return value;
}

int32_t otlp_string(struct otlp_dictionary *dictionary, const char *text)
{
	return add_bytes(dictionary, &dictionary->strings, text, strlen(text));
}

static int32_t copy_string(struct otlp_dictionary *dictionary, uint32_t number)
{
	return otlp_string(dictionary, profile_string(dictionary->profile, number));
}

int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, Otlp__AnyValue value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;

	attribute.key = otlp_string(dictionary, key);
	attribute.value = &value;
	return otlp_table_add(dictionary, &dictionary->attributes, &attribute.base);
}

/* 0 if there is no such text. */
static int32_t add_text_attribute(struct otlp_dictionary *dictionary, const char *key,
				  const char *text)
{
	return text && *text ? otlp_attribute(dictionary, key, otlp_value(text, false)) : 0;
}

static int32_t add_mapping(struct otlp_dictionary *dictionary, uint32_t number)
{
	const struct stored_mapping *stored = profile_mapping(dictionary->profile, number);
	int32_t build_id = add_text_attribute(
		dictionary, OTLP_BUILD_ID, profile_string(dictionary->profile, stored->build_id));
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;

	if (stored->start < stored->limit) {
		mapping.start = stored->start;
		mapping.limit = stored->limit;
	}
	mapping.offset = stored->offset;
	mapping.path = copy_string(dictionary, stored->path);
	mapping.attributes = &build_id;
	mapping.n_attributes = build_id != 0;
	return otlp_table_add(dictionary, &dictionary->mappings, &mapping.base);
}

static int32_t add_function(struct otlp_dictionary *dictionary, uint32_t number)
{
	const struct stored_function *stored = profile_function(dictionary->profile, number);
	Otlp__Function function = OTLP__FUNCTION__INIT;

	function.name = copy_string(dictionary, stored->name);
	function.system_name = copy_string(dictionary, stored->system_name);
	function.file = copy_string(dictionary, stored->file);
	function.start_line = stored->start_line;
	return otlp_table_add(dictionary, &dictionary->functions, &function.base);
}

static int32_t add_location(struct otlp_dictionary *dictionary, uint32_t number)
{
	const struct profile *profile = dictionary->profile;
	const struct stored_location *stored = profile_location(profile, number);
	int32_t type =
		add_text_attribute(dictionary, OTLP_FRAME_TYPE, otlp_frame_type(profile, stored));
	Otlp__Line lines[PROFILE_MAX_LINES], *list[PROFILE_MAX_LINES];
	Otlp__Location location = OTLP__LOCATION__INIT;

	location.mapping = add_mapping(dictionary, stored->mapping);
	location.address = stored->address;
	location.attributes = &type;
	location.n_attributes = type != 0;
	location.lines = list;
	/* A back end looks for names only where there are none. */
	if (!stored->nameless || !profile_mapping(profile, stored->mapping)->name_later)
		location.n_lines = stored->line_count;
	for (size_t i = 0; i < location.n_lines; i++) {
		list[i] = &lines[i];
		otlp__line__init(list[i]);
		lines[i].function = add_function(dictionary, stored->lines[i].function);
		lines[i].line = stored->lines[i].line;
	}
	return otlp_table_add(dictionary, &dictionary->locations, &location.base);
}

int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct profile_sample *sample)
{
	CLEANUP(freep) int32_t *locations = calloc(sample->depth + 1, sizeof(*locations));
	Otlp__Stack stack = OTLP__STACK__INIT;

	dictionary->failed |= !locations;
	if (dictionary->failed)
		return 0;
	for (size_t i = 0; i < sample->depth; i++) {
		int32_t *index = &dictionary->location_indexes[sample->locations[i]];

		locations[i] = *index = *index ?: add_location(dictionary, sample->locations[i]);
	}
	stack.locations = locations;
	stack.n_locations = sample->depth;
	return otlp_table_add(dictionary, &dictionary->stacks, &stack.base);
}
