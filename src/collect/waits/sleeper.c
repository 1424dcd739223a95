#include "collect/waits/sleeper.h"

struct copying {
	struct event *event;
	sleeper_handler *done;
	void *context;
};

static int take_copy(struct message *reply, struct stack_copy *ret)
{
	struct stack_copy copy;

	if (reply->code < 0 || reply->body.size < sizeof(copy))
		return reply->code < 0 ? reply->code : -EBADMSG;

	size_t size = reply->body.size - sizeof(copy);

	memcpy(&copy, reply->body.data + size, sizeof(copy));
	copy.bytes = reply->body.data;
	if (copy.size != size || !stack_copy_is_valid(&copy))
		return -EBADMSG;
	reply->body = (struct buffer){ 0 };
	*ret = copy;
	return 0;
}

static void on_reply(void *context, struct message *reply)
{
	CLEANUP(freep) struct copying *copying = context;

	copying->done(copying->context, copying->event,
		      take_copy(reply, &copying->event->sample.stack));
}

int sleeper_copy(struct helper *opener, struct event *event, sleeper_handler *done, void *context)
{
	struct sample_event *sample = &event->sample;
	struct stack_request request = { { event->tid, sample->wait.switches },
					 sample->walk.registers.value[R_SP],
					 sample->stack_root };
	struct copying *copying = malloc(sizeof(*copying));
	struct buffer body = { 0 };

	if (!copying)
		return -ENOMEM;
	*copying = (struct copying){ event, done, context };
	/* If it proves to have a chain, that is placed by these. */
	sample->user_sps = (uint64_t *)&sample->walk.registers.value[R_SP];
	buffer_append(&body, &request, sizeof(request));

	int r = helper_ask_on(opener, ANY_DEVICE, REQUEST_STACK, &body, -1, on_reply, copying);

	if (r < 0)
		free(copying);
	return r;
}
