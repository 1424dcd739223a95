/*
 * The tables that a request's profiles refer to. An entry is made when it is first asked for, and
 * is known by its packed bytes, so none is there twice and none is unused. Failure is sticky.
 */
#pragma once

#include "net/export/otlp/otlp.pb-c.h"
#include "profile/stored.h"

/* Distinct messages, packed. */
struct otlp_table {
	struct intern entries;
	ProtobufCBinaryData *list;
};

struct otlp_dictionary {
	const struct profile *profile; /* from which entries are made */
	struct otlp_table mappings, locations, functions, links, strings, attributes, stacks;
	int32_t *location_indexes; /* by the profile's numbers; 0 until it is made */
	struct buffer scratch;
	bool failed;
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile);
void otlp_dictionary_release(struct otlp_dictionary *dictionary);
/* Points `ret` at the tables, to which nothing may then be added. */
void otlp_dictionary_list(struct otlp_dictionary *dictionary, Otlp__Dictionary *ret);

/* These give an index. */
int32_t otlp_string(struct otlp_dictionary *dictionary, const char *text);
int32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key, Otlp__AnyValue value);
int32_t otlp_stack(struct otlp_dictionary *dictionary, const struct profile_sample *sample);

Otlp__AnyValue otlp_value(const char *text, bool is_number);

/* For lists of messages outside the dictionary, which only lends its room and takes the failure. */
int32_t otlp_table_add(struct otlp_dictionary *dictionary, struct otlp_table *table,
		       const ProtobufCMessage *message);
size_t otlp_table_list(struct otlp_dictionary *dictionary, struct otlp_table *table,
		       ProtobufCBinaryData **ret);
void otlp_table_release(struct otlp_table *table);
