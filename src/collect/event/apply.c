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
	case EVENT_RENAME:
	case EVENT_SAMPLE:
	case EVENT_WAITS:
		break;
	}
}

void processes_foresee(struct processes *table, const struct event *event)
{
	if (event->type == EVENT_MMAP) {
		processes_foresee_mmap(table, event_moment(event), &event->mmap);
	} else if (event->type == EVENT_SAMPLE) {
		struct sighting sighting = sample_sighting(event);

		labeller_foresee(&table->labeller, &sighting);
	}
}

struct sighting sample_sighting(const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	return (struct sighting){ event->pid, event->time, sample->cgroup, sample->process,
				  .is_kernel_thread = sample->stop == STOP_KERNEL_ONLY &&
						      !sample->is_user_task };
}
