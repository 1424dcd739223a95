/*
 * The kernel reports each function that comes or goes. Those that were there before, or whose
 * records were lost, are in /proc/kallsyms, which is too slow to read after every loss.
 */
#include "collect/perfdata/bpf_teller.h"

#include "base/clock.h"
#include "base/text.h"

#define READING_INTERVAL (10 * SECOND)

void bpf_teller_init(struct bpf_teller *teller)
{
	*teller = (struct bpf_teller){ .knows_all = true };
	bpf_functions_read(&teller->present, OWN_KALLSYMS);
}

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

static void catch_up(struct bpf_teller *teller, uint64_t time)
{
	if (teller->knows_all || time < teller->next_reading)
		return;
	bpf_functions_read(&teller->present, OWN_KALLSYMS);
	teller->knows_all = true;
	teller->next_reading = time + READING_INTERVAL;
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
	struct event present = { .mmap = { address, address + 1 } }, believed;
	bool is_present = bpf_functions_find(&teller->present, address, address + 1, &present);

	if (is_present && bpf_functions_find(&teller->believed, address, address + 1, &believed) &&
	    present.mmap.start == believed.mmap.start &&
	    text_equal(present.mmap.path, believed.mmap.path))
		return;
	/* perf lets no function take the place of one that is not said to have gone. */
	while (bpf_functions_find(&teller->believed, present.mmap.start, present.mmap.end,
				  &believed)) {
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

		if (perf_kernel_in_image(&writer->kernel, address))
			continue;
		catch_up(teller, sample->time);
		tell_address(teller, writer, address, sample->time);
	}
}
