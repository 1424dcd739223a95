/*
 * Usage: sample [--copies FOLDER] COUNT COMMAND...
 *
 * Stops a program at arbitrary instructions, running it again if need be, and compares our walk
 * with libunwind-ptrace's, frame by frame. libunwind is believed only as far as it has an FDE:
 * beyond that it guesses. Prints its counts as JSON, and each difference to standard error.
 * Our tables come from the folder's copy of a file, if it has one.
 */
#include <err.h>
#include <libunwind-ptrace.h>
#include <string.h>

#include "base/intern.h"
#include "tracee.h"

struct oracle {
	unw_addr_space_t space;
	void *process;
	uint64_t frames[MAX_USER_FRAMES];
	size_t count;
	bool is_whole;
};

struct counts {
	unsigned stops;
	unsigned frames;   /* compared */
	unsigned judged;   /* stacks that libunwind could follow to the root */
	unsigned complete; /* by our walk */
	unsigned different;
	unsigned falsely_complete;
	struct intern places;
};

static void oracle_attach(struct oracle *oracle, pid_t pid)
{
	if (oracle->space) {
		_UPT_destroy(oracle->process);
		unw_destroy_addr_space(oracle->space);
	}
	oracle->space = unw_create_addr_space(&_UPT_accessors, 0);
	oracle->process = _UPT_create(pid);
	if (!oracle->space || !oracle->process)
		errx(1, "cannot start libunwind");
	/* Its cache forgets whether an address was a return address, so it stays off. */
	unw_set_caching_policy(oracle->space, UNW_CACHE_NONE);
}

static void oracle_walk(struct oracle *oracle)
{
	bool after_call = false;
	unw_cursor_t cursor;
	int r = 1;

	oracle->count = 0;
	if (unw_init_remote(&cursor, oracle->space, oracle->process) < 0)
		errx(1, "libunwind cannot read the registers");

	while (r > 0 && oracle->count < MAX_USER_FRAMES) {
		unw_proc_info_t fde;
		unw_word_t pc = 0;

		unw_get_reg(&cursor, UNW_REG_IP, &pc);
		pc -= after_call;
		oracle->frames[oracle->count++] = pc;
		if (unw_get_proc_info_by_ip(oracle->space, pc, &fde, oracle->process) < 0)
			break;
		r = unw_step(&cursor);
		after_call = unw_is_signal_frame(&cursor) <= 0;
	}
	oracle->is_whole = r == 0;
}

static void compare(struct tracee *tracee, struct oracle *oracle, struct counts *counts)
{
	enum stop stop = tracee_walk(tracee);
	size_t depth = tracee->walker.walk.depth;

	oracle_walk(oracle);
	bool agrees =
		depth >= oracle->count &&
		memcmp(tracee->frames, oracle->frames, oracle->count * sizeof(uint64_t)) == 0 &&
		(!oracle->is_whole || (depth == oracle->count && stop == STOP_ROOT));

	counts->stops++;
	counts->frames += oracle->count;
	counts->judged += oracle->is_whole;
	counts->complete += stop == STOP_ROOT;
	counts->different += !agrees;
	counts->falsely_complete += !agrees && stop == STOP_ROOT;
	intern_add(&counts->places, tracee->frames, sizeof(uint64_t));
	if (!agrees || stop != STOP_ROOT) {
		fprintf(stderr, "%s; we stopped for reason %d\n",
			agrees ? "incomplete" : "DIFFERENT", stop);
		tracee_print(tracee, "  ours", tracee->frames, depth);
		tracee_print(tracee, "  libunwind's", oracle->frames, oracle->count);
	}
}

/* An interrupt favours slow instructions. A few single steps reach the others. */
static bool move_on(struct tracee *tracee, unsigned *seed)
{
	bool is_alive = tracee_run(tracee, rand_r(seed) % 300);

	for (int steps = rand_r(seed) % 8; is_alive && steps > 0; steps--)
		is_alive = tracee_step(tracee);
	return is_alive;
}

int main(int argc, char **argv)
{
	static struct tracee tracee;
	static struct oracle oracle;
	struct counts counts = { 0 };
	unsigned seed = 1;

	if (argc > 2 && strcmp(argv[1], "--copies") == 0) {
		tracee_copies = argv[2];
		argc -= 2;
		argv += 2;
	}
	if (argc < 3)
		errx(2, "usage: sample [--copies FOLDER] COUNT COMMAND...");

	while (counts.stops < strtoul(argv[1], NULL, 10)) {
		if (!tracee.pid) {
			tracee_start(&tracee, argv + 2);
			oracle_attach(&oracle, tracee.pid);
		}
		if (move_on(&tracee, &seed))
			compare(&tracee, &oracle, &counts);
	}
	tracee_end(&tracee);

	printf("{\"stops\": %u, \"places\": %zu, \"frames\": %u, \"judged\": %u, \"complete\": %u, "
	       "\"different\": %u, \"falsely_complete\": %u}\n",
	       counts.stops, intern_count(&counts.places), counts.frames, counts.judged,
	       counts.complete, counts.different, counts.falsely_complete);
	intern_release(&counts.places);
	return 0;
}
