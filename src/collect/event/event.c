#include "collect/event/event.h"

struct event *event_new(enum event_type type, uint64_t time, size_t tail_size)
{
	struct event *event = malloc(sizeof(*event) + tail_size);

	if (event) {
		memset(event, 0, sizeof(*event));
		event->type = type;
		event->time = time;
		event->size = sizeof(*event) + tail_size;
	}
	return event;
}

struct event *event_copy(const struct event *original)
{
	bool has_path = original->type == EVENT_MMAP || original->type == EVENT_BPF_CODE;
	size_t tail_size = has_path ? strlen(original->mmap.path) + 1 : 0;
	struct event *event = malloc(sizeof(*event) + tail_size);

	if (!event)
		return NULL;
	*event = *original;
	event->size = sizeof(*event) + tail_size;
	if (has_path)
		event->mmap.path = memcpy(event->tail, original->mmap.path, tail_size);
	return event;
}

void event_free(struct event *event)
{
	if (event && event->type == EVENT_SAMPLE)
		free((void *)event->sample.stack.bytes);
	free(event);
}

size_t event_footprint(const struct event *event)
{
	return event->size + (event->type == EVENT_SAMPLE ? event->sample.stack.size : 0);
}
