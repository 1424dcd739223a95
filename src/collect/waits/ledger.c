#include "collect/waits/ledger.h"

#include "collect/waits/account.h"
#include "collect/waits/sleeper.h"

#define MAX_COPIES_AWAITED 512

/* A thread at rest uses the CPU for less than this part of its time, and waits in one place. */
#define RESTING_CPU_SHARE 1000
#define RESTING_STRAY_WAITS 2
/* Its other states are hidden with its sleep, unless they are this part of its time. */
#define NOTABLE_SHARE 100

struct open_wait {
	uint64_t switches;
	uint16_t site;
	uint64_t times[WAIT_STATES];  /* so far */
	uint64_t booked[WAIT_STATES]; /* of those, what its account has been told or has settled */
	struct wait_stack *stack;     /* or NULL */
	uint32_t chance;
	uint64_t sampled_at;
};

struct thread {
	uint64_t id;
	struct list link;
	struct ledger *ledger;
	struct sample_record identity; /* as of its latest report */
	struct wait_stack *bare;       /* during a settlement, once it has been needed */
	bool was_heard_of;	       /* since the last settlement */
	uint64_t born;
	uint64_t began_at; /* to be timed */
	uint64_t ran;
	uint64_t settled_ran;
	struct open_wait wait;
	struct account accounts[WAIT_SITES];
};

int ledger_new(struct timeline *timeline, struct finisher *finisher,
	       const struct stack_filter *filter, uint64_t time, struct ledger **ret)
{
	struct ledger *ledger = malloc(sizeof(*ledger));

	if (!ledger)
		return -ENOMEM;
	*ledger = (struct ledger){ .finisher = finisher,
				   .filter = filter,
				   .by_id = HASHMAP_OF(struct thread, id),
				   .settled_to = time };
	list_init(&ledger->threads);
	payer_init(&ledger->payer, timeline);
	*ret = ledger;
	return 0;
}

static void thread_free(struct thread *thread)
{
	struct ledger *ledger = thread->ledger;

	for (size_t i = 0; i < WAIT_SITES; i++)
		account_forget_stacks(&thread->accounts[i], &ledger->payer);
	payer_unref(&ledger->payer, thread->wait.stack);
	payer_unref(&ledger->payer, thread->bare);
	hashmap_remove(&ledger->by_id, thread);
	list_remove(&thread->link);
	free(thread);
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	list_for_each(struct thread, thread, &ledger->threads, link)
		thread_free(thread);
	hashmap_clear(&ledger->by_id);
	payer_release(&ledger->payer);
	free(ledger);
}

static struct thread *thread_of(struct ledger *ledger, uint64_t id)
{
	struct thread *thread = hashmap_get(&ledger->by_id, &id);

	if (!thread && (thread = calloc(1, sizeof(*thread)))) {
		thread->id = id;
		thread->ledger = ledger;
		if (hashmap_put(&ledger->by_id, thread) < 0) {
			free(thread);
			return NULL;
		}
		list_append(&ledger->threads, &thread->link);
	}
	if (thread)
		thread->was_heard_of = true;
	return thread;
}

static void resolve(struct ledger *ledger, struct wait_key key, const struct stack *stack)
{
	payer_resolve(&ledger->payer, key, stack_filter_keeps(ledger->filter, stack) ? stack : NULL,
		      STACK_FILTERED);
}

/* The thread's labels, over a marker. */
static struct wait_stack *bare_stack(void *context)
{
	struct thread *thread = context;
	struct ledger *ledger = thread->ledger;
	const struct sample_record *identity = &thread->identity;
	struct wait_key key = { thread->id, UINT64_MAX };

	if (thread->bare)
		return thread->bare;

	struct event event = { EVENT_SAMPLE, identity->pid, identity->tid, identity->header.time,
			       .sample = { .cgroup = identity->cgroup, .cpu = UNKNOWN_CPU } };
	struct stack stack = { &event, .stop = STOP_UNSAMPLED };

	memcpy(event.sample.process, identity->process, COMM_SIZE - 1);
	memcpy(event.sample.thread, identity->thread, COMM_SIZE - 1);
	stack.labels = processes_label(ledger->finisher->processes, sample_sighting(&event), NULL);
	thread->bare = payer_expect(&ledger->payer, key);
	resolve(ledger, key, &stack);
	return thread->bare;
}

