#include "net/export/push_series.h"

#include <ctype.h>

#include "base/text.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/merge.h"
#include "profile/waits.h"

#define PROFILE_NAME "process_cpu"
#define MAX_LABEL_NAME 1024

/* Back ends take [A-Za-z_][A-Za-z0-9_]*, and keep names that begin with "__" for themselves. */
static void name_label(const char *key, char name[static MAX_LABEL_NAME + 1])
{
	size_t length = 0;

	if (isdigit((uint8_t)*key))
		name[length++] = '_';
	for (; *key && length < MAX_LABEL_NAME; key++)
		if (isalnum((uint8_t)*key))
			name[length++] = *key;
		else if (length != 1 || name[0] != '_')
			name[length++] = '_';
	name[length] = '\0';
}

/* An identity is the names and values of its labels, as strings. Waits have a name of their own. */
void push_identify(const struct upload_target *target, const struct profile *window,
		   const struct profile_sample *sample, struct buffer *identity)
{
	bool is_wait = profile_has_waits(window) &&
		       profile_time_of(window, sample, (struct time_choice){ TIME_OFF_CPU, true });

	buffer_append_string(identity, "__name__");
	buffer_append_string(identity, is_wait ? TYPE_OFF_CPU : PROFILE_NAME);
	for (const char *const *key = target->labels; *key; key++) {
		char name[MAX_LABEL_NAME + 1], value[SERIES_MAX_VALUE + 1];

		name_label(*key, name);
		series_label_value(window, sample, *key, value);
		if (*value && !series_has_label(reader_of(identity->data, identity->size), name)) {
			buffer_append_string(identity, name);
			buffer_append_string(identity, value);
		}
	}
}

static bool is_of_waits(struct reader identity)
{
	reader_string(&identity);
	return text_equal(reader_string(&identity), TYPE_OFF_CPU);
}

/* Each sample type becomes a profile type in a back end, so a series has only its own. */
int push_encode(const struct series_piece *piece, struct buffer *pprof)
{
	CLEANUP(profile_freep) struct profile *own = NULL;

	if (!profile_has_waits(piece->profile))
		return pprof_encode(piece->profile, pprof);

	bool is_wait = is_of_waits(piece->identity);
	int r = is_wait ? profile_new(&(struct profile_type){ TYPE_OFF_CPU, UNIT_NANOSECONDS }, 1,
				      &own)
			: profile_new_cpu(piece->profile->period, &own);

	r = r ?: profile_merge(&own, piece->profile, &(struct merge_options){ 0 });
	if (r < 0)
		return r;
	if (is_wait) {
		own->period_type = own->types[0];
		own->period = 1;
	}
	return pprof_encode(own, pprof);
}

int push_add(const struct series_piece *piece, const struct buffer *pprof,
	     struct export_request *request, push_wrapper *wrap)
{
	CLEANUP(buffer_release) struct buffer compressed = { 0 };
	Push__Label labels[UPLOAD_MAX_LABELS + 1], *list[UPLOAD_MAX_LABELS + 1];
	Push__Profile profile = PUSH__PROFILE__INIT;
	size_t count = 0;

	if (gzip_append(pprof->data, pprof->size, &compressed) < 0)
		return -ENOMEM;
	for (struct reader reader = piece->identity; reader_left(&reader); count++) {
		list[count] = &labels[count];
		push__label__init(list[count]);
		labels[count].name = (char *)reader_string(&reader);
		labels[count].value = (char *)reader_string(&reader);
	}
	profile.pprof = (ProtobufCBinaryData){ compressed.size, compressed.data };
	wrap(&request->body, list, count, &profile);
	return request->body.failed ? -ENOMEM : 0;
}
