/*
 * perf empties the ring of each CPU in turn, and then marks the end of a round. So records are out
 * of order, but none is older than the newest of the round before the last, and whatever is older
 * than that can go. Two things hold events back for longer, within the same bound on memory: a
 * sample whose user frames are still to come, and a first counter that has had no sample yet.
 */
#include "collect/perfdata/reader.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/perfdata/decode.h"
#include "collect/perfdata/file.h"
#include "collect/perfdata/sample.h"

#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"
#define MAGIC_SIZE (sizeof(PERF_MAGIC) - 1)
/* For a recording without rounds, or with huge ones. Past it, the earliest events go on. */
#define MAX_UNORDERED_BYTES (256 * MIB)

#define say(level, reader, error, format, ...) \
	log_line(level, NULL, error, "%s: " format, (reader)->source.name, ##__VA_ARGS__)
#define refuse(reader, error, ...) (say(LEVEL_ERROR, reader, error, __VA_ARGS__), error)

static bool starts_with(const uint8_t *head, size_t size, const char *magic)
{
	return size >= MAGIC_SIZE && memcmp(head, magic, MAGIC_SIZE) == 0;
}

bool perf_recognise(const uint8_t *head, size_t size)
{
	return starts_with(head, size, PERF_MAGIC) || starts_with(head, size, SWAPPED_MAGIC) ||
	       starts_with(head, size, FIRST_MAGIC);
}

static int open_file(struct perf_reader *reader)
{
	const struct buffer *head = reader->source.head;
	int fd = reader->source.fd;
	struct perf_section data;

	if (fd < 0 || lseek(fd, 0, SEEK_CUR) != (off_t)head->size)
		fd = reader->spool = perf_file_spool(fd, head);
	if (fd < 0)
		return refuse(reader, fd,
			      "cannot copy it to a temporary file: %m; name the file "
			      "itself, or set TMPDIR");

	int r = perf_file_read_header(fd, &reader->header, &data);

	if (r == -ENODATA)
		return refuse(reader, r, "it ends within its header, or that is damaged");
	if (r == -EBADMSG || r == -E2BIG)
		return refuse(reader, r, "its header is damaged");
	if (r >= 0 && lseek(fd, (off_t)data.offset, SEEK_SET) < 0)
		r = last_error();
	if (r < 0)
		return refuse(reader, r, "%m");
	if (reader->header.is_folder)
		return refuse(reader, -EOPNOTSUPP,
			      "it is one part of a recording by 'perf record --threads', which "
			      "cannot be read; record without that");
	reader->lacks_features = r > 0;
	reader->is_unfinished = !data.size;
	reader->records = (struct perf_records){ fd, data.offset,
						 data.size ? data.offset + data.size : UINT64_MAX };
	return 0;
}

static int open_source(struct perf_reader *reader)
{
	const struct buffer *head = reader->source.head;
	struct reader bytes = reader_of(head->data, head->size);

	if (starts_with(head->data, head->size, SWAPPED_MAGIC))
		return refuse(reader, -EOPNOTSUPP,
			      "it is perf.data in big-endian byte order, which cannot be read");
	if (starts_with(head->data, head->size, FIRST_MAGIC))
		return refuse(reader, -EOPNOTSUPP,
			      "it is perf.data of version 1, which cannot be read");
	if (!starts_with(head->data, head->size, PERF_MAGIC))
		return refuse(reader, -EBADMSG, "it is not perf.data");
	reader_seek(&bytes, MAGIC_SIZE);
	if (reader_u64(&bytes) != PERF_PIPE_HEADER_SIZE)
		return open_file(reader);

	reader->records = (struct perf_records){ reader->source.fd, bytes.position, UINT64_MAX,
						 .plain.used = bytes.position };
	buffer_append(&reader->records.plain.bytes, head->data, head->size);
	return reader->records.plain.bytes.failed ? refuse(reader, -ENOMEM, "%m") : 0;
}

int perf_reader_open(const struct perf_source *source, struct perf_reader **ret)
{
	CLEANUP(perf_reader_freep) struct perf_reader *reader = malloc(sizeof(*reader));
	struct stat status;

	if (!reader)
		return log_error(-ENOMEM, "%s: %m", source->name);
	*reader = (struct perf_reader){ .source = *source, .spool = -1 };
	if (source->fd >= 0 && fstat(source->fd, &status) == 0 && S_ISREG(status.st_mode))
		reader->modified = timespec_nanoseconds(status.st_mtim);
	reader->written = reader->modified ?: clock_read(CLOCK_REALTIME);
	thread_names_init(&reader->names);
	user_chains_init(&reader->user_chains);

	int r = open_source(reader);

	if (r == 0)
		*ret = TAKE(reader);
	return r;
}

void perf_reader_free(struct perf_reader *reader)
{
	if (!reader)
		return;
	perf_header_release(&reader->header);
	perf_records_release(&reader->records);
	event_order_release(&reader->order);
	event_free(reader->waiting);
	user_chains_release(&reader->user_chains);
	kernel_modules_release(&reader->kernel_modules);
	bpf_functions_release(&reader->bpf_functions);
	thread_names_release(&reader->names);
	closep(&reader->spool);
	free(reader);
}

static void note_kernel(struct perf_kernel *kernel, const struct mmap_event *mmap)
{
	const char *landmark = text_after(mmap->path, PERF_KERNEL_NAME);

	if (!landmark)
		return;
	snprintf(kernel->landmark, sizeof(kernel->landmark), "%s", landmark);
	kernel->landmark_address = mmap->offset;
	kernel->start = mmap->start;
	kernel->end = mmap->end;
	if (mmap->build_id.size)
		kernel->build_id = mmap->build_id;
}

static void identify(const struct perf_header *header, struct mmap_event *mmap)
{
	if (!mmap->build_id.size)
		mmap->build_id = perf_header_build_id(header, mmap->path);
	/* Files are told apart by their inodes, so one is made up. No real device is 0. */
	if (!mmap->file.inode)
		mmap->file = (struct file_id){ .inode = hash_bytes(mmap->path, strlen(mmap->path)) ^
							hash_bytes(&mmap->build_id,
								   sizeof(mmap->build_id)) };
}

/* What has no time keeps its place in the file. */
static uint64_t note_time(struct perf_reader *reader, uint64_t time)
{
	if (!time || time > INT64_MAX)
		return reader->latest;
	reader->earliest = MIN(reader->earliest ?: time, time);
	reader->latest = MAX(reader->latest, time);
	return time;
}

static int hold(struct perf_reader *reader, struct event *event)
{
	event->time = note_time(reader, event->time);
	if (event->type == EVENT_MMAP && event->pid == PERF_NO_PID) {
		note_kernel(&reader->header.kernel, &event->mmap);

		int r = kernel_modules_add(&reader->kernel_modules, &event->mmap);

		event_free(event);
		return r;
	}
	if (event->type == EVENT_MMAP)
		identify(&reader->header, &event->mmap);
	if (event->type == EVENT_LOST)
		reader->lost_records += event->lost_count;

	int r = event_order_push(&reader->order, event);

	if (r < 0)
		event_free(event);
	return r;
}

static int choose_counter(struct perf_reader *reader)
{
	return reader->shown.counter
		       ? 0
		       : counter_choice_make(&reader->shown, &reader->header,
					     reader->source.counter, reader->source.name);
}

static int drop_held_samples(struct perf_reader *reader)
{
	CLEANUP(event_order_release) struct event_order held = reader->order;

	reader->order = (struct event_order){ 0 };
	for (struct event *event; (event = event_order_pop(&held, NEVER));) {
		bool is_sample = event->type == EVENT_SAMPLE;

		if (is_sample || event_order_push(&reader->order, event) < 0) {
			event_free(event);
			if (!is_sample)
				return -ENOMEM;
		}
	}
	return 0;
}

static bool is_native(const struct perf_reader *reader)
{
	const char *arch = reader->header.kernel.arch;

	return !*arch || text_equal(arch, ARCH_UNAME);
}

static int take_sample(struct perf_reader *reader, const struct perf_counter *counter,
		       struct reader record)
{
	struct counter_choice *shown = &reader->shown;
	struct event *event = NULL;
	int r = choose_counter(reader);

	if (r == 0 && !shown->is_final &&
	    counter_choice_reconsider(shown, &reader->header, counter, !reader->has_samples))
		r = drop_held_samples(reader);
	if (r < 0 || !counter_choice_shows(shown, counter))
		return r;
	reader->has_samples = true;
	if (!shown->is_final && counter_choice_is_first(shown, &reader->header))
		counter_choice_settle(shown, &reader->header, reader->source.name);
	r = perf_decode_sample(record, &counter->attr, is_native(reader), &event);
	return event ? hold(reader, event) : r;
}

static int take_kernel_record(struct perf_reader *reader, uint32_t type, struct reader record)
{
	const struct perf_counter *counter = perf_header_counter_of(&reader->header, record);
	struct event *event = NULL;
	int r = 0;

	if (!counter)
		return -EBADMSG;

	uint64_t trailer = counter->attr.sample_id_all ? counter->attr.sample_type : 0;

	if (type == PERF_RECORD_LOST_SAMPLES) {
		note_time(reader, perf_decode_time(record, trailer));
		reader_seek(&record, sizeof(struct perf_event_header));
		reader->lost_samples += reader_u64(&record);
	} else if (type == RECORD_CALLCHAIN_DEFERRED) {
		r = user_chains_add(&reader->user_chains, record,
				    note_time(reader, perf_decode_time(record, trailer)));
	} else if (type == PERF_RECORD_SAMPLE) {
		r = take_sample(reader, counter, record);
	} else {
		r = perf_decode_sideband(record, trailer, &event);
	}
	return event ? hold(reader, event) : r;
}

static int take_record(struct perf_reader *reader, struct reader record)
{
	struct reader peek = record;
	uint32_t type = reader_u32(&peek);

	if (type < USER_RECORD_ATTR)
		return take_kernel_record(reader, type, record);
	/* The counters may not move once one is chosen. This is two streams, end to end. */
	if (type == USER_RECORD_ATTR && reader->shown.counter)
		return -EBADMSG;
	if (type == USER_RECORD_FINISHED_ROUND) {
		reader->settled = reader->last_round;
		reader->last_round = reader->latest;
	}
	return perf_header_add_record(&reader->header, record);
}

/* `error` is why the records end, at `offset`. */
static int finish(struct perf_reader *reader, int error, uint64_t offset)
{
	const char *fault = error == -ENODATA	    ? "it is cut short"
			    : error		    ? "it is damaged"
			    : reader->is_unfinished ? "it was never finished, and ends"
						    : NULL;
	/* Newer versions of perf count the same loss both ways. */
	uint64_t lost = MAX(reader->lost_records, reader->lost_samples);

	reader->at_end = true;
	if (fault && !reader->header.counters.count)
		return refuse(reader, -EBADMSG, "%s at offset %" PRIu64 ", within its header",
			      fault, offset);
	if (fault)
		say(LEVEL_WARNING, reader, 0,
		    "%s at offset %" PRIu64 "; using what comes before that", fault, offset);
	else if (reader->lacks_features)
		say(LEVEL_WARNING, reader, 0,
		    "it is cut short or damaged after offset %" PRIu64 ", where its samples end",
		    offset);
	if (lost)
		say(LEVEL_WARNING, reader, 0,
		    "%" PRIu64 " samples or other records were lost while it was recorded", lost);
	return choose_counter(reader);
}

static int read_record(struct perf_reader *reader)
{
	uint64_t offset = reader->records.offset;
	struct reader record;
	int r = perf_records_next(&reader->records, &record);

	if (r == 0 || r == -ENODATA || r == -EBADMSG)
		return finish(reader, r, reader->records.offset);
	if (r > 0)
		r = take_record(reader, record);
	if (r == -EBADMSG || r == -E2BIG)
		return finish(reader, r, offset);
	/* choose_counter() has said why it fails. */
	return r == 0 || r == -EAGAIN || r == -ENOENT ? r : refuse(reader, r, "%m");
}

/* Returns 1 if `waiting` is the next event and can go, and 0 if more must be read first. */
static int prepare_next(struct perf_reader *reader)
{
	bool hurry = reader->at_end || reader->order.bytes > MAX_UNORDERED_BYTES;

	user_chains_forget(&reader->user_chains, reader->time, MAX_UNORDERED_BYTES);
	if (reader->shown.counter && !reader->shown.is_final) {
		if (!hurry)
			return 0;
		counter_choice_settle(&reader->shown, &reader->header, reader->source.name);
	}
	if (!reader->waiting)
		reader->waiting =
			event_order_pop(&reader->order, hurry ? NEVER : reader->settled + 1);
	if (!reader->waiting || !perf_sample_cookie(reader->waiting))
		return reader->waiting != NULL;

	struct reader chain =
		user_chains_find(&reader->user_chains, perf_sample_cookie(reader->waiting));

	if (chain.failed)
		return hurry;
	return perf_sample_stitch(&reader->waiting, chain, is_native(reader)) ?: 1;
}

int perf_reader_next(struct perf_reader *reader, struct event **ret)
{
	for (;;) {
		int r = prepare_next(reader);

		if (r < 0)
			return refuse(reader, r, "%m");
		if (r > 0 && reader->waiting->type == EVENT_BPF_CODE) {
			bpf_functions_apply(&reader->bpf_functions, reader->waiting);
			event_free(TAKE(reader->waiting));
			continue;
		}
		if (r > 0) {
			struct event *event = TAKE(reader->waiting);

			/* One that came too late for its place takes the next. */
			event->time = reader->time = MAX(reader->time, event->time);
			thread_names_apply(&reader->names, event);
			*ret = event;
			return 1;
		}
		if (reader->at_end)
			return 0;
		r = read_record(reader);
		if (r < 0)
			return r;
	}
}

uint64_t perf_reader_wall_offset(const struct perf_reader *reader)
{
	if (reader->header.has_wall_clock)
		return reader->header.wall_offset;
	return reader->written - (reader->header.last_sample_time ?: reader->earliest);
}
