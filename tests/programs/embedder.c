/* A user of libpilotlight. `embedder PID` writes two profiles of PID, and checks itself. */
#undef NDEBUG
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../include/pilotlight.h"

static int entries_in(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	assert(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Of the standard signals: libc has handlers of its own for some real-time ones. */
static void check_signals_untouched(const struct sigaction *before)
{
	struct sigaction now;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	assert(sigisemptyset(&blocked));
	for (int number = 1; number <= SIGSYS; number++) {
		sigaction(number, NULL, &now);
		assert(now.sa_handler == before[number].sa_handler);
	}
}

static void expect_failure(int result, int error, const char *cause)
{
	assert(result == error);
	assert(strstr(pilotlight_error(), cause));
}

/* More often than a log would be allowed to repeat itself. */
static void check_errors(void)
{
	struct pilotlight_session *session = NULL;
	struct pilotlight_options *options;

	for (int i = 0; i < 20; i++) {
		assert(pilotlight_options_new(&options) == 0);
		expect_failure(pilotlight_start(options, &session), -EINVAL, "no scope");
		expect_failure(pilotlight_options_add_pid(options, 0), -EINVAL, "getpid");
		expect_failure(pilotlight_options_set_frequency(options, 0), -EINVAL, "frequency");
		expect_failure(pilotlight_options_set_table_memory(options, 1), -EINVAL, "64 KiB");
		assert(pilotlight_options_add_cgroup(options, "/no/such") == 0);
		expect_failure(pilotlight_start(options, &session), -ENOENT, "no such cgroup");
		pilotlight_options_free(options);
	}
	assert(!session);
}

static int print_folded(const struct pilotlight_stack *stack, void *out)
{
	assert(stack->cpu_nanoseconds == stack->samples * 2000000);
	fputs(stack->process, out);
	for (size_t i = stack->depth; i--;)
		fprintf(out, ";%s%s", stack->frames[i]->name,
			stack->frames[i]->is_kernel ? "_[k]" : "");
	fprintf(out, " %" PRIu64 "\n", stack->samples);
	return 0;
}

static int give_up(const struct pilotlight_stack *stack, void *visits)
{
	++*(int *)visits;
	return stack ? 7 : 0;
}

static FILE *create(int number, const char *ending)
{
	char name[32];

	snprintf(name, sizeof(name), "%d.%s", number, ending);

	FILE *file = fopen(name, "w");

	assert(file);
	return file;
}

static void save(const struct pilotlight_profile *profile, int number)
{
	FILE *walked = create(number, "folded"), *written = create(number, "pb.gz");
	FILE *full = fopen("/dev/full", "w");
	int visits = 0;

	assert(full);
	assert(pilotlight_profile_walk(profile, print_folded, walked) == 0);
	assert(pilotlight_profile_walk(profile, give_up, &visits) == 7 && visits == 1);
	assert(pilotlight_profile_write(profile, "pprof", written) == 0);
	expect_failure(pilotlight_profile_write(profile, "gif", written), -EINVAL, "folded");
	expect_failure(pilotlight_profile_write(profile, "folded", full), -ENOSPC, "No space");
	printf("%" PRIu64 "\n", pilotlight_profile_count(profile, PILOTLIGHT_COMPLETE) +
					pilotlight_profile_count(profile, PILOTLIGHT_KERNEL_ONLY) +
					pilotlight_profile_count(profile, PILOTLIGHT_INCOMPLETE));
	fclose(walked);
	fclose(written);
	fclose(full);
}

static struct pilotlight_session *start(pid_t pid)
{
	struct pilotlight_options *options;
	struct pilotlight_session *session;

	assert(pilotlight_options_new(&options) == 0);
	assert(pilotlight_options_add_pid(options, pid) == 0);
	assert(pilotlight_options_set_frequency(options, 500) == 0);
	assert(pilotlight_start(options, &session) == 0);
	pilotlight_options_free(options);
	return session;
}

/* Takes a profile for each line of input. */
int main(int argc, char **argv)
{
	pid_t pid = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	struct pilotlight_profile *profiles[2];
	struct sigaction handlers[SIGSYS + 1];

	for (int number = 1; number <= SIGSYS; number++)
		sigaction(number, NULL, &handlers[number]);
	check_errors();
	pilotlight_stop(start(pid));

	int descriptors = entries_in("/proc/self/fd");
	struct pilotlight_session *session = start(pid);

	for (int i = 0; i < 2; i++) {
		printf("awaiting %d\n", i);
		fflush(stdout);
		assert(getchar() == '\n');
		assert(pilotlight_take(session, &profiles[i]) == 0);
	}
	check_signals_untouched(handlers);
	pilotlight_stop(session);
	assert(entries_in("/proc/self/fd") == descriptors);

	for (int i = 0; i < 2; i++) {
		save(profiles[i], i);
		pilotlight_profile_free(profiles[i]);
	}
	return 0;
}
