/*
 * Usage: sample [--copies FOLDER | --unjudged] COUNT COMMAND...
 *
 * Stops a program at arbitrary instructions, running it again if need be, and compares our walk
 * with libunwind-ptrace's, frame by frame. libunwind is believed only as far as it has an FDE:
 * beyond that it guesses. It goes on until libunwind has followed COUNT stacks to their root, or,
 * if they may be unjudged, for COUNT stops. Prints its counts as JSON, and each difference to
 * standard error. Our tables come from the folder's copy of a file, if it has one.
 */
#include <err.h>
#include <libunwind-ptrace.h>
#include <string.h>

#include "base/intern.h"
#include "tracee.h"

#define READERS 64
#define PAGES 256
#define PAGE 4096

struct page {
	uint64_t address;
	unsigned walk; /* for which it was read */
	uint8_t bytes[PAGE];
};

/* As it comes, libunwind-ptrace reads a word at a time, and remembers only the last file. */
static struct {
	const struct tracee *tracee;
	void *readers[READERS]; /* by address, so that each keeps to one file */
	struct page pages[PAGES];
	unsigned walk;
} target;

struct oracle {
	unw_addr_space_t space;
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

static int find_fde(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *ret, int with_rules,
		    UNUSED void *reader)
{
	return _UPT_find_proc_info(space, pc, ret, with_rules, target.readers[pc / MIB % READERS]);
}

static int read_word(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int is_write,
		     void *reader)
{
	struct page *page = &target.pages[address / PAGE % PAGES];
	uint64_t offset = address % PAGE;

	if (is_write || offset > PAGE - sizeof(*word))
		return _UPT_access_mem(space, address, word, is_write, reader);
	if (page->walk != target.walk || page->address != address - offset) {
		page->address = address - offset;
		if (pread(target.tracee->memory, page->bytes, PAGE, (off_t)page->address) != PAGE) {
			page->walk = 0;
			return -UNW_EINVAL;
		}
		page->walk = target.walk;
	}
	memcpy(word, page->bytes + offset, sizeof(*word));
	return 0;
}

static void oracle_attach(struct oracle *oracle, const struct tracee *tracee)
{
	unw_accessors_t accessors = _UPT_accessors;

	accessors.find_proc_info = find_fde;
	accessors.access_mem = read_word;
	target.tracee = tracee;
	for (int i = 0; i < READERS; i++) {
		if (target.readers[i])
			_UPT_destroy(target.readers[i]);
		target.readers[i] = _UPT_create(tracee->pid);
		if (!target.readers[i])
			errx(1, "out of memory");
	}
	if (oracle->space)
		unw_destroy_addr_space(oracle->space);
	oracle->space = unw_create_addr_space(&accessors, 0);
	if (!oracle->space)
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
	target.walk++;
	if (unw_init_remote(&cursor, oracle->space, target.readers[0]) < 0)
		errx(1, "libunwind cannot read the registers");

	while (r > 0 && oracle->count < MAX_USER_FRAMES) {
		unw_proc_info_t fde;
		unw_word_t pc = 0;

		unw_get_reg(&cursor, UNW_REG_IP, &pc);
		pc -= after_call;
		oracle->frames[oracle->count++] = pc;
		if (unw_get_proc_info_by_ip(oracle->space, pc, &fde, target.readers[0]) < 0)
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
	const unsigned *done = &counts.judged;
	unsigned seed = 1;

	if (argc > 2 && strcmp(argv[1], "--copies") == 0) {
		tracee_copies = argv[2];
		argc -= 2;
		argv += 2;
	} else if (argc > 1 && strcmp(argv[1], "--unjudged") == 0) {
		done = &counts.stops;
		argc--;
		argv++;
	}
	if (argc < 3)
		errx(2, "usage: sample [--copies FOLDER | --unjudged] COUNT COMMAND...");

	while (*done < strtoul(argv[1], NULL, 10)) {
		if (!tracee.pid) {
			tracee_start(&tracee, argv + 2);
			oracle_attach(&oracle, &tracee);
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