/* Tells the account of the open wait what has been added to that. */
static void book_wait(struct thread *thread, uint64_t now)
{
	struct open_wait *wait = &thread->wait;
	bool is_long = now > wait->sampled_at + thread->ledger->long_wait;
	uint64_t added[WAIT_STATES];

	for (int state = 0; state < WAIT_STATES; state++) {
		added[state] = wait->times[state] - MIN(wait->times[state], wait->booked[state]);
		wait->booked[state] += added[state];
	}
	if (wait->stack)
		account_observe(&thread->accounts[wait->site], &thread->ledger->payer, wait->stack,
				added, is_long ? 1 : (double)wait->chance / WAIT_CERTAIN);
}

static void end_wait(struct thread *thread, uint64_t now)
{
	book_wait(thread, now);
	payer_unref(&thread->ledger->payer, TAKE(thread->wait.stack));
}

/* Returns false for an earlier wait than the one that is known, which a sweep can tell of. */
static bool enter_wait(struct thread *thread, uint64_t switches, uint16_t site, uint64_t now)
{
	if (switches > thread->wait.switches) {
		end_wait(thread, now);
		thread->wait = (struct open_wait){ switches, site % WAIT_SITES };
	}
	return switches == thread->wait.switches;
}

static struct terms terms_for(struct thread *thread, uint64_t from, uint64_t to, double scale)
{
	return (struct terms){ &thread->ledger->payer,
			       MIN(MAX(from, thread->began_at), to),
			       to,
			       scale,
			       .bare_stack = bare_stack,
			       .context = thread };
}

/* Whether it was started in this span, by a process that was well under way, and so for some job.
 */
static bool is_hired(const struct thread *thread, uint64_t to)
{
	uint64_t process_born = thread->identity.key.start_time;

	return thread->born > thread->ledger->settled_to &&
	       thread->born > process_born + (to - MIN(to, process_born)) / 2;
}

/*
 * A pool's spare thread and a periodic task use next to no CPU. Neither does a thread that waits
 * long for each piece of work, but that waits in several places.
 */
static void judge_rest(const struct thread *thread, struct terms *terms)
{
	uint64_t span = terms->to - terms->from, due[WAIT_STATES] = { 0 };
	uint32_t waits = 0, commonest = 0;

	for (size_t i = 0; i < WAIT_SITES; i++) {
		const struct account *account = &thread->accounts[i];
		uint32_t count = i == SITE_PREEMPTED ? 0 : account->count - account->settled_count;

		waits += count;
		commonest = MAX(commonest, count);
		for (int state = 0; state < WAIT_STATES; state++)
			due[state] += account->total[state] - account->settled[state];
	}

	bool rests = thread->ran - thread->settled_ran < span / RESTING_CPU_SHARE &&
		     waits - commonest <= RESTING_STRAY_WAITS && !is_hired(thread, terms->to);

	for (int state = 0; state < WAIT_STATES; state++)
		terms->is_idle[state] =
			rests && (state == WAIT_BLOCKED || due[state] < span / NOTABLE_SHARE);
}

static void settle_thread(struct thread *thread, uint64_t from, uint64_t to, double scale)
{
	struct terms terms = terms_for(thread, from, to, scale);

	book_wait(thread, to);
	judge_rest(thread, &terms);
	for (size_t i = 0; i < WAIT_SITES; i++)
		account_settle(&thread->accounts[i], &terms);
	thread->settled_ran = thread->ran;
	payer_unref(&thread->ledger->payer, TAKE(thread->bare));
}

static void settle_site(struct thread *thread, size_t site, uint64_t now)
{
	struct terms terms = terms_for(thread, thread->ledger->settled_to, now, 1);

	account_settle(&thread->accounts[site], &terms);
}

/* The sweep before it has reported every thread that lives. */
static void on_settlement(struct ledger *ledger, const struct settlement *settlement)
{
	list_for_each(struct thread, thread, &ledger->threads, link) {
		settle_thread(thread, settlement->from, settlement->to, settlement->scale);
		if (thread->was_heard_of)
			thread->was_heard_of = false;
		else
			thread_free(thread);
	}
	ledger->settled_to = settlement->to;
	payer_compact(&ledger->payer);
}

