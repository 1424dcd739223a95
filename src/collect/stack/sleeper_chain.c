/* The stack of a sleeper comes without its interpreter's chain. The opener reads that afterwards.
 */
#include "collect/stack/pending.h"
#include "host/image/descriptions.h"
#include "host/process/interpreter.h"

struct chain_errand {
	struct pending *pending; /* NULL once the sample has given up waiting */
	struct list waiters;
	bool is_done;
	struct buffer reply; /* which the sample's chain points into */
};

static void add_descriptions(struct processes *processes, struct reader *body, uint64_t time)
{
	struct description description;

	while (reader_left(body) >= sizeof(description)) {
		struct reader ahead = *body;

		reader_copy(&ahead, &description, sizeof(description));

		size_t size = sizeof(description) + description.size;
		const void *bytes = reader_take(body, size);

		if (!bytes)
			return;
		descriptions_add(processes->descriptions, processes->modules, bytes, size, time);
	}
}

static void take_chain(struct pending *pending, const struct buffer *reply)
{
	struct sample_event *sample = &pending->event->sample;
	struct reader body = reader_of(reply->data, reply->size);
	uint64_t count = reader_u64(&body);
	const struct chain_head *head = reader_take(&body, sizeof(*head));
	const struct chain_link *links = reader_take(&body, MIN(count, MAX_LINKS) * sizeof(*links));

	if (body.failed || count > MAX_LINKS)
		return;
	sample->chain = head;
	sample->links = links;
	sample->link_count = count;
	add_descriptions(pending->process->table, &body, pending->event->time);
}

static void on_chain(void *context, struct message *reply)
{
	struct chain_errand *errand = context;
	struct pending *pending = errand->pending;

	if (!pending) {
		free(errand);
		return;
	}
	errand->is_done = true;
	errand->reply = buffer_take(&reply->body);
	if (reply->code >= 0)
		take_chain(pending, &errand->reply);
	list_remove(&pending->waiter.link);
	pending->waiter.wake(&pending->waiter);
}

struct list *sleeper_chain_awaited(struct pending *pending)
{
	const struct event *event = pending->event;
	const struct sample_event *sample = &event->sample;

	if (!sample->wait.lacks_copy || !sample->deferred || !pending->process ||
	    !pending->process->interpreter || pending->errand)
		return NULL;

	struct chain_request request = { { event->tid, sample->wait.switches },
					 sample->key,
					 process_interpreter(pending->process),
					 sample->wait.thread_pointer,
					 sample->walk.registers };
	CLEANUP(freep) struct chain_errand *errand = malloc(sizeof(*errand));
	struct buffer body = { 0 };

	if (!errand)
		return NULL;
	*errand = (struct chain_errand){ pending };
	list_init(&errand->waiters);
	buffer_append(&body, &request, sizeof(request));
	if (helper_ask_on(pending->process->table->modules->opener, ANY_DEVICE, REQUEST_CHAIN,
			  &body, -1, on_chain, errand) < 0)
		return NULL;
	pending->errand = TAKE(errand);
	return &pending->errand->waiters;
}

void sleeper_chain_end(struct pending *pending)
{
	struct chain_errand *errand = pending->errand;

	if (errand && errand->is_done) {
		buffer_release(&errand->reply);
		free(errand);
	} else if (errand) {
		errand->pending = NULL;
	}
}
