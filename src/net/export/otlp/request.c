/*
 * The types are those of OpenTelemetry's own profiler, by which back ends know what a profile is:
 * samples/count with a period in cpu/nanoseconds, and off_cpu/nanoseconds with none.
 */
#include "net/export/otlp/request.h"

#include "base/text.h"
#include "net/export/otlp/conventions.h"
#include "net/export/otlp/dictionary.h"
#include "profile/waits.h"

#define NUMBER_MARK "\1" /* before a value; clean text has no such character */

/* An identity is this, and then the names and values of its resource's attributes. */
struct series_kind {
	uint64_t period; /* 0 for time off the CPU */
};

static struct reader attributes_of(struct reader identity)
{
	reader_take(&identity, sizeof(struct series_kind));
	return identity;
}

/* The first of a name stands. */
static void add_attribute(struct buffer *identity, const char *name, const char *value,
			  bool is_number)
{
	if (!*value ||
	    series_has_label(attributes_of(reader_of(identity->data, identity->size)), name))
		return;
	buffer_append_string(identity, name);
	buffer_append(identity, NUMBER_MARK, is_number);
	buffer_append_string(identity, value);
}

static int off_cpu_type(const struct profile *profile)
{
	return profile_find_type(profile, TYPE_OFF_CPU, UNIT_NANOSECONDS);
}

void otlp_identify(const struct upload_target *target, const struct profile *window,
		   const struct profile_sample *sample, struct buffer *identity)
{
	int off_cpu = off_cpu_type(window);
	struct series_kind kind = { off_cpu >= 0 && sample->values[off_cpu] ? 0 : window->period };

	buffer_append(identity, &kind, sizeof(kind));
	for (const char *const *pair = target->attributes; pair[0] && pair[1]; pair += 2)
		add_attribute(identity, pair[0], pair[1], false);
	for (const char *const *key = target->labels; *key; key++) {
		struct otlp_convention convention = otlp_convention_of(*key);
		char value[SERIES_MAX_VALUE + 1];
		bool is_number = series_label_value(window, sample, *key, value);

		if (!convention.is_of_sample)
			add_attribute(identity, convention.attribute, value, is_number);
		if (text_equal(*key, LABEL_EXECUTABLE))
			add_attribute(identity, OTLP_EXECUTABLE_NAME, path_name(value), false);
	}
}

struct encoder {
	const struct upload_target *target;
	const struct profile *profile;
	struct otlp_dictionary dictionary;
	struct otlp_table resource_attributes;
	struct otlp_table profiles;
};

static void encoder_release(struct encoder *encoder)
{
	otlp_dictionary_release(&encoder->dictionary);
	otlp_table_release(&encoder->resource_attributes);
	otlp_table_release(&encoder->profiles);
}

/* Samples that are alike in this are one. */
struct sample_key {
	int32_t stack;
	uint32_t attribute_count;
	int32_t attributes[UPLOAD_MAX_LABELS];
};

struct sums {
	struct intern keys;
	ARRAY(int64_t) values;
};

static void sums_release(struct sums *sums)
{
	intern_release(&sums->keys);
	free(sums->values.items);
}

static void add_sample_attribute(struct encoder *encoder, const struct profile_sample *sample,
				 const char *label, struct sample_key *key)
{
	char value[SERIES_MAX_VALUE + 1];
	bool is_number = series_label_value(encoder->profile, sample, label, value);

	if (*value)
		key->attributes[key->attribute_count++] =
			otlp_attribute(&encoder->dictionary, otlp_convention_of(label).attribute,
				       otlp_value(value, is_number));
}

static int sums_add(struct sums *sums, struct encoder *encoder, const struct profile_sample *sample,
		    int64_t value)
{
	struct sample_key key = { otlp_stack(&encoder->dictionary, sample) };

	for (const char *const *label = encoder->target->labels; *label; label++)
		if (otlp_convention_of(*label).is_of_sample)
			add_sample_attribute(encoder, sample, *label, &key);

	int number = intern_add(&sums->keys, &key, sizeof(key));

	if (number < 0 ||
	    ((size_t)number == sums->values.count && array_push(&sums->values, 0) < 0))
		return -ENOMEM;
	sums->values.items[number] += value;
	return 0;
}