/* A total that seems to have shrunk is of a wait that was just ending, or has changed its state. */
static void take_totals(struct thread *thread, const struct wait_report *report)
{
	for (size_t i = 0; i < WAIT_SITES; i++) {
		const struct wait_site *site = &report->slot.sites[i];
		struct account *account = &thread->accounts[i];
		uint32_t added = MAX((int32_t)(site->count - account->count), 0);

		account->count += added;
		thread->ledger->waits += added;
		for (int state = 0; state < WAIT_STATES; state++)
			account->total[state] =
				MAX(account->total[state],
				    site->times[state] +
					    (i == report->slot.site ? report->open[state] : 0));
	}
	thread->identity = report->thread;
	thread->born = report->born;
	thread->began_at = report->slot.began_at;
	thread->ran = MAX(thread->ran, report->ran);
}

static void on_report(struct ledger *ledger, const struct wait_report *report, uint64_t now)
{
	const struct wait_slot *slot = &report->slot;
	struct thread *thread = thread_of(ledger, slot->id);

	if (!thread)
		return;
	take_totals(thread, report);
	if (enter_wait(thread, slot->switches, slot->site, now) && slot->is_waiting)
		memcpy(thread->wait.times, report->open, sizeof(report->open));
	switch ((enum report_cause)report->cause) {
	case REPORT_SWEEP:
		break;
	case REPORT_WAIT_ENDS:
		end_wait(thread, now);
		if (account_is_crowded(&thread->accounts[thread->wait.site]))
			settle_site(thread, thread->wait.site, now);
		break;
	case REPORT_EVICTION:
		end_wait(thread, now);
		settle_site(thread, report->evicted % WAIT_SITES, now);
		account_forget_stacks(&thread->accounts[report->evicted % WAIT_SITES],
				      &ledger->payer);
		break;
	case REPORT_LAST:
		settle_thread(thread, ledger->settled_to, now, 1);
		thread_free(thread);
		break;
	}
}

static struct wait_key key_of(const struct event *event)
{
	return (struct wait_key){ event->sample.wait.thread, event->sample.wait.switches };
}

static void on_copy(void *context, struct event *event, int error)
{
	struct ledger *ledger = context;

	ledger->copies_awaited--;
	if (!error) {
		finisher_add(ledger->finisher, event);
		return;
	}
	payer_resolve(&ledger->payer, key_of(event), NULL, STACK_FAILED);
	event_free(event);
}

static void ask_for_copy(struct ledger *ledger, struct event *event)
{
	int error = ledger->copies_awaited++ < MAX_COPIES_AWAITED
			    ? sleeper_copy(ledger->finisher->processes->modules->opener, event,
					   on_copy, ledger)
			    : -ENOBUFS;

	ledger->copies++;
	if (error)
		on_copy(ledger, event, error);
}

static void on_sample(struct ledger *ledger, struct event *event)
{
	const struct wait_mark *mark = &event->sample.wait;
	struct thread *thread = thread_of(ledger, mark->thread);

	if (!thread || !enter_wait(thread, mark->switches, mark->site, event->time) ||
	    (thread->wait.stack && !thread->wait.stack->is_poor)) {
		event_free(event);
		return;
	}
	payer_unref(&ledger->payer, thread->wait.stack);
	thread->wait.stack = payer_expect(&ledger->payer, key_of(event));
	ledger->stacks++;
	thread->wait.chance = mark->chance;
	thread->wait.sampled_at = event->time;
	event->sample.cpu = UNKNOWN_CPU; /* it waits on none */
	if (mark->lacks_copy && event->sample.deferred)
		ask_for_copy(ledger, event);
	else
		finisher_add(ledger->finisher, event);
}

void ledger_add(struct ledger *ledger, struct event *event)
{
	if (event->type == EVENT_SAMPLE) {
		on_sample(ledger, event);
		return;
	}
	if (event->report)
		on_report(ledger, event->report, event->time);
	else
		on_settlement(ledger, &event->settlement);
	event_free(event);
}

void ledger_on_stack(struct ledger *ledger, const struct stack *stack)
{
	resolve(ledger, key_of(stack->event), stack);
}

bool ledger_has_settled(const struct ledger *ledger, uint64_t time)
{
	return ledger->settled_to >= MIN(time, ledger->announced_to);
}

bool ledger_wants_stacks_again(const struct ledger *ledger, uint64_t now)
{
	list_for_each(struct thread, thread, &ledger->threads, link)
		if (thread->wait.stack && thread->wait.stack->is_poor &&
		    now > thread->wait.sampled_at + ledger->long_wait)
			return true;
	return false;
}
