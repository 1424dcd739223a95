#include "collect/perfdata/threads.h"

/* Samples may follow a thread's exit, so the dead go only when their room is needed. */
#define MAX_THREADS 131072

struct thread_name {
	uint32_t tid;
	char text[COMM_SIZE];
	struct list link;
};

void thread_names_init(struct thread_names *names)
{
	names->by_tid = HASHMAP_OF(struct thread_name, tid);
	list_init(&names->by_use);
}

static void forget(struct thread_names *names, struct thread_name *thread)
{
	if (!thread)
		return;
	hashmap_remove(&names->by_tid, thread);
	list_remove(&thread->link);
	free(thread);
}

void thread_names_release(struct thread_names *names)
{
	hashmap_for_each(struct thread_name, thread, &names->by_tid)
		free(thread);
	hashmap_clear(&names->by_tid);
}

const char *thread_names_get(struct thread_names *names, uint32_t tid)
{
	struct thread_name *thread = hashmap_get(&names->by_tid, &tid);

	if (!thread)
		return NULL;
	list_append(&names->by_use, &thread->link);
	return thread->text;
}

void thread_names_set(struct thread_names *names, uint32_t tid, const char *name)
{
	CLEANUP(freep) struct thread_name *thread = name ? calloc(1, sizeof(*thread)) : NULL;

	if (thread) {
		thread->tid = tid;
		memcpy(thread->text, name, COMM_SIZE);
	}
	forget(names, hashmap_get(&names->by_tid, &tid));
	if (names->by_tid.count >= MAX_THREADS)
		forget(names, list_first(&names->by_use, struct thread_name, link));
	if (thread && hashmap_put(&names->by_tid, thread) == 0)
		list_append(&names->by_use, &TAKE(thread)->link);
}

/* The stand-ins are perf's, so that the two can be compared. `to` is zeroed. */
static void copy_name(struct thread_names *names, uint32_t tid, char to[static COMM_SIZE])
{
	const char *name = thread_names_get(names, tid);

	if (name)
		memcpy(to, name, COMM_SIZE);
	else if (tid)
		snprintf(to, COMM_SIZE, ":%d", (int)tid);
	else
		snprintf(to, COMM_SIZE, "swapper");
}

void thread_names_apply(struct thread_names *names, struct event *event)
{
	switch (event->type) {
	case EVENT_SAMPLE:
		copy_name(names, event->pid, event->sample.process);
		copy_name(names, event->tid, event->sample.thread);
		break;
	case EVENT_FORK:
		thread_names_set(names, event->tid, thread_names_get(names, event->parent_tid));
		copy_name(names, event->tid, event->name);
		break;
	case EVENT_EXIT:
		copy_name(names, event->tid, event->name);
		break;
	case EVENT_EXEC:
	case EVENT_RENAME:
		thread_names_set(names, event->tid, event->name);
		break;
	default:
		break;
	}
}
