#include "collect/live/sampler.h"

#include <inttypes.h>
#include <sys/epoll.h>

#include "base/file.h"
#include "base/log.h"
#include "collect/live/host.h"

/* Every other tick, even if one is late. */
#define CPU_CHECK_INTERVAL (1500 * MILLISECOND)
#define MAX_FREQUENCY 100000 /* the kernel's clock event goes no faster */

DEFINE_CLEANUP(struct sampler *, sampler_free)

static bool admits(void *context, uint32_t pid)
{
	return live_scope_admits(&((struct sampler *)context)->scope, pid);
}

static bool bars(void *context, uint32_t pid)
{
	return live_scope_bars(&((struct sampler *)context)->scope, pid);
}

static void on_changed(void *context, struct process *process)
{
	publisher_retract(&((struct sampler *)context)->publisher, process);
}

static void on_recognised(void *context, const struct process *process,
			  const struct chain_head *head)
{
	interpreters_learn(&((struct sampler *)context)->interpreters, process, head);
}

static int watch(const struct sampler *sampler, int fd)
{
	if (epoll_ctl(sampler->wake_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return log_error(last_error(), "cannot watch a ring: %m");
	return 0;
}

/* Interrupts on an idle CPU belong to pid 0, in the host's root cgroup. */
static bool has_idle_in_scope(const struct sampler *sampler)
{
	const volatile struct sampler_config *config = &sampler->bpf->rodata->config;

	return config->in_host_namespace && (config->scope_all || config->scope_cgroups);
}

static int open_ticker(struct sampler *sampler, size_t cpu)
{
	struct ticker *ticker = &sampler->tickers[cpu];
	int r = ticker_open(ticker, (int)cpu, sampler->period, has_idle_in_scope(sampler),
			    bpf_program__fd(sampler->bpf->progs.on_sample));

	return r < 0 ? r : watch(sampler, ticker->fd);
}

static int open_tickers(struct sampler *sampler)
{
	sampler->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->wake_fd < 0)
		return log_error(last_error(), "cannot make an epoll descriptor: %m");
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++) {
		int r = open_ticker(sampler, cpu);

		if (r < 0 && r != -ENODEV)
			return r;
	}
	return watch(sampler, bpf_map__fd(sampler->bpf->maps.ring));
}

/* Above its limit the kernel skips ticks, and every total would be too low. */
static int check_frequency(uint64_t frequency)
{
	long limit = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", MAX_FREQUENCY);

	limit = MIN(limit, MAX_FREQUENCY);
	if (frequency < 1 || frequency > (uint64_t)limit)
		return log_error(
			-ERANGE,
			"cannot sample at %" PRIu64
			" Hz: kernel.perf_event_max_sample_rate allows %ld; give a lower frequency",
			frequency, limit);
	return 0;
}

static int load(struct sampler *sampler, const struct sampler_options *options,
		struct processes *processes)
{
	int r = program_load(options, &sampler->bpf);

	if (r < 0)
		return r;

	size_t cpu_count = bpf_map__max_entries(sampler->bpf->maps.cpu_states) - options->off_cpu;

	sampler->tickers = calloc(cpu_count, sizeof(*sampler->tickers));
	if (!sampler->tickers)
		return -ENOMEM;
	for (; sampler->cpu_count < cpu_count; sampler->cpu_count++)
		sampler->tickers[sampler->cpu_count].fd = -1;

	r = tables_init(&sampler->tables, sampler->bpf, processes->modules, options->table_memory);
	if (r == 0)
		r = publisher_init(&sampler->publisher, sampler->bpf, processes, &sampler->tables);
	if (r == 0)
		r = ring_init(&sampler->ring, sampler->bpf, cpu_count);
	sampler->ring.interpreters = &sampler->interpreters;
	if (r == 0)
		r = interpreters_init(&sampler->interpreters, sampler->bpf, processes);
	if (r == 0)
		r = open_tickers(sampler);
	if (r == 0)
		r = live_scope_init(&sampler->scope, sampler->bpf->obj, &options->scope);
	return r == 0 && sampler->scope.cgroups.active ? watch(sampler, sampler->scope.cgroups.fd)
						       : r;
}

int sampler_new(const struct sampler_options *options, struct processes *processes,
		struct sampler **ret)
{
	int r = host_require(options);

