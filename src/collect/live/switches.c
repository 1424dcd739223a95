#include "collect/live/switches.h"

#include <bpf/bpf.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/timer.h"
#include "collect/live/sweeper.h"

#define SWEEP_INTERVAL (100 * MILLISECOND)
#define BUDGETED_SWEEP_INTERVAL (500 * MILLISECOND)

/* Switches a second, on the busiest CPU. At half a microsecond each, they take 0.2% of it. */
#define BUDGET 4000
#define LONGEST_GAP (2 * SECOND) /* or half a window, so that each has a part */
#define FIRST_LONGEST_GAP (500 * MILLISECOND)
#define SHORTEST_PART (2 * MILLISECOND)

struct switches {
	struct sampler *sampler;
	volatile struct wait_control *control;
	struct sweeper sweeper;
	struct timer timer;
	struct bpf_link *hook; /* while it is attached, and for a moment before and after */
	bool is_enabled;

	bool has_budget;
	uint32_t next_weight;
	uint64_t longest_gap;
	unsigned short seed[3];
	uint64_t window_start;
	struct wait_cpu *cpus;	 /* room for each one's */
	uint64_t *switch_counts; /* of each, at `counted_at` */
	uint64_t counted_at;

	/* The next settlement begins here, on the two clocks. */
	uint64_t settled_to;
	uint64_t settled_clock;
	uint64_t disabled_at;
	uint64_t missed;
};

static uint64_t wait_clock(const struct switches *switches, uint64_t time)
{
	const volatile struct wait_control *control = switches->control;

	if (!control->is_attached || time < control->attached_at)
		return control->base;
	return control->base + (time - control->attached_at) * control->weight;
}

/* How many times the budget the busiest CPU has switched since the last call, rounded up. */
static uint64_t measure_load(struct switches *switches)
{
	uint64_t now = clock_now(), most = 0;
	uint64_t elapsed = MAX(now - switches->counted_at, 1);

	switches->counted_at = now;
	if (bpf_map_lookup_elem(bpf_map__fd(switches->sampler->bpf->maps.wait_cpus),
				&(uint32_t){ 0 }, switches->cpus) < 0)
		return switches->control->weight;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		most = MAX(most, switches->cpus[cpu].switches - switches->switch_counts[cpu]);
		switches->switch_counts[cpu] = switches->cpus[cpu].switches;
	}
	return 1 + most * (SECOND / BUDGET) / elapsed;
}

/* It falls by half at most, since a part can be too short to tell a lull from the load's end. */
static uint32_t choose_weight(struct switches *switches)
{
	uint64_t load = measure_load(switches);

	return MIN(MAX(load, switches->control->weight / 2),
		   1 + switches->longest_gap / 2 / SHORTEST_PART);
}

/* On average, a part and a gap then last `weight` times as long as the part. */
static uint64_t part_length(const struct switches *switches)
{
	return switches->longest_gap / 2 / (switches->control->weight - 1);
}

static void schedule_sweep(struct switches *switches)
{
	timer_set(&switches->timer, clock_next(switches->sweeper.shortest_interval) +
					    switches->sweeper.interval -
					    switches->sweeper.shortest_interval);
}

/*
 * To make or destroy the link, the kernel patches its code, and may wait long for other CPUs. So
 * neither is done within the time that a recording claims to cover.
 */
static int link_hook(struct switches *switches)
{
	if (!switches->hook)
		switches->hook = bpf_program__attach(switches->sampler->bpf->progs.on_switch);
	return switches->hook
		       ? 0
		       : log_error(last_error(), "cannot follow the scheduler's switches: %m");
}

static int attach(struct switches *switches)
{
	volatile struct wait_control *control = switches->control;
	int r = link_hook(switches);

	if (r < 0)
		return r;
	control->epoch++;
	control->weight = switches->next_weight;
	/* The clock starts after the sweep, or those that wait for our CPU would be weighed too. */
	control->attached_at = NEVER;
	__atomic_store_n(&control->is_attached, true, __ATOMIC_SEQ_CST);
	(void)sweeper_run(&switches->sweeper, control->base, false);
	(void)measure_load(switches);
	control->attached_at = clock_now();
	if (control->weight > 1)
		timer_set(&switches->timer, control->attached_at + part_length(switches));
	else
		schedule_sweep(switches);
	return 0;
}

static void stop_clock(struct switches *switches)
{
	uint64_t clock = wait_clock(switches, clock_now());

	__atomic_store_n(&switches->control->is_attached, false, __ATOMIC_SEQ_CST);
	switches->control->base = clock;
}

static void begin_gap(struct switches *switches)
{
	uint64_t gap = switches->next_weight > 1
			       ? nrand48(switches->seed) % (switches->longest_gap / MICROSECOND) *
					 MICROSECOND
			       : 0;

	stop_clock(switches);
	bpf_link__destroy(TAKE(switches->hook));
	timer_set(&switches->timer, clock_now() + gap);
}

static void on_timer(void *context)
{
	struct switches *switches = context;

	if (!switches->is_enabled) {
		bpf_link__destroy(TAKE(switches->hook));
		return;
	}
	if (!switches->hook) {
		if (attach(switches) < 0)
			timer_set(&switches->timer, clock_now() + LONGEST_GAP);
		return;
	}
	if (switches->has_budget)
		switches->next_weight = choose_weight(switches);
	if (switches->next_weight > 1 || switches->control->weight > 1) {
		begin_gap(switches);
		return;
	}
	(void)sweeper_run(&switches->sweeper, wait_clock(switches, clock_now()), false);
	schedule_sweep(switches);
}

