/*
 * libpilotlight: CPU profiles with whole stacks, from programs without frame pointers.
 *
 * A function that returns int gives 0 or a negative errno, writes its result only on success, and
 * leaves the cause of a failure in pilotlight_error(). The library installs no signal handler, and
 * never prints or exits. A session has one thread of its own, and a few child processes.
 */
#ifndef PILOTLIGHT_H
#define PILOTLIGHT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The library's release, such as "0.1.0". */
const char *pilotlight_version(void);
/* Why this thread's last call failed, with the remedy. It lasts until the thread's next call. */
const char *pilotlight_error(void);

/* What to profile, and how. Strings are copied. */
struct pilotlight_options;

int pilotlight_options_new(struct pilotlight_options **ret);
void pilotlight_options_free(struct pilotlight_options *options);

/* Scopes add up, and at least one is needed. Each takes in its descendants. */
int pilotlight_options_add_pid(struct pilotlight_options *options, pid_t pid);
int pilotlight_options_add_cgroup(struct pilotlight_options *options, const char *path);
void pilotlight_options_add_all(struct pilotlight_options *options);

/* Samples a second on each CPU; 99 unless set. */
int pilotlight_options_set_frequency(struct pilotlight_options *options, uint64_t hertz);
/* The budget for unwind tables in the kernel; 64 MiB unless set. */
int pilotlight_options_set_table_memory(struct pilotlight_options *options, uint64_t bytes);
/* For a kernel without BTF of its own. NULL unsets it. */
int pilotlight_options_set_btf(struct pilotlight_options *options, const char *path);
/* Runs on a kernel whose version is known to lock up, because this one has the fix. */
void pilotlight_options_allow_unsafe_kernel(struct pilotlight_options *options, bool allow);

/* Any thread may use a session. The child of a fork must not, nor stop it. */
struct pilotlight_session;
/* It never changes, and may outlive its session. */
struct pilotlight_profile;

/* Starts sampling. The options may then be freed. */
int pilotlight_start(const struct pilotlight_options *options, struct pilotlight_session **ret);
/* Gives every sample since the last take, and goes on sampling. Waits up to 20 s for names. */
int pilotlight_take(struct pilotlight_session *session, struct pilotlight_profile **ret);
/* Stops sampling, and frees the session with the samples not yet taken. Accepts NULL. */
void pilotlight_stop(struct pilotlight_session *session);

void pilotlight_profile_free(struct pilotlight_profile *profile);

/* `format` is "pprof", "folded", "html", "svg", "text", "csv" or "json". Flushes `out`. */
int pilotlight_profile_write(const struct pilotlight_profile *profile, const char *format,
			     FILE *out);

/* Every tick has one of these. */
enum pilotlight_outcome {
	PILOTLIGHT_COMPLETE,
	PILOTLIGHT_KERNEL_ONLY,
	PILOTLIGHT_INCOMPLETE, /* the outermost frame is a marker that says why */
	PILOTLIGHT_LOST,       /* not in the profile */
};

uint64_t pilotlight_profile_count(const struct pilotlight_profile *profile,
				  enum pilotlight_outcome outcome);

/*
 * Only the library makes these two structs, and later releases may add members at their ends.
 * Strings are UTF-8, "" if unknown, and last as long as the profile.
 */
struct pilotlight_frame {
	const char *name; /* "BINARY+0xADDRESS" for code without one */
	const char *binary;
	const char *file;
	uint64_t address; /* in the binary */
	uint32_t line;	  /* or 0 */
	bool is_inlined;  /* into the next frame */
	bool is_kernel;
};

struct pilotlight_stack {
	uint64_t samples;
	uint64_t cpu_nanoseconds;
	const char *process;
	const char *thread;
	pid_t pid;
	size_t depth;
	const struct pilotlight_frame *const *frames; /* innermost first */
};

/* The stack lasts for the call. A result other than 0 ends the walk, which returns it. */
typedef int pilotlight_visitor(const struct pilotlight_stack *stack, void *context);

/* Visits each stack, in no order. Two may differ only in their addresses. */
int pilotlight_profile_walk(const struct pilotlight_profile *profile, pilotlight_visitor *visit,
			    void *context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
