/*
 * Back ends index every label, so a series is told apart only by the few that the user chose. A
 * profile that is too large is halved until it fits. Its time is halved with it: a back end may
 * take two profiles of one series and one moment for duplicates, and it divides by durations to
 * show a rate.
 */
#include "net/export/series.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/reader.h"
#include "base/text.h"
#include "profile/merge.h"

#define SERIES_OVERHEAD 512 /* generous, for the framing of a series and its labels */

struct series {
	const struct series_format *format;
	const struct upload_target *target;
	struct intern identities;
	ARRAY(struct profile *) profiles; /* of each series */
	uint64_t wall_start;
	uint64_t duration;
};

bool series_label_value(const struct profile *window, const struct profile_sample *sample,
			const char *key, char value[static SERIES_MAX_VALUE + 1])
{
	const struct stored_label *label = profile_label(window, sample, key);
	const char *text = text_equal(key, LABEL_SERVICE) ? profile_service(window, sample)
							  : profile_label_text(window, sample, key);

	if (label && !text)
		snprintf(value, SERIES_MAX_VALUE + 1, "%" PRId64, label->number);
	else
		snprintf(value, SERIES_MAX_VALUE + 1, "%s", text ?: "");
	text_clean(value, strlen(value)); /* the cut may have split a character */
	return label && !text;
}

bool series_has_label(struct reader labels, const char *name)
{
	for (; reader_left(&labels); reader_string(&labels))
		if (text_equal(reader_string(&labels), name))
			return true;
	return false;
}

/* The number of the sample's series, which is made if need be; or -ENOMEM. */
static int find_series(struct series *series, const struct profile *window,
		       const struct profile_sample *sample)
{
	CLEANUP(buffer_release) struct buffer identity = { 0 };

	series->format->identify(series->target, window, sample, &identity);
	if (identity.failed || array_reserve(&series->profiles, 1) < 0)
		return -ENOMEM;

	int number = intern_add(&series->identities, identity.data, identity.size);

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

static int series_add(struct series *series, const struct profile *window)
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
		r = profile_merge(
			&series->profiles.items[number], window,
			&(struct merge_options){ .samples = order + first,
						 .sample_count = end - first,
						 .without_labels = !series->format->keeps_labels });
		if (r < 0)
			return r;
	}
	series->wall_start = series->wall_start ?: window->wall_start;
	series->duration += window->duration;
	return 0;
}

struct cutter {
	const struct series_format *format;
	export_requests *requests;
	struct series_piece whole; /* the series in hand */
};

/* Some of a series' samples, and a share of its time. */
struct piece {
	const uint32_t *samples;
	size_t count;
	size_t depth;
	uint64_t wall_start;
	uint64_t duration;
};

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

/* Returns -EMSGSIZE if it is too large. */
static int pack_whole(struct cutter *cutter, struct piece piece)
{
	const struct series_format *format = cutter->format;
	CLEANUP(buffer_release) struct buffer encoded = { 0 };
	CLEANUP(profile_freep) struct profile *profile = NULL;
	struct merge_options options = { .samples = piece.samples,
					 .sample_count = piece.count,
					 .max_depth = piece.depth };
	struct series_piece made = cutter->whole;
	int r = piece.count > format->samples ? -EMSGSIZE
					      : profile_merge(&profile, made.profile, &options);

	if (r < 0)
		return r;
	profile_set_time(profile, piece.wall_start, piece.duration);
	made.profile = profile;
	r = format->encode(&made, &encoded);

	size_t cost = encoded.size + made.identity.size + SERIES_OVERHEAD;

	if (r < 0 || cost > format->bytes)
		return r ?: -EMSGSIZE;

	struct export_request *request = request_for(cutter, cost);

	return request ? format->add(&made, &encoded, request) : -ENOMEM;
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

static int series_cut(const struct series *series, export_requests *requests)
{
	struct cutter cutter = { series->format, requests, { series->target } };
	int r = 0;

	for (size_t i = 0; r == 0 && i < series->profiles.count; i++) {
		CLEANUP(freep) uint32_t *samples = number_samples(series->profiles.items[i]);

		if (!samples)
			return -ENOMEM;
		cutter.whole.profile = series->profiles.items[i];
		cutter.whole.identity = reader_of(intern_data(&series->identities, i),
						  intern_size(&series->identities, i));
		r = cut(&cutter,
			(struct piece){ samples, profile_sample_count(cutter.whole.profile),
					series->format->depth, series->wall_start,
					series->duration });
	}
	return r;
}

static void series_release(struct series *series)
{
	for (size_t i = 0; i < series->profiles.count; i++)
		profile_free(series->profiles.items[i]);
	free(series->profiles.items);
	intern_release(&series->identities);
}

int series_export(const struct series_format *format, struct export_batch *batch,
		  export_requests *requests)
{
	CLEANUP(series_release) struct series series = { format, batch->target };

	for (;;) {
		CLEANUP(profile_freep) struct profile *window = NULL;
		int r = batch_next_profile(batch, FRAMES_USUAL, &window);

		if (r == 0 && !window)
			return series_cut(&series, requests);
		r = r ?: series_add(&series, window);
		if (r < 0)
			return r;
	}
}
