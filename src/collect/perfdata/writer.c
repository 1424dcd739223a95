#include "collect/perfdata/writer.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/stack/stats.h"

#define SAMPLE_TYPE                                                              \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)
/* Every perf knows this much of an attr, and some refuse more than they know. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define COUNTER_ID 1
#define ALIGNMENT 8
#define CPU_MAP_OF_NUMBERS 0

/* Where the file form has its one counter's ID, its attr and its records. */
#define ID_OFFSET sizeof(struct perf_file_header)
#define ATTR_OFFSET (ID_OFFSET + sizeof(uint64_t))
#define DATA_OFFSET (ATTR_OFFSET + ATTR_SIZE + sizeof(struct perf_section))

/* In order of number, as the file form needs them. */
static const enum perf_feature features[] = { FEATURE_HOSTNAME,	   FEATURE_OS_RELEASE,
					      FEATURE_ARCH,	   FEATURE_CPU_COUNT,
					      FEATURE_EVENT_NAMES, FEATURE_WALL_CLOCK };

#define put(out, type, ...) \
	buffer_append(out, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static void patch(struct buffer *out, size_t position, const void *data, size_t size)
{
	if (!out->failed)
		memcpy(out->data + position, data, size);
}

static void pad(struct buffer *out)
{
	buffer_append(out, (uint8_t[ALIGNMENT]){ 0 }, -out->size % ALIGNMENT);
}

static void put_padded_text(struct buffer *out, const char *text)
{
	buffer_append_string(out, text);
	pad(out);
}

/* The length counts the padding. */
static void put_counted_text(struct buffer *out, const char *text)
{
	size_t end = out->size + sizeof(uint32_t) + strlen(text) + 1;

	put(out, uint32_t, strlen(text) + 1 + -end % ALIGNMENT);
	put_padded_text(out, text);
}

/* Returns where the record starts, for end_record(). */
static size_t begin_record(struct buffer *out, uint32_t type, uint16_t misc)
{
	size_t start = out->size;

	put(out, struct perf_event_header, { type, misc });
	return start;
}

static void end_record(struct buffer *out, size_t start)
{
	pad(out);
	patch(out, start + offsetof(struct perf_event_header, size),
	      &(uint16_t){ out->size - start }, sizeof(uint16_t));
}

/* For the kernel's records, other than samples. */
static void end_timed_record(struct buffer *out, size_t start, const struct event *event)
{
	put(out, uint32_t, event->pid, event->tid);
	put(out, uint64_t, event->time, 0);
	end_record(out, start);
}

static void put_attr(struct buffer *out, uint64_t period)
{
	struct perf_event_attr attr = {
		.size = ATTR_SIZE,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period,
		.sample_type = SAMPLE_TYPE,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.ksymbol = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};

	buffer_append(out, &attr, ATTR_SIZE);
}

static void put_feature(struct perf_writer *writer, enum perf_feature feature)
{
	struct buffer *out = &writer->unwritten;

	switch (feature) {
	case FEATURE_HOSTNAME:
		put_counted_text(out, writer->kernel.hostname);
		break;
	case FEATURE_OS_RELEASE:
		put_counted_text(out, writer->kernel.release);
		break;
	case FEATURE_ARCH:
		put_counted_text(out, writer->kernel.arch);
		break;
	case FEATURE_CPU_COUNT:
		put(out, uint32_t, sysconf(_SC_NPROCESSORS_CONF), sysconf(_SC_NPROCESSORS_ONLN));
		break;
	case FEATURE_EVENT_NAMES:
		put(out, uint32_t, 1, ATTR_SIZE);
		put_attr(out, writer->period);
		put(out, uint32_t, 1);
		put_counted_text(out, "cpu-clock");
		put(out, uint64_t, COUNTER_ID);
		break;
	case FEATURE_WALL_CLOCK:
		put(out, uint32_t, 1, CLOCK_MONOTONIC);
		put(out, uint64_t, writer->start_time + writer->wall_offset, writer->start_time);
		break;
	default:
		break;
	}
}

static struct perf_file_header file_header(uint64_t data_size)
{
	struct perf_file_header header = {
		.size = sizeof(header),
		.entry_size = DATA_OFFSET - ATTR_OFFSET,
		.attrs = { ATTR_OFFSET, DATA_OFFSET - ATTR_OFFSET },
		.data = { DATA_OFFSET, data_size },
	};

	memcpy(header.magic, PERF_MAGIC, sizeof(header.magic));
	for (size_t i = 0; data_size && i < ARRAY_SIZE(features); i++)
		header.features[0] |= UINT64_C(1) << features[i];
	return header;
}

static void put_header(struct perf_writer *writer)
{
	struct buffer *out = &writer->unwritten;

	if (!writer->is_pipe) {
		put(out, struct perf_file_header, file_header(0));
		put(out, uint64_t, COUNTER_ID);
		put_attr(out, writer->period);
		put(out, struct perf_section, { ID_OFFSET, sizeof(uint64_t) });
		return;
	}
	buffer_append(out, PERF_MAGIC, strlen(PERF_MAGIC));
	put(out, uint64_t, PERF_PIPE_HEADER_SIZE);

	size_t start = begin_record(out, USER_RECORD_ATTR, 0);

	put_attr(out, writer->period);
	put(out, uint64_t, COUNTER_ID);
	end_record(out, start);
}

static void put_cpu_map(struct buffer *out)
{
	size_t start = begin_record(out, USER_RECORD_CPU_MAP, 0);
	long count = CLAMP(sysconf(_SC_NPROCESSORS_CONF), 1, 8192);

	put(out, uint16_t, CPU_MAP_OF_NUMBERS, count);
	for (long cpu = 0; cpu < count; cpu++)
		put(out, uint16_t, cpu);
	end_record(out, start);
}

static void put_mmap(struct buffer *out, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	uint16_t mode = event->pid == PERF_NO_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start =
		begin_record(out, PERF_RECORD_MMAP2,
			     mode | (mmap->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));

	put(out, uint32_t, event->pid, event->tid);
	put(out, uint64_t, mmap->start, mmap->end - mmap->start, mmap->offset);
	if (mmap->build_id.size) {
		put(out, uint8_t, mmap->build_id.size, 0, 0, 0);
		buffer_append(out, mmap->build_id.bytes, sizeof(mmap->build_id.bytes));
	} else {
		put(out, uint32_t, major(mmap->file.device), minor(mmap->file.device));
		put(out, uint64_t, mmap->file.inode, mmap->file.generation);
	}
	put(out, uint32_t, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	put_padded_text(out, mmap->path);
	end_timed_record(out, start, event);
}

/* perf names only the kernel code that it has been told the place of. */
static void put_kernel_maps(struct perf_writer *writer)
{
	CLEANUP(fclosep) FILE *modules = fopen("/proc/modules", "re");
	const struct perf_kernel *kernel = &writer->kernel;
	char name[2 * PERF_NAME_SIZE], line[4 * KIB];
	struct event event = { EVENT_MMAP, PERF_NO_PID, .time = writer->start_time };

	snprintf(name, sizeof(name), PERF_KERNEL_NAME "%s", kernel->landmark);
	event.mmap = (struct mmap_event){ kernel->start, kernel->end, kernel->landmark_address,
					  .path = name, .build_id = kernel->build_id };
	put_mmap(&writer->unwritten, &event);

	/* NAME SIZE USERS DEPENDENTS STATE 0xADDRESS */
	while (modules && fgets(line, sizeof(line), modules)) {
		const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (!start || !size)
			continue;
		snprintf(name, sizeof(name), "[%.*s]", (int)(size - line), line);
		event.mmap = (struct mmap_event){ start, start + strtoull(size, NULL, 10),
						  .path = name };
		put_mmap(&writer->unwritten, &event);
	}
}

void perf_writer_begin(struct perf_writer *writer, uint64_t period, uint64_t time,
		       uint64_t wall_offset)
{
	struct buffer *out = &writer->unwritten;

	writer->period = period;
	writer->start_time = time;
	writer->wall_offset = wall_offset;
	put_header(writer);
	/* A file has these at its end too, if it gets one. */
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		size_t start = begin_record(out, USER_RECORD_FEATURE, 0);

		put(out, uint64_t, features[i]);
		put_feature(writer, features[i]);
		end_record(out, start);
	}
	put_cpu_map(out);
	put_kernel_maps(writer);
}

/* A chain holds return addresses, which are one past ours. */
static void put_frames(struct buffer *out, uint64_t marker, const uint64_t *frames, size_t depth)
{
	if (depth)
		put(out, uint64_t, marker);
	for (size_t i = 0; i < depth; i++)
		put(out, uint64_t, frames[i] + (i > 0));
}

static void put_sample(struct buffer *out, const struct event *event, uint64_t period)
{
	const struct sample_event *sample = &event->sample;
	size_t kernel = sample->kernel_depth, user = sample->walk.depth;
	size_t start = begin_record(out, PERF_RECORD_SAMPLE,
				    kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	char verdict[64];

	put(out, uint64_t, kernel ? sample->kernel_frames[0] : user ? sample->user_frames[0] : 0);
	put(out, uint32_t, event->pid, event->tid);
	put(out, uint64_t, event->time);
	put(out, uint32_t, sample->cpu, 0);
	put(out, uint64_t, period, kernel + (kernel > 0) + user + (user > 0));
	put_frames(out, PERF_CONTEXT_KERNEL, sample->kernel_frames, kernel);
	put_frames(out, PERF_CONTEXT_USER, sample->user_frames, user);
	snprintf(verdict, sizeof(verdict), PERF_VERDICT_PREFIX "%s",
		 stop_reason(sample->stop) ?: "");
	put_counted_text(out, verdict);
	end_record(out, start);
}

void perf_writer_add(struct perf_writer *writer, const struct event *event)
{
	struct buffer *out = &writer->unwritten;
	size_t start = out->size;

	switch (event->type) {
	case EVENT_SAMPLE:
		put_sample(out, event, writer->period);
		return;
	case EVENT_MMAP:
		put_mmap(out, event);
		return;
	case EVENT_EXEC:
	case EVENT_RENAME:
		begin_record(out, PERF_RECORD_COMM,
			     event->type == EVENT_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
		put(out, uint32_t, event->pid, event->tid);
		put_padded_text(out, event->name);
		break;
	case EVENT_FORK:
	case EVENT_EXIT:
		begin_record(out, event->type == EVENT_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
			     0);
		put(out, uint32_t, event->pid, event->parent_pid, event->tid, event->parent_tid);
		put(out, uint64_t, event->time);
		break;
	case EVENT_LOST:
		begin_record(out, PERF_RECORD_LOST, 0);
		put(out, uint64_t, COUNTER_ID, event->lost_count);
		break;
	case EVENT_BPF_CODE:
		begin_record(out, PERF_RECORD_KSYMBOL, 0);
		put(out, uint64_t, event->mmap.start);
		put(out, uint32_t, event->mmap.end - event->mmap.start);
		put(out, uint16_t, PERF_RECORD_KSYMBOL_TYPE_BPF,
		    *event->mmap.path ? 0 : PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
		put_padded_text(out, event->mmap.path);
		break;
	case EVENT_WAITS:
	case EVENT_DOORBELL:
		return;
	}
	end_timed_record(out, start, event);
}

static int write_out(struct perf_writer *writer)
{
	struct buffer *out = &writer->unwritten;

	if (!writer->error)
		writer->error =
			out->failed ? -ENOMEM : file_write_all(writer->fd, out->data, out->size);
	writer->written += out->size;
	out->size = 0;
	return writer->error;
}

int perf_writer_flush(struct perf_writer *writer)
{
	struct buffer *out = &writer->unwritten;

	if (out->size)
		end_record(out, begin_record(out, USER_RECORD_FINISHED_ROUND, 0));
	return write_out(writer);
}

/* After the records: a table of sections, and the features that they hold. */
static int finish_file(struct perf_writer *writer)
{
	struct perf_file_header header = file_header(writer->written - DATA_OFFSET);
	struct perf_section sections[ARRAY_SIZE(features)];
	struct buffer *out = &writer->unwritten;

	buffer_extend(out, sizeof(sections));
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		size_t start = out->size;

		put_feature(writer, features[i]);
		sections[i] = (struct perf_section){ writer->written + start, out->size - start };
	}
	patch(out, 0, sections, sizeof(sections));
	if (write_out(writer) == 0 && pwrite(writer->fd, &header, sizeof(header), 0) < 0)
		writer->error = last_error();
	return writer->error;
}

int perf_writer_finish(struct perf_writer *writer, uint64_t time, uint64_t lost_samples)
{
	struct buffer *out = &writer->unwritten;
	/* Even if none were lost, this says when sampling ended. */
	size_t start = begin_record(out, PERF_RECORD_LOST_SAMPLES, 0);

	put(out, uint64_t, lost_samples);
	end_timed_record(out, start, &(struct event){ .time = time });

	int r = perf_writer_flush(writer);

	return r < 0 || writer->is_pipe ? r : finish_file(writer);
}

void perf_writer_release(struct perf_writer *writer)
{
	buffer_release(&writer->unwritten);
}
