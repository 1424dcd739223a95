#include "format/folded_roots.h"

#include "profile/stored.h"

#define LONGEST_PROCESS 15 /* the kernel cuts names there */

enum sign {
	SIGN_OF_FUNCTION = 1,
	SIGN_OF_PROCESS = 2, /* the stronger */
};

void folded_roots_release(struct folded_roots *roots)
{
	intern_release(&roots->names);
	free(roots->signs.items);
}

static struct span take_frame(struct span *frames)
{
	const char *separator = memchr(frames->start, ';', span_size(*frames));
	struct span frame = { frames->start, separator ?: frames->end };

	frames->start = separator ? separator + 1 : frames->end;
	return frame;
}

/* Where threads begin, in the C libraries and in Go. */
static bool starts_threads(struct span frame)
{
	static const char *const names[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_call_main",
		"clone",
		"clone3",
		"__clone",
		"__clone3",
		"start_thread",
		"thread_start",
		"runtime.goexit",
		"runtime.main",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_is(frame, names[i]))
			return true;
	return false;
}

static bool looks_like_code(struct span frame)
{
	return span_is(frame, "main") || span_has(frame, "::") || span_has(frame, "`") ||
	       span_has(frame, " (") || span_has(frame, "<module>") || span_has(frame, "{main}") ||
	       (span_size(frame) > LONGEST_PROCESS && span_has(frame, "."));
}

static uint8_t signs_of(struct span first, struct span second)
{
	if (starts_threads(first) || span_take_prefix(&first, INCOMPLETE_PREFIX))
		return SIGN_OF_FUNCTION;
	if (starts_threads(second) || span_take_prefix(&second, INCOMPLETE_PREFIX))
		return SIGN_OF_PROCESS;
	if (span_is(first, "main") && span_is(second, "main"))
		return SIGN_OF_PROCESS;
	/* A process has no time of its own. */
	return !span_size(second) || looks_like_code(first) ? SIGN_OF_FUNCTION : 0;
}

int folded_roots_add(struct folded_roots *roots, struct span frames)
{
	struct span first = take_frame(&frames), second = take_frame(&frames);
	int number = intern_add(&roots->names, first.start, span_size(first));

	if (number < 0 ||
	    ((size_t)number == roots->signs.count && array_push(&roots->signs, 0) < 0))
		return -ENOMEM;
	roots->signs.items[number] |= signs_of(first, second);
	return 0;
}

struct span folded_roots_take_process(const struct folded_roots *roots, struct span *frames)
{
	struct span rest = *frames, first = take_frame(&rest);
	int number = intern_find(&roots->names, first.start, span_size(first));

	if (number < 0 || roots->signs.items[number] == SIGN_OF_FUNCTION)
		return (struct span){ first.start, first.start };
	*frames = rest;
	return first;
}
