/*
 * The kernel reports each function that comes or goes. Those that were there before, or whose
 * records were lost, are in /proc/kallsyms, which is slow to read and which few captures need.
 */
#include "collect/perfdata/bpf_teller.h"

#include "base/clock.h"
#include "base/text.h"

#define READING_INTERVAL (10 * SECOND)

void bpf_teller_release(struct bpf_teller *teller)
{
	bpf_functions_release(&teller->present);
	bpf_functions_release(&teller->believed);
}

void bpf_teller_hear(struct bpf_teller *teller, const struct event *event)
{
	if (event->type == EVENT_BPF_CODE)
		bpf_functions_apply(&teller->present, event);
	if (event->type == EVENT_LOST) {
		teller->present.list.count = 0;
		teller->knows_all = false;
	}
}

static bool find_present(struct bpf_teller *teller, uint64_t address, uint64_t time,
			 struct event *ret)
{
	if (bpf_functions_find(&teller->present, address, ret))
		return true;
	if (teller->knows_all || time < teller->next_reading)
		return false;
	bpf_functions_read(&teller->present, OWN_KALLSYMS);
	teller->knows_all = true;
	teller->next_reading = time + READING_INTERVAL;
	return bpf_functions_find(&teller->present, address, ret);
}

static void say(struct bpf_teller *teller, struct perf_writer *writer, struct event *change,
		uint64_t time)
{
	change->time = time;
	perf_writer_add(writer, change);
	bpf_functions_apply(&teller->believed, change);
}

static void tell_address(struct bpf_teller *teller, struct perf_writer *writer, uint64_t address,
			 uint64_t time)
{
	struct event present, believed;
	bool is_present = find_present(teller, address, time, &present);

	if (bpf_functions_find(&teller->believed, address, &believed)) {
		if (is_present && present.mmap.start == believed.mmap.start &&
		    text_equal(present.mmap.path, believed.mmap.path))
			return;
		believed.mmap.path = "";
		say(teller, writer, &believed, time);
	}
	if (is_present)
		say(teller, writer, &present, time);
}

void bpf_teller_tell(struct bpf_teller *teller, struct perf_writer *writer,
		     const struct event *sample)
{
	for (size_t i = 0; i < sample->sample.kernel_depth; i++) {
		uint64_t address = sample->sample.kernel_frames[i];

		if (address < writer->kernel.start || address >= writer->kernel.end)
			tell_address(teller, writer, address, sample->time);
	}
}
