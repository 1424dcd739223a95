#include "net/export/push_series.h"

#include <ctype.h>

#include "format/gzip.h"
#include "format/pprof.h"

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

/* An identity is the names and values of its labels, as strings. */
void push_identify(const struct upload_target *target, const struct profile *window,
		   const struct profile_sample *sample, struct buffer *identity)
{
	buffer_append_string(identity, "__name__");
	buffer_append_string(identity, PROFILE_NAME);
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

int push_encode(const struct series_piece *piece, struct buffer *pprof)
{
	return pprof_encode(piece->profile, pprof);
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
