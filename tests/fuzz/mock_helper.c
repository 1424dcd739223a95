#include "mock_helper.h"

#include "base/list.h"
#include "fuzz.h"

struct helper {
	sd_event_source *refusal; /* or NULL */
	bool closed;
};

struct request {
	struct list link;
	struct helper *helper;
	reply_handler *handler;
	void *context;
};

static struct list requests = { &requests, &requests };

static void answer(struct request *request, struct message *reply)
{
	list_remove(&request->link);
	request->handler(request->context, reply);
	free(request);
}

bool mock_helper_answer(struct message reply)
{
	struct request *request = list_first(&requests, struct request, link);

	if (request)
		answer(request, &reply);
	message_release(&reply);
	return request;
}

static int refuse_all(UNUSED sd_event_source *source, UNUSED void *context)
{
	while (mock_helper_answer((struct message){ .code = -ENOENT, .fd = -1 }))
		continue;
	return 0;
}

int helper_new(sd_event *loop, UNUSED const char *executable, UNUSED const struct role *role,
	       UNUSED struct quarantine *quarantine, struct helper **ret)
{
	*ret = calloc(1, sizeof(**ret));
	REQUIRE(*ret);
	REQUIRE(!loop || sd_event_add_defer(loop, &(*ret)->refusal, refuse_all, NULL) >= 0);
	return 0;
}

int helper_ask_on(struct helper *helper, UNUSED uint64_t device, UNUSED enum request_type type,
		  struct buffer *body, UNUSED int envelope, reply_handler *handler, void *context)
{
	buffer_release(body);
	if (helper->closed)
		return -ECANCELED;

	struct request *request = malloc(sizeof(*request));

	REQUIRE(request);
	*request = (struct request){ .helper = helper, .handler = handler, .context = context };
	list_append(&requests, &request->link);
	if (helper->refusal)
		sd_event_source_set_enabled(helper->refusal, SD_EVENT_ONESHOT);
	return 0;
}

void helper_close(struct helper *helper)
{
	helper->closed = true;
	list_for_each(struct request, request, &requests, link)
		if (request->helper == helper)
			answer(request, &(struct message){ .code = -ECANCELED, .fd = -1 });
}

uint64_t helper_cpu_time(UNUSED struct helper *helper)
{
	return 0;
}

void helper_free(struct helper *helper)
{
	sd_event_source_unref(helper->refusal);
	free(helper);
}
