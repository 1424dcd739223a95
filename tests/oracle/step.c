/*
 * Usage: step COMMAND...
 *
 * Runs a program one instruction at a time, from the loader's first to the last, and watches its
 * calls and returns. That gives the true stack without any unwinding, so it can judge the rows
 * that we make up and the walker's guesses. Prints its counts as JSON, and each wrong stack to
 * standard error.
 *
 * In the last instructions of longjmp() the stack is already the one that it is about to jump to.
 * So a walk that differs is held back until the next jump or return, and is right if it foretold
 * where that led. In those of swapcontext() the walk gives up, which is counted apart.
 */
#include <err.h>
#include <string.h>

#include "base/intern.h"
#include "machine.h"

#define MAX_CALLS (1 << 20)
#define MAX_HELD 64
#define MAX_FRAME (1 << 20)

/* A call that has been made. None is ever forgotten, since a saved context may return from it. */
struct call {
	uint64_t frame; /* as a walk gives it */
	uint64_t sp;	/* of the caller */
	const struct call *caller;
};

struct result {
	uint64_t frames[MAX_USER_FRAMES];
	size_t depth;
	enum stop stop;
	bool is_guessed;
};

struct watch {
	struct tracee tracee;
	struct call calls[MAX_CALLS];
	size_t call_count;
	const struct call *top;
	const struct call *last_ended;
	uint64_t last_sp; /* after the last transfer */
	struct result held[MAX_HELD];
	size_t held_count;
	struct intern seen; /* pairs of a pc and its caller */
	unsigned stalled;   /* incomplete walks since the last return or jump */
	unsigned steps, guessed, complete, incomplete, between_stacks, wrong;
};

static uint64_t pc_of(const struct watch *watch)
{
	return watch->tracee.registers.value[R_PC];
}

static uint64_t sp_of(const struct watch *watch)
{
	return watch->tracee.registers.value[R_SP];
}

static enum transfer next_transfer(const struct watch *watch)
{
	uint64_t code = 0;

	tracee_load(&watch->tracee, pc_of(watch), &code);
	return transfer_of(code, &watch->tracee.registers);
}

static void push(struct watch *watch, uint64_t frame, uint64_t sp)
{
	if (watch->call_count == MAX_CALLS)
		errx(1, "too many calls");
	watch->calls[watch->call_count] = (struct call){ frame, sp, watch->top };
	watch->top = &watch->calls[watch->call_count++];
}

static void push_return_address(struct watch *watch)
{
	push(watch, return_address_of(&watch->tracee) - 1, sp_of(watch) + CALL_PUSHES);
}

/* The latest call that returns to the present pc and sp, or NULL. */
static const struct call *call_ended(const struct watch *watch)
{
	for (size_t i = watch->call_count; i-- > 0;)
		if (watch->calls[i].frame + 1 == pc_of(watch) && watch->calls[i].sp == sp_of(watch))
			return &watch->calls[i];
	return NULL;
}

/*
 * Whether the frames from `first` on are the true callers: all of them, if the walk says so. A step
 * by the frame pointer may pass over functions, if it leaves a gap.
 */
static bool is_true(const struct watch *watch, const struct result *result, size_t first)
{
	const struct call *call = watch->top;

	/* A fiber's root may leave by a jump, with its own address still in the link register. */
	if (HAS_LINK_REGISTER && !call && result->depth == 2 && result->stop == STOP_ROOT &&
	    watch->last_ended && result->frames[1] == watch->last_ended->frame)
		return true;
	for (size_t i = first; i < result->depth; i++, call = call->caller) {
		bool follows_gap = result->frames[i] == GAP_ADDRESS;

		i += follows_gap;
		while (follows_gap && call && call->frame != result->frames[i])
			call = call->caller;
		if (!call || call->frame != result->frames[i])
			return false;
	}
	return result->stop != STOP_ROOT || !call;
}

static void report(struct watch *watch, const struct result *result)
{
	watch->wrong++;
	tracee_print(&watch->tracee, "WRONG", result->frames, result->depth);
}