	if (r == 0)
		r = scope_check(&options->scope);
	if (r == 0)
		r = check_frequency(options->frequency);
	if (r < 0)
		return r;

	CLEANUP(sampler_freep) struct sampler *sampler = calloc(1, sizeof(*sampler));

	if (!sampler)
		return -ENOMEM;
	sampler->wake_fd = -1;
	sampler->period = SECOND / options->frequency;
	r = load(sampler, options, processes);
	if (r < 0)
		return r;
	processes->live = processes->is_lazy = true;
	processes->observer =
		(struct process_observer){ admits, bars, on_changed, sampler, on_recognised };
	*ret = TAKE(sampler);
	return 0;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->publisher.processes)
		sampler->publisher.processes->observer = (struct process_observer){ 0 };
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		ticker_close(&sampler->tickers[cpu]);
	free(sampler->tickers);
	closep(&sampler->wake_fd);
	ring_release(&sampler->ring);
	interpreters_release(&sampler->interpreters);
	publisher_release(&sampler->publisher);
	tables_release(&sampler->tables);
	live_scope_release(&sampler->scope);
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
}

int sampler_enable(struct sampler *sampler, bool enabled)
{
	int r = 0;

	sampler->enabled = enabled;
	sampler->checked_at = clock_now();
	for (size_t cpu = 0; r == 0 && cpu < sampler->cpu_count; cpu++)
		r = ticker_enable(&sampler->tickers[cpu], enabled);
	return r;
}

int sampler_set_period(struct sampler *sampler, uint64_t period)
{
	size_t cpu = 0;
	int r = 0;

	while (r == 0 && cpu < sampler->cpu_count)
		r = ticker_set_period(&sampler->tickers[cpu++], period);
	while (r < 0 && cpu > 0)
		(void)ticker_set_period(&sampler->tickers[--cpu], sampler->period);
	if (r < 0)
		return r;
	sampler->earlier_period = sampler->period;
	sampler->period = period;
	sampler->period_since = clock_now();
	return 0;
}

static void drain_tickers(struct sampler *sampler, event_sink *sink, void *context)
{
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		ticker_drain(&sampler->tickers[cpu], sink, context);
}

void sampler_drain(struct sampler *sampler, uint64_t now, event_sink *sink, void *context)
{
	cgroup_watch_follow(&sampler->scope.cgroups, now);
	drain_tickers(sampler, sink, context);
	ring_drain(&sampler->ring, sink, context);
	drain_tickers(sampler, sink, context); /* for the samples that have come meanwhile */
}

void sampler_set_polled(struct sampler *sampler, bool is_polled)
{
	__atomic_store_n(&sampler->bpf->bss->ring_is_polled, is_polled, __ATOMIC_SEQ_CST);
}

bool sampler_has_sideband(const struct sampler *sampler)
{
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		if (ticker_is_due(&sampler->tickers[cpu]))
			return true;
	return false;
}

/* Returns true if the CPU has a new ticker, and so has run for a while without one. */
static bool revive(struct sampler *sampler, size_t cpu, event_sink *sink, void *context)
{
	struct ticker *ticker = &sampler->tickers[cpu];

	if (ticker_is_running(ticker))
		return false;
	ticker_drain(ticker, sink, context);
	ticker_close(ticker);
	return open_ticker(sampler, cpu) == 0 && ticker_enable(ticker, true) == 0;
}

void sampler_tick(struct sampler *sampler, uint64_t now, event_sink *sink, void *context)
{
	bool revived = false;

	descriptions_tick(&sampler->interpreters.descriptions, now);
	arenas_shrink(&sampler->tables.arenas, now);
	if (!sampler->enabled || now < sampler->checked_at + CPU_CHECK_INTERVAL)
		return;
	sampler->checked_at = now;
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		revived |= revive(sampler, cpu, sink, context);

	struct event *lost = revived ? event_new(EVENT_LOST, now, 0) : NULL;

	if (lost)
		sink(context, lost);
}

struct sampler_counters sampler_count(const struct sampler *sampler)
{
	const volatile struct sampler_counters *sets = sampler->bpf->bss->counters;
	struct sampler_counters total = { .lost = sampler->ring.dropped };

	for (size_t i = 0; i < COUNTER_SETS; i++) {
		total.samples += sets[i].samples;
		total.lost += sets[i].lost;
		total.time += sets[i].time;
	}
	return total;
}
