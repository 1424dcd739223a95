/*
 * Back ends index every label, so a series is told apart only by the few that the user chose, and
 * its profile carries none. A profile that is too large is halved until it fits. Its time is halved
 * with it: a back end may take two profiles of one series and one moment for duplicates, and it
 * divides by durations to show a rate.
 */
#include "net/export/push_series.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/intern.h"
#include "base/reader.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "profile/merge.h"

#define PROFILE_NAME "process_cpu"
#define MAX_LABEL_NAME 1024
#define MAX_LABEL_VALUE 2048
#define SERIES_OVERHEAD 512 /* generous, for the framing of a series and its labels */

struct push_series {
	const char *const *keys;	  /* the labels that tell series apart */
	struct intern labels;		  /* of each series: names and values, as strings */
	ARRAY(struct profile *) profiles; /* of each series */
	uint64_t wall_start;
	uint64_t duration;
};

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

static void value_label(const struct profile *window, const struct profile_sample *sample,
			const char *key, char value[static MAX_LABEL_VALUE + 1])
{
	const struct stored_label *label = profile_label(window, sample, key);
	const char *text = text_equal(key, LABEL_SERVICE) ? profile_service(window, sample)
							  : profile_label_text(window, sample, key);

	if (label && !text)
		snprintf(value, MAX_LABEL_VALUE + 1, "%" PRId64, label->number);
	else
		snprintf(value, MAX_LABEL_VALUE + 1, "%s", text ?: "");
	text_clean(value, strlen(value)); /* the cut may have split a character */
}

static bool has_label(const struct buffer *labels, const char *name)
{
	for (struct reader reader = reader_of(labels->data, labels->size); reader_left(&reader);
	     reader_string(&reader))
		if (text_equal(reader_string(&reader), name))
			return true;
	return false;
}

/* The number of the sample's series, which is made if need be; or -ENOMEM. */
static int find_series(struct push_series *series, const struct profile *window,
		       const struct profile_sample *sample)
{
	CLEANUP(buffer_release) struct buffer labels = { 0 };

	buffer_append_string(&labels, "__name__");
	buffer_append_string(&labels, PROFILE_NAME);
	for (size_t i = 0; series->keys[i]; i++) {
		char name[MAX_LABEL_NAME + 1], value[MAX_LABEL_VALUE + 1];

		name_label(series->keys[i], name);
		value_label(window, sample, series->keys[i], value);
		if (*value && !has_label(&labels, name)) {
			buffer_append_string(&labels, name);
			buffer_append_string(&labels, value);
		}
	}
	if (labels.failed || array_reserve(&series->profiles, 1) < 0)
		return -ENOMEM;

	int number = intern_add(&series->labels, labels.data, labels.size);

	if (number >= 0 && (size_t)number == series->profiles.count)
		series->profiles.items[series->profiles.count++] = NULL;
	return number;
}

static int by_series(const void *a, const void *b, void *series_of)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return COMPARE(((const int *)series_of)[x], ((const int *)series_of)[y]) ?: COMPARE(x, y);
}

/* 0, 1, 2 and so on, for the profile's samples. The caller frees them. */
static uint32_t *number_samples(const struct profile *profile)
{
	uint32_t *numbers = calloc(profile_sample_count(profile) + 1, sizeof(*numbers));

	for (size_t i = 0; numbers && i < profile_sample_count(profile); i++)
		numbers[i] = i;
	return numbers;
}

static int series_add(struct push_series *series, const struct profile *window)
{
	size_t count = profile_sample_count(window);
	CLEANUP(freep) int *series_of = calloc(count + 1, sizeof(*series_of));
	CLEANUP(freep) uint32_t *order = number_samples(window);
	int r = series_of && order ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < count; i++) {
		struct profile_sample sample = profile_sample(window, i);

		r = series_of[i] = find_series(series, window, &sample);
	}
	if (r < 0)
		return r;
	qsort_r(order, count, sizeof(*order), by_series, series_of);
	for (size_t first = 0, end = 0; first < count; first = end) {
		int number = series_of[order[first]];

		while (end < count && series_of[order[end]] == number)
			end++;
		r = profile_merge(&series->profiles.items[number], window,
				  &(struct merge_options){ .samples = order + first,
							   .sample_count = end - first,
							   .without_labels = true });
		if (r < 0)
			return r;
	}
	series->wall_start = series->wall_start ?: window->wall_start;
	series->duration += window->duration;
	return 0;
}

struct cutter {
	const struct push_format *format;
	export_requests *requests;

	const struct profile *profile; /* of the series in hand */
	struct reader labels;
};

/* Some of a series' samples, and a share of its time. */
struct piece {
	const uint32_t *samples;
	size_t count;
	size_t depth;
	uint64_t wall_start;
	uint64_t duration;
};

