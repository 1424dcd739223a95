#include "collect/live/sweeper.h"

#include <bpf/bpf.h>

#include "base/log.h"

#define READ_SIZE (64 * KIB)
#define CPU_SHARE 200 /* sweeps that only look for sleepers take this part of a CPU, at most */
/* They may run so far ahead of their share, so that one slow sweep does not put off the next. */
#define CPU_CREDIT (10 * SECOND)
#define BACKLOG_INTERVAL (100 * MILLISECOND)

/* One stack may be copied in each period, and so many at once when sampling begins. */
#define COPY_BURST 16384
#define MAX_SLEEPERS 256 /* in one sweep */
#define FEW_SLEEPERS 8
#define OLDEST_AGE (8 * SECOND)

#define FIRST_ROUND_PAUSE SECOND
#define LONGEST_ROUND_PAUSE (5 * MINUTE)

static int read_all(int link, struct buffer *records)
{
	CLEANUP(closep) int fd = bpf_iter_create(link);

	for (ssize_t count = fd < 0 ? -1 : 1; count;) {
		uint8_t *room =
			count < 0 && errno != EAGAIN ? NULL : buffer_extend(records, READ_SIZE);

		if (!room)
			return records->failed ? -ENOMEM : last_error();
		count = read(fd, room, READ_SIZE);
		records->size -= READ_SIZE - MAX(count, 0);
	}
	return 0;
}

static void hand_on(const struct sweeper *sweeper, const struct buffer *records)
{
	uint64_t size;

	for (size_t at = 0; records->size - at >= sizeof(size); at += size) {
		memcpy(&size, records->data + at, sizeof(size));
		at += sizeof(size);
		if (size > records->size - at)
			break;
		ring_take(sweeper->ring, records->data + at, size, sweeper->sink, sweeper->context);
	}
}

static uint32_t room_for_sleepers(struct sweeper *sweeper, uint64_t now)
{
	uint64_t period = sweeper->bpf->bss->wait_control.period;
	uint64_t copies = sweeper->ledger->copies - sweeper->copies_paid;

	sweeper->copies_paid += copies;
	sweeper->copies_paid_until = MAX(sweeper->copies_paid_until, now) + copies * period;

	uint64_t debt = (sweeper->copies_paid_until - now) / period;

	return MIN(COPY_BURST - MIN(debt, COPY_BURST), MAX_SLEEPERS);
}

/* Returns true if sleepers that have a stack should be sent again. Some may never get a better. */
static bool begins_round(struct sweeper *sweeper, uint64_t now)
{
	if (now < sweeper->next_round)
		return false;

	bool is_wanted = ledger_wants_stacks_again(sweeper->ledger, now);

	sweeper->round_pause = CLAMP(is_wanted ? 2 * sweeper->round_pause : 0, FIRST_ROUND_PAUSE,
				     LONGEST_ROUND_PAUSE);
	sweeper->next_round = now + sweeper->round_pause;
	return is_wanted;
}

/* Returns how long the next must wait, for sweeps to keep to their share. */
static uint64_t pay_for_run(struct sweeper *sweeper, uint64_t now, uint64_t cpu_time)
{
	sweeper->runs_paid_until = MIN(MAX(sweeper->runs_paid_until, now) + CPU_SHARE * cpu_time,
				       now + CPU_CREDIT + OLDEST_AGE);
	return MAX(sweeper->runs_paid_until - now, CPU_CREDIT + sweeper->shortest_interval) -
	       CPU_CREDIT;
}

int sweeper_run(struct sweeper *sweeper, uint64_t clock, bool reports_all)
{
	volatile struct wait_sweep *sweep = &sweeper->bpf->bss->wait_control.sweep;
	CLEANUP(buffer_release) struct buffer records = { 0 };
	uint64_t now = clock_now(), cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);

	/* With many sleepers, only the oldest are worth a copy: their sites have stacks. */
	sweep->old_age =
		CLAMP(sweep->sleepers > FEW_SLEEPERS ? 2 * sweep->old_age : sweep->old_age / 2,
		      sweeper->shortest_interval, OLDEST_AGE);
	sweep->clock = clock;
	sweep->reports_all = reports_all;
	sweep->round += begins_round(sweeper, now);
	sweep->max_sleepers = room_for_sleepers(sweeper, now);
	sweep->sleepers = 0;

	int r = read_all(bpf_link__fd(sweeper->bpf->links.on_sweep), &records);

	if (r < 0)
		return log_error(r, "cannot look at the waiting threads: %m");
	sweeper->runs++;
	hand_on(sweeper, &records);
	if (sweep->sleepers == MAX_SLEEPERS)
		sweeper->interval = BACKLOG_INTERVAL;
	else if (!reports_all)
		sweeper->interval =
			pay_for_run(sweeper, now, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	sweeper->ledger->long_wait = sweep->old_age + sweeper->interval;
	return 0;
}
