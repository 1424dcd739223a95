#include "collect/perfdata/decode.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "collect/perfdata/format.h"

/* Records end with those of TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER that were asked for. */
uint64_t perf_decode_time(struct reader record, uint64_t sample_type)
{
	uint64_t from_time = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
			     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	if (!(sample_type & PERF_SAMPLE_TIME))
		return 0;
	reader_seek(&record,
		    record.size - sizeof(uint64_t) * __builtin_popcountll(sample_type & from_time));
	return reader_u64(&record);
}

/* A listener that asked for build IDs gets one in place of the inode, if the file has one. */
static void read_file(struct reader *record, uint16_t misc, struct mmap_event *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = reader_u8(record);

		reader_take(record, 3);

		struct reader id = reader_slice(record, sizeof(mmap->build_id.bytes));

		mmap->build_id = recorded_id_of(id.data, MIN(size, id.size));
		return;
	}

	uint32_t major = reader_u32(record);

	mmap->file.device = makedev(major, reader_u32(record));
	mmap->file.inode = reader_u64(record);
	mmap->file.generation = reader_u64(record);
}

/* Each of these fills `event`, and returns false if the record is not for us. */

static bool decode_mmap(struct reader *record, struct perf_event_header header, struct event *event)
{
	uint16_t mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool executable = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
	struct mmap_event *mmap = &event->mmap;

	event->type = EVENT_MMAP;
	event->pid = reader_u32(record);
	event->tid = reader_u32(record);
	mmap->start = reader_u64(record);
	mmap->end = mmap->start + reader_u64(record);
	mmap->offset = reader_u64(record);
	if (header.type == PERF_RECORD_MMAP2) {
		read_file(record, header.misc, mmap);
		executable = reader_u32(record) & PROT_EXEC || mode == PERF_RECORD_MISC_KERNEL;
		reader_u32(record); /* flags */
	}
	mmap->path = reader_string(record);
	return executable && mode <= PERF_RECORD_MISC_USER; /* and not a guest's */
}

static bool decode_comm(struct reader *record, uint16_t misc, struct event *event)
{
	event->type = misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
	event->pid = reader_u32(record);
	event->tid = reader_u32(record);

	const char *name = reader_string(record);

	memcpy(event->name, name, strnlen(name, COMM_SIZE - 1));
	return true;
}

static bool decode_task(struct reader *record, struct perf_event_header header, struct event *event)
{
	event->type = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
	event->pid = reader_u32(record);
	event->parent_pid = reader_u32(record);
	event->tid = reader_u32(record);
	event->parent_tid = reader_u32(record);
	/* perf makes up a fork, with this mark, for each thread that was there before it. */
	return !(header.misc & PERF_RECORD_MISC_FORK_EXEC);
}

static bool decode_lost(struct reader *record, struct event *event)
{
	event->type = EVENT_LOST;
	reader_u64(record); /* the event's id */
	event->lost_count = reader_u64(record);
	return true;
}

static bool decode_ksymbol(struct reader *record, struct event *event)
{
	event->type = EVENT_BPF_CODE;
	event->pid = PERF_NO_PID;
	event->mmap.start = reader_u64(record);
	event->mmap.end = event->mmap.start + reader_u32(record);

	uint16_t type = reader_u16(record), flags = reader_u16(record);

	event->mmap.path =
		flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? "" : reader_string(record);
	return type == PERF_RECORD_KSYMBOL_TYPE_BPF;
}

static bool decode(struct reader *record, struct event *event)
{
	struct perf_event_header header;

	reader_copy(record, &header, sizeof(header));
	switch (header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_mmap(record, header, event);
	case PERF_RECORD_COMM:
		return decode_comm(record, header.misc, event);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_task(record, header, event);
	case PERF_RECORD_LOST:
		return decode_lost(record, event);
	case PERF_RECORD_KSYMBOL:
		return decode_ksymbol(record, event);
	default:
		return false;
	}
}

int perf_decode_sideband(struct reader record, uint64_t sample_type, struct event **ret)
{
	struct event decoded = { .time = perf_decode_time(record, sample_type) };
	bool wanted = decode(&record, &decoded);

	if (record.failed)
		return -EBADMSG;
	/* Pid 0 stands for every process outside our pid namespace. */
	if (!wanted || (!decoded.pid && decoded.type != EVENT_LOST)) {
		*ret = NULL;
		return 0;
	}

	struct event *event = event_copy(&decoded);

	if (!event)
		return -ENOMEM;
	*ret = event;
	return 0;
}