static void list_samples(struct encoder *encoder, size_t type, struct otlp_table *samples)
{
	CLEANUP(sums_release) struct sums sums = { 0 };

	for (size_t i = 0; i < profile_sample_count(encoder->profile); i++) {
		struct profile_sample sample = profile_sample(encoder->profile, i);

		if (sample.values[type] &&
		    sums_add(&sums, encoder, &sample, sample.values[type]) < 0) {
			encoder->dictionary.failed = true;
			return;
		}
	}
	for (size_t i = 0; i < sums.values.count; i++) {
		const struct sample_key *key = intern_data(&sums.keys, i);
		Otlp__Sample sample = OTLP__SAMPLE__INIT;

		sample.stack = key->stack;
		sample.attributes = (int32_t *)key->attributes;
		sample.n_attributes = key->attribute_count;
		sample.values = &sums.values.items[i];
		sample.n_values = 1;
		otlp_table_add(&encoder->dictionary, samples, &sample.base);
	}
}

static Otlp__ValueType value_type(struct encoder *encoder, struct stored_type stored)
{
	Otlp__ValueType type = OTLP__VALUE_TYPE__INIT;

	type.type =
		otlp_string(&encoder->dictionary, profile_string(encoder->profile, stored.name));
	type.unit =
		otlp_string(&encoder->dictionary, profile_string(encoder->profile, stored.unit));
	return type;
}

/* Of one of the source's types, unless it has none of that. */
static void add_profile(struct encoder *encoder, int type, uint64_t period)
{
	const struct profile *source = encoder->profile;

	if (type < 0 || !source->totals[type])
		return;

	CLEANUP(otlp_table_release) struct otlp_table samples = { 0 };
	Otlp__ValueType sample_type = value_type(encoder, source->types[type]), period_type;
	Otlp__Profile profile = OTLP__PROFILE__INIT;

	list_samples(encoder, type, &samples);
	profile.n_samples = otlp_table_list(&encoder->dictionary, &samples, &profile.samples);
	profile.sample_type = &sample_type;
	profile.time_unix_nano = source->wall_start;
	profile.duration_nano = source->duration;
	if (period) {
		period_type = value_type(encoder, source->period_type);
		profile.period_type = &period_type;
		profile.period = (int64_t)period;
	}
	otlp_table_add(&encoder->dictionary, &encoder->profiles, &profile.base);
}

static void list_resource(struct encoder *encoder, struct reader attributes, Otlp__Resource *ret)
{
	while (reader_left(&attributes)) {
		const char *name = reader_string(&attributes), *text = reader_string(&attributes);
		const char *number = text_after(text, NUMBER_MARK);
		Otlp__AnyValue value = otlp_value(number ?: text, number);
		Otlp__KeyValue attribute = OTLP__KEY_VALUE__INIT;

		attribute.key = (char *)name;
		attribute.value = &value;
		otlp_table_add(&encoder->dictionary, &encoder->resource_attributes,
			       &attribute.base);
	}
	otlp__resource__init(ret);
	ret->n_attributes = otlp_table_list(&encoder->dictionary, &encoder->resource_attributes,
					    &ret->attributes);
}

int otlp_encode(const struct series_piece *piece, struct buffer *out)
{
	CLEANUP(encoder_release) struct encoder encoder = { piece->target, piece->profile };
	Otlp__ScopeProfiles__Scope scope = OTLP__SCOPE_PROFILES__SCOPE__INIT;
	Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles owned = OTLP__RESOURCE_PROFILES__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__Dictionary dictionary;
	Otlp__Resource resource;

	otlp_dictionary_init(&encoder.dictionary, piece->profile);
	add_profile(&encoder, (int)profile_count_type(piece->profile), piece->profile->period);
	add_profile(&encoder, off_cpu_type(piece->profile), 0);
	list_resource(&encoder, attributes_of(piece->identity), &resource);
	otlp_dictionary_list(&encoder.dictionary, &dictionary);

	scope.name = "pilotlight";
	scope.version = VERSION;
	scoped.scope = &scope;
	scoped.n_profiles =
		otlp_table_list(&encoder.dictionary, &encoder.profiles, &scoped.profiles);
	owned.resource = &resource;
	owned.scope_profiles = &scoped;
	request.resource_profiles = &owned;
	request.dictionary = &dictionary;
	if (encoder.dictionary.failed)
		return -ENOMEM;
	export_append(out, &request.base);
	return out->failed ? -ENOMEM : 0;
}