static int encode_piece(const struct cutter *cutter, struct piece piece, struct buffer *out)
{
	CLEANUP(profile_freep) struct profile *profile = NULL;
	struct merge_options options = { .samples = piece.samples,
					 .sample_count = piece.count,
					 .max_depth = piece.depth };
	int r = profile_merge(&profile, cutter->profile, &options);

	if (r < 0)
		return r;
	profile_set_time(profile, piece.wall_start, piece.duration);
	return pprof_encode(profile, out);
}

static size_t cost_of(const struct cutter *cutter, const struct buffer *pprof)
{
	return pprof->size + cutter->labels.size + SERIES_OVERHEAD;
}

/* Takes room in the last request, or else in a new one. */
static struct export_request *request_for(struct cutter *cutter, size_t cost)
{
	export_requests *requests = cutter->requests;
	bool fits = requests->count && !cutter->format->one_a_request &&
		    requests->items[requests->count - 1].weight + cost <= cutter->format->bytes;

	if (!fits && array_push(requests, (struct export_request){ 0 }) < 0)
		return NULL;
	requests->items[requests->count - 1].weight += cost;
	return &requests->items[requests->count - 1];
}

static int pack(struct cutter *cutter, const struct buffer *pprof)
{
	CLEANUP(buffer_release) struct buffer compressed = { 0 };
	Push__Label labels[UPLOAD_MAX_LABELS + 1], *list[UPLOAD_MAX_LABELS + 1];
	Push__Profile profile = PUSH__PROFILE__INIT;
	size_t count = 0;

	if (gzip_append(pprof->data, pprof->size, &compressed) < 0)
		return -ENOMEM;

	struct export_request *request = request_for(cutter, cost_of(cutter, pprof));

	if (!request)
		return -ENOMEM;
	for (struct reader reader = cutter->labels; reader_left(&reader); count++) {
		list[count] = &labels[count];
		push__label__init(list[count]);
		labels[count].name = (char *)reader_string(&reader);
		labels[count].value = (char *)reader_string(&reader);
	}
	profile.pprof = (ProtobufCBinaryData){ compressed.size, compressed.data };
	cutter->format->add(&request->body, list, count, &profile);
	return request->body.failed ? -ENOMEM : 0;
}

/* Returns -EMSGSIZE if it is too large. */
static int pack_whole(struct cutter *cutter, struct piece piece)
{
	const struct push_format *limits = cutter->format;
	CLEANUP(buffer_release) struct buffer pprof = { 0 };
	int r = piece.count > limits->samples ? -EMSGSIZE : encode_piece(cutter, piece, &pprof);

	if (r < 0)
		return r;
	return cost_of(cutter, &pprof) > limits->bytes ? -EMSGSIZE : pack(cutter, &pprof);
}

/* NOLINTNEXTLINE(misc-no-recursion): each call halves a 32-bit number */
static int cut(struct cutter *cutter, struct piece piece)
{
	int r = pack_whole(cutter, piece);
	struct piece first = piece;

	if (r != -EMSGSIZE || piece.depth == 1)
		return r;
	if (piece.count == 1) { /* a stack of enormous names gives up its outer frames */
		piece.depth /= 2;
		return cut(cutter, piece);
	}
	first.count /= 2;
	first.duration /= 2;
	piece.samples += first.count;
	piece.count -= first.count;
	piece.wall_start += first.duration;
	piece.duration -= first.duration;
	return cut(cutter, first) ?: cut(cutter, piece);
}

static int series_cut(const struct push_series *series, const struct push_format *format,
		      export_requests *requests)
{
	struct cutter cutter = { format, requests };
	int r = 0;

	for (size_t i = 0; r == 0 && i < series->profiles.count; i++) {
		CLEANUP(freep) uint32_t *samples = number_samples(series->profiles.items[i]);

		if (!samples)
			return -ENOMEM;
		cutter.profile = series->profiles.items[i];
		cutter.labels =
			reader_of(intern_data(&series->labels, i), intern_size(&series->labels, i));
		r = cut(&cutter,
			(struct piece){ samples, profile_sample_count(cutter.profile),
					format->depth, series->wall_start, series->duration });
	}
	return r;
}

static void series_release(struct push_series *series)
{
	for (size_t i = 0; i < series->profiles.count; i++)
		profile_free(series->profiles.items[i]);
	free(series->profiles.items);
	intern_release(&series->labels);
}

int push_series_export(const struct push_format *format, struct export_batch *batch,
		       export_requests *requests)
{
	CLEANUP(series_release) struct push_series series = { batch->labels };

	for (;;) {
		CLEANUP(profile_freep) struct profile *window = NULL;
		int r = batch_next_profile(batch, &window);

		if (r == 0 && !window)
			return series_cut(&series, format, requests);
		r = r ?: series_add(&series, window);
		if (r < 0)
			return r;
	}
}
