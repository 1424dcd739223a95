#include "collect/event/apply.h"

#include "host/process/survey.h"

void processes_apply(struct processes *table, const struct event *event)
{
	surveys_apply(table, event->time);
	switch (event->type) {
	case EVENT_MMAP:
		processes_on_mmap(table, event_moment(event), &event->mmap);
		break;
	case EVENT_FORK:
		processes_on_fork(table, event_moment(event), event->parent_pid);
		break;
	case EVENT_EXEC:
		processes_on_exec(table, event_moment(event));
		break;
	case EVENT_EXIT:
		processes_on_exit(table, event_moment(event));
		break;
	case EVENT_LOST:
		processes_on_loss(table, MAX(event->time, event->lost_until));
		break;
	case EVENT_DOORBELL:
		processes_want_files(table, event->pid);
		break;
	case EVENT_RENAME:
	case EVENT_SAMPLE:
	case EVENT_WAITS:
	case EVENT_BPF_CODE:
		break;
	}
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static size_t sort_distinct(uint32_t *pids, size_t count)
{
	size_t kept = 1;

	qsort(pids, count, sizeof(*pids), compare_pids);
	for (size_t i = 1; i < count; i++)
		if (pids[i] != pids[kept - 1])
			pids[kept++] = pids[i];
	return kept;
}

void processes_foresee(struct processes *table, const struct event_order *order, uint32_t *pids,
		       size_t count)
{
	if (count)
		count = sort_distinct(pids, count);

	CLEANUP(freep) bool *will_exec = calloc(count + 1, sizeof(*will_exec));

	for (size_t i = 0; will_exec && i < order->heap.count; i++) {
		const struct event *event = order->heap.items[i].event;
		const uint32_t *pid =
			count ? bsearch(&event->pid, pids, count, sizeof(*pid), compare_pids)
			      : NULL;

		if (event->type == EVENT_MMAP)
			processes_foresee_mmap(table, event_moment(event), &event->mmap, pid);
		else if (pid && event->type == EVENT_EXEC)
			will_exec[pid - pids] = true;
	}
	for (size_t i = 0; will_exec && i < count; i++)
		if (!will_exec[i])
			processes_want_files(table, pids[i]);
}

struct sighting sample_sighting(const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	return (struct sighting){ event->pid, event->time, sample->cgroup, sample->process,
				  .is_kernel_thread = sample->stop == STOP_KERNEL_ONLY &&
						      !sample->is_user_task };
}
