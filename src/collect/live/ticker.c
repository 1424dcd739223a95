#include "collect/live/ticker.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "collect/live/cpus.h"
#include "collect/perfdata/decode.h"

#define RING_SIZE (256 * KIB)
#define WATERMARK (RING_SIZE / 4) /* less wakes nobody: see bpf/doorbell.h */
#define LARGEST_RECORD (PATH_MAX + 128)
#define SAMPLE_TYPE PERF_SAMPLE_TIME

int ticker_open(struct ticker *ticker, int cpu, uint64_t period, bool ticks_when_idle, int program)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period,
		.sample_type = SAMPLE_TYPE,
		.sample_id_all = true,
		.disabled = true,
		.exclude_idle = !ticks_when_idle,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.ksymbol = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = WATERMARK,
	};

	if (!cpu_is_possible(cpu))
		return -ENODEV;

	CLEANUP(closep)
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 && errno == ENODEV)
		return -ENODEV;
	if (fd < 0)
		return log_error(last_error(), "cannot open a perf event on CPU %d: %m; %s", cpu,
				 errno == EMFILE ? "raise the limit on open files (ulimit -n)"
						 : "allow perf_event_open in any seccomp or "
						   "security policy, and grant CAP_SYS_ADMIN");
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0)
		return log_error(last_error(), "cannot attach the BPF program on CPU %d: %m", cpu);

	struct shared_array ring;
	int r = shared_array_map(&ring, fd, sysconf(_SC_PAGESIZE) + RING_SIZE);

	if (r == 0)
		*ticker = (struct ticker){ take_fd(&fd), ring, .last_time = clock_now() };
	return r;
}

void ticker_close(struct ticker *ticker)
{
	shared_array_unmap(&ticker->ring);
	closep(&ticker->fd);
}

int ticker_enable(const struct ticker *ticker, bool enabled)
{
	if (ticker->fd >= 0 &&
	    ioctl(ticker->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
		return log_error(last_error(), "cannot switch a perf event: %m");
	return 0;
}

int ticker_set_period(const struct ticker *ticker, uint64_t period)
{
	if (ticker->fd >= 0 && ioctl(ticker->fd, PERF_EVENT_IOC_PERIOD, &period) < 0)
		return log_error(last_error(), "cannot change the period of a perf event: %m");
	return 0;
}

bool ticker_is_running(struct ticker *ticker)
{
	uint64_t count;

	if (ticker->fd < 0 || read(ticker->fd, &count, sizeof(count)) != sizeof(count) ||
	    count == ticker->last_count)
		return false;
	ticker->last_count = count;
	return true;
}

static uint64_t bytes_waiting(const struct ticker *ticker)
{
	const struct perf_event_mmap_page *control = ticker->ring.items;

	return control ? __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - control->data_tail
		       : 0;
}

bool ticker_is_due(const struct ticker *ticker)
{
	return bytes_waiting(ticker) > WATERMARK;
}

static void copy_out(const struct perf_event_mmap_page *control, uint64_t position, void *to,
		     size_t size)
{
	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	size_t before_end = MIN(size, RING_SIZE - position % RING_SIZE);

	memcpy(to, data + position % RING_SIZE, before_end);
	memcpy((uint8_t *)to + before_end, data, size - before_end);
}

/* `record` has room for LARGEST_RECORD. Returns its size in the ring. */
static size_t read_record(const struct perf_event_mmap_page *control, uint64_t position,
			  uint8_t *record)
{
	struct perf_event_header header;

	copy_out(control, position, &header, sizeof(header));
	copy_out(control, position, record, MIN(header.size, LARGEST_RECORD));
	/* Many kernels leave this mark on from a listener that did ask for build IDs. */
	if (header.type == PERF_RECORD_MMAP2)
		header.misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	memcpy(record, &header, sizeof(header));
	return MAX(header.size, sizeof(header));
}

/*
 * The kernel tells of a loss only with the next record that fits, too late for the samples in
 * between. So a ring that has been full has lost records, from the last one before any such report.
 */
void ticker_drain(struct ticker *ticker, event_sink *sink, void *context)
{
	if (!bytes_waiting(ticker))
		return;

	struct perf_event_mmap_page *control = ticker->ring.items;
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = control->data_tail, whole_until = NEVER;
	uint8_t record[LARGEST_RECORD];
	struct event *event;
	bool lost = false;

	for (uint64_t at = tail, size; at < head; at += size) {
		size = read_record(control, at, record);

		int r = perf_decode_sideband(reader_of(record, MIN(size, sizeof(record))),
					     SAMPLE_TYPE, &event);

		if (r < 0 || (event && event->type == EVENT_LOST))
			whole_until = MIN(whole_until, ticker->last_time);
		if (r < 0) {
			lost = true;
		} else if (event) {
			ticker->last_time = event->time;
			sink(context, event);
		}
	}
	/* Until the tail has moved, the ring can still fill. */
	__atomic_store_n(&control->data_tail, head, __ATOMIC_SEQ_CST);
	lost |= __atomic_load_n(&control->data_head, __ATOMIC_SEQ_CST) - tail >
		RING_SIZE - LARGEST_RECORD;
	event = lost ? event_new(EVENT_LOST, MIN(whole_until, ticker->last_time), 0) : NULL;
	if (event) {
		event->lost_until = clock_now();
		sink(context, event);
	}
}
