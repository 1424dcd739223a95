#include "collect/event/order.h"

static bool precedes(const struct ordered_event *a, const struct ordered_event *b)
{
	return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

int event_order_push(struct event_order *order, struct event *event)
{
	struct ordered_event entry = { event->time, order->sequence++, event };

	if (array_reserve(&order->heap, 1) < 0)
		return -ENOMEM;

	struct ordered_event *heap = order->heap.items;
	size_t i = order->heap.count++;

	for (; i > 0 && precedes(&entry, &heap[(i - 1) / 2]); i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = entry;
	order->bytes += event_footprint(event);
	return 0;
}

struct event *event_order_pop(struct event_order *order, uint64_t time)
{
	struct ordered_event *heap = order->heap.items;

	if (!order->heap.count || heap[0].time >= time)
		return NULL;

	struct event *earliest = heap[0].event;
	size_t count = --order->heap.count;
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < count; i = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &heap[count]))
			break;
		heap[i] = heap[child];
	}
	heap[i] = heap[count];
	order->bytes -= event_footprint(earliest);
	return earliest;
}

void event_order_release(struct event_order *order)
{
	for (size_t i = 0; i < order->heap.count; i++)
		event_free(order->heap.items[i].event);
	free(order->heap.items);
	*order = (struct event_order){ 0 };
}