/* The first is left empty, since every thread without a slot reads that one. */
static int offer_slots(const struct sampler_bpf *bpf)
{
	int fd = bpf_map__fd(bpf->maps.wait_vacancies), r = 0;

	for (uint32_t i = 1; r == 0 && i < bpf_map__max_entries(bpf->maps.wait_slots); i++)
		r = bpf_map_update_elem(fd, NULL, &i, 0);
	return r;
}

int switches_new(sd_event *loop, struct sampler *sampler, bool has_budget, struct ledger *ledger,
		 event_sink *sink, void *context, struct switches **ret)
{
	struct switches *switches = malloc(sizeof(*switches));
	uint64_t interval = has_budget ? BUDGETED_SWEEP_INTERVAL : SWEEP_INTERVAL;

	if (!switches)
		return log_error(-ENOMEM, "cannot time waits: %m");
	*switches = (struct switches){
		.sampler = sampler,
		.control = &sampler->bpf->bss->wait_control,
		.sweeper = { sampler->bpf, &sampler->ring, ledger, sink, context, interval,
			     interval },
		.has_budget = has_budget,
		.next_weight = 1,
		.seed = { clock_now(), getpid() },
		.longest_gap = FIRST_LONGEST_GAP,
		.cpus = calloc(libbpf_num_possible_cpus(), sizeof(*switches->cpus)),
		.switch_counts = calloc(libbpf_num_possible_cpus(), sizeof(uint64_t)),
	};
	switches->control->period = sampler->period;
	switches->control->own_pid = getpid();
	switches->control->sweep.state_index = libbpf_num_possible_cpus();

	int r = switches->cpus && switches->switch_counts
			? timer_init(&switches->timer, loop, on_timer, switches)
			: -ENOMEM;

	if (r >= 0)
		r = offer_slots(sampler->bpf);
	r = r < 0 ? log_error(r, "cannot time waits: %m") : link_hook(switches);
	if (r < 0) {
		switches_free(switches);
		return r;
	}
	timer_set(&switches->timer, 0);
	*ret = switches;
	return 0;
}

int switches_enable(struct switches *switches, bool enabled)
{
	if (enabled == switches->is_enabled)
		return 0;
	if (!enabled) {
		switches->is_enabled = false;
		switches->disabled_at = clock_now();
		stop_clock(switches);
		timer_set(&switches->timer, 0);
		return 0;
	}

	int r = attach(switches);

	switches->is_enabled = r == 0;
	switches->settled_to = switches->window_start = switches->control->attached_at;
	return r;
}

void switches_free(struct switches *switches)
{
	if (!switches)
		return;
	bpf_link__destroy(switches->hook);
	timer_release(&switches->timer);
	free(switches->cpus);
	free(switches->switch_counts);
	free(switches);
}

struct wait_stats switches_count(const struct switches *switches)
{
	const struct ledger *ledger = switches->sweeper.ledger;

	return (struct wait_stats){
		.waits_timed = ledger->waits,
		.wait_stacks = ledger->stacks,
		.wait_stack_copies = ledger->copies,
		.wait_sweeps = switches->sweeper.runs,
		.wait_threads = ledger->by_id.count,
		.wait_threads_missed = switches->control->missed,
		.wait_unseen_returns = switches->control->unseen_returns,
		.wait_weight = switches->control->weight,
	};
}

static void warn_of_missed(struct switches *switches)
{
	if (switches->control->missed == switches->missed)
		return;
	switches->missed = switches->control->missed;
	log_warning(0,
		    "some waits were not timed: there was no room for their threads, which may "
		    "number %" PRIu32 ", or they exited faster than they could be read",
		    bpf_map__max_entries(switches->sampler->bpf->maps.wait_slots));
}

/*
 * The wait clock at the end of a span. If the parts have all but missed the span, what each thread
 * is doing now stands for the rest of it: a deadlock must not pass for a window without waits.
 */
static uint64_t clock_to_settle(struct switches *switches, uint64_t time)
{
	/* We may be late. The sweep counts up to now, so the clock that scales it must too. */
	if (switches->is_enabled && switches->hook && switches->control->weight > 1)
		begin_gap(switches);

	uint64_t clock = wait_clock(switches, time), span = time - switches->settled_to;
	uint64_t seen = clock - MIN(clock, switches->settled_clock);

	if (!switches->is_enabled || seen >= span / 4 || (!switches->hook && attach(switches) < 0))
		return clock;
	begin_gap(switches);
	switches->control->base += span - seen;
	return switches->control->base;
}

void switches_settle(struct switches *switches, uint64_t time, bool ends_window)
{
	uint64_t end = switches->is_enabled ? time : switches->disabled_at;

	if (end <= switches->settled_to)
		return;
	if (ends_window) {
		switches->longest_gap =
			CLAMP((time - switches->window_start) / 2, 10 * SHORTEST_PART, LONGEST_GAP);
		switches->window_start = time;
	}

	uint64_t clock = clock_to_settle(switches, time);

	if (clock <= switches->settled_clock || sweeper_run(&switches->sweeper, clock, true) < 0)
		return;

	struct event *event = event_new(EVENT_WAITS, clock_now(), 0);

	if (!event)
		return;
	/* The wait clock keeps time only on average, so each settlement is scaled to its own span.
	 */
	event->settlement =
		(struct settlement){ switches->settled_to, time,
				     (double)(end - switches->settled_to) /
					     (double)(clock - switches->settled_clock) };
	switches->settled_to = switches->sweeper.ledger->announced_to = time;
	switches->settled_clock = clock;
	switches->sweeper.sink(switches->sweeper.context, event);
	warn_of_missed(switches);
}