static void judge_held(struct watch *watch)
{
	for (size_t i = 0; i < watch->held_count; i++) {
		const struct result *result = &watch->held[i];

		if (result->depth < 2 || result->frames[1] + 1 != pc_of(watch) ||
		    !is_true(watch, result, 2))
			report(watch, result);
	}
	watch->held_count = 0;
}

static void check(struct watch *watch)
{
	struct tracee *tracee = &watch->tracee;
	uint64_t place[] = { pc_of(watch), watch->top ? watch->top->frame : 0 };
	size_t places = intern_count(&watch->seen);

	if ((size_t)intern_add(&watch->seen, place, sizeof(place)) < places)
		return;

	struct result *result = &watch->held[watch->held_count];
	const struct walk *walk = &tracee->walker.walk;
	result->stop = tracee_walk(tracee);
	result->is_guessed = walk->guessed;
	result->depth = walk->doubt && result->stop != STOP_ROOT ? walk->doubt : walk->depth;
	memcpy(result->frames, tracee->frames, result->depth * sizeof(uint64_t));

	watch->guessed += result->is_guessed;
	if (result->stop == STOP_ROOT) {
		watch->complete++;
	} else {
		watch->stalled++;
		tracee_print(tracee, "incomplete", result->frames, result->depth);
	}
	if (!is_true(watch, result, 1) && ++watch->held_count == MAX_HELD)
		judge_held(watch);
}

static void follow(struct watch *watch, enum transfer transfer)
{
	const struct call *before = watch->top;
	const struct call *ended = NULL;
	bool changes_stack = CONTEXTS_ARE_JUMPED_TO && transfer == INDIRECT_JUMP &&
			     watch->last_sp &&
			     llabs((long long)(sp_of(watch) - watch->last_sp)) > MAX_FRAME;

	if (transfer == CALL)
		push_return_address(watch);
	if (transfer == SIGRETURN)
		watch->top = watch->top->caller;
	if (transfer == RETURN || changes_stack ||
	    (transfer == INDIRECT_JUMP && watch->top && sp_of(watch) >= watch->top->sp))
		ended = call_ended(watch);

	if (ended) {
		watch->top = ended->caller;
		watch->last_ended = ended;
	} else if (transfer == RETURN || changes_stack) { /* into a context that has never run */
		watch->top = NULL;
		push_return_address(watch);
	}
	/* musl's loader drops its frames as it jumps to the program. */
	while (transfer == INDIRECT_JUMP && watch->top && !ended && !changes_stack &&
	       sp_of(watch) > watch->top->sp - CALL_PUSHES)
		watch->top = watch->top->caller;
	if (transfer == NONE)
		return;

	watch->last_sp = sp_of(watch);
	judge_held(watch);
	if (CONTEXTS_ARE_JUMPED_TO && transfer == CALL) /* swapcontext() may end in setcontext() */
		return;
	if (changes_stack ||
	    ((transfer == RETURN || (CONTEXTS_ARE_JUMPED_TO && ended)) && ended != before))
		watch->between_stacks += watch->stalled;
	else
		watch->incomplete += watch->stalled;
	watch->stalled = 0;
}

int main(int argc, char **argv)
{
	static struct watch watch;
	struct tracee *tracee = &watch.tracee;

	if (argc < 2)
		errx(2, "usage: step COMMAND...");

	for (tracee_start(tracee, argv + 1);; watch.steps++) {
		struct registers before = tracee->registers;
		enum transfer transfer = next_transfer(&watch);
		bool enters_handler = tracee->signal != 0;

		check(&watch);
		if (!tracee_step(tracee))
			break;
		if (enters_handler) {
			push(&watch, before.value[R_PC], before.value[R_SP]);
			push_return_address(&watch);
		} else if (!tracee->signal && pc_of(&watch) != before.value[R_PC]) {
			/* On arm64, the step after a system call may come to nothing. */
			follow(&watch, transfer);
		}
	}
	printf("{\"steps\": %u, \"guessed\": %u, \"complete\": %u, \"incomplete\": %u, "
	       "\"between_stacks\": %u, "
	       "\"wrong\": %zu}\n",
	       watch.steps, watch.guessed, watch.complete, watch.incomplete + watch.stalled,
	       watch.between_stacks, watch.wrong + watch.held_count);
	return 0;
}
