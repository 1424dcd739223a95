#include "profile/waiting_code.h"

#include "base/text.h"

/* Each of these is the start of a name, and each list ends with NULL. */

static const char *const system_modules[] = {
	"libc.so", "libc-2.", "libpthread", "ld-musl", "libstdc++", "libc++", "[vdso]", NULL,
};

/* clang-format off */
static const char *const waiting_functions[] = {
	/* C, when it is linked statically; C++ and Rust */
	"__", "pthread_", "futex_", "clock_nanosleep", "std::", "core::", "<std::", "parking_lot",
	/* Go */
	"runtime.", "runtime/internal/", "internal/", "syscall.", "sync.",
	/* HotSpot */
	"os::PlatformEvent::", "PlatformEvent::", "Parker::", "Unsafe_Park",
	/* PostgreSQL */
	"WaitEventSetWait", "WaitLatch", "PGSemaphoreLock",
	NULL,
};

static const char *const lock_functions[] = {
	"pthread_mutex_lock", "__pthread_mutex_lock", "___pthread_mutex_lock", "__lll_lock_wait",
	"__GI___lll_lock_wait", "pthread_rwlock_", "__pthread_rwlock_", "___pthread_rwlock_",
	"std::sys::sync::mutex::", "std::sys::sync::rwlock::", "ObjectMonitor::enter",
	"ProcSleep", "LWLockAcquire", "fcntl_setlk", "locks_lock_inode_wait",
	NULL,
};
/* clang-format on */

static bool starts_as_any(const char *name, const char *const *starts)
{
	for (; *starts; starts++)
		if (text_after(name, *starts))
			return true;
	return false;
}

static bool is_wait(const struct profile *profile, const struct profile_sample *sample)
{
	const char *state = profile_label_text(profile, sample, LABEL_STATE);

	return state && !text_equal(state, STATE_RUNNING);
}

struct stack_position own_time_position(const struct profile *profile,
					const struct profile_sample *sample)
{
	size_t kernel_depth = 0;

	if (profile->time_kind == TIME_CPU || !is_wait(profile, sample))
		return (struct stack_position){ 0 };
	for (size_t i = 0; i < sample->depth; i++)
		if (profile_location(profile, sample->locations[i])->kind == FRAME_MANAGED)
			return (struct stack_position){ i };
	for (size_t i = 0; i < sample->depth; i++) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		kernel_depth += location->kind == FRAME_KERNEL;
		if (location->kind == FRAME_KERNEL || location->kind == FRAME_MARKER ||
		    starts_as_any(profile_module(profile, location->mapping), system_modules))
			continue;
		for (size_t j = 0; j < location->line_count; j++)
			if (!starts_as_any(profile_line_name(profile, location->lines[j]),
					   waiting_functions))
				return (struct stack_position){ i, j };
	}
	return (struct stack_position){ kernel_depth < sample->depth ? kernel_depth : 0 };
}

bool waits_for_lock(const struct profile *profile, const struct profile_sample *sample)
{
	for (size_t i = 0; i < sample->depth; i++) {
		const struct stored_location *location =
			profile_location(profile, sample->locations[i]);

		for (size_t j = 0; j < location->line_count; j++)
			if (starts_as_any(profile_line_name(profile, location->lines[j]),
					  lock_functions))
				return true;
	}
	return false;
}
