/* The public API's errors and options. */
#include "library/api.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_FREQUENCY 99
#define DEFAULT_TABLE_MEMORY (64 * MIB)

static _Thread_local struct log_capture last_failure;

struct log_capture *api_enter(void)
{
	last_failure.line[0] = '\0';
	return log_capture(&last_failure);
}

void api_leave(struct log_capture **outer)
{
	log_capture(*outer);
}

const char *pilotlight_error(void)
{
	return last_failure.line;
}

const char *pilotlight_version(void)
{
	return VERSION;
}

static int out_of_memory(void)
{
	return log_error(-ENOMEM, "cannot hold the options: %m");
}

int pilotlight_options_new(struct pilotlight_options **ret)
{
	API_CALL;
	struct pilotlight_options *options = calloc(1, sizeof(*options));

	if (!options)
		return out_of_memory();
	options->sampler.frequency = DEFAULT_FREQUENCY;
	options->sampler.table_memory = DEFAULT_TABLE_MEMORY;
	*ret = options;
	return 0;
}

void pilotlight_options_free(struct pilotlight_options *options)
{
	if (!options)
		return;
	for (size_t i = 0; i < options->cgroups.count; i++)
		free(options->cgroups.items[i]);
	free(options->cgroups.items);
	free(options->pids.items);
	free(options->btf);
	free(options);
}

int pilotlight_options_add_pid(struct pilotlight_options *options, pid_t pid)
{
	API_CALL;

	if (pid <= 0)
		return log_error(-EINVAL, "%d is not a pid; for this process, give getpid()", pid);
	if (array_push(&options->pids, pid) < 0)
		return out_of_memory();
	options->sampler.scope.pids = options->pids.items;
	options->sampler.scope.pid_count = options->pids.count;
	return 0;
}

int pilotlight_options_add_cgroup(struct pilotlight_options *options, const char *path)
{
	API_CALL;

	if (!path || !*path)
		return log_error(-EINVAL, "the path of a cgroup is empty");

	CLEANUP(freep) char *copy = strdup(path);

	if (!copy || array_push(&options->cgroups, TAKE(copy)) < 0)
		return out_of_memory();
	options->sampler.scope.cgroups = (const char *const *)options->cgroups.items;
	options->sampler.scope.cgroup_count = options->cgroups.count;
	return 0;
}

void pilotlight_options_add_all(struct pilotlight_options *options)
{
	options->sampler.scope.all = true;
}

int pilotlight_options_set_frequency(struct pilotlight_options *options, uint64_t hertz)
{
	API_CALL;

	if (!hertz)
		return log_error(-EINVAL, "the frequency must be above zero");
	options->sampler.frequency = hertz;
	return 0;
}

int pilotlight_options_set_table_memory(struct pilotlight_options *options, uint64_t bytes)
{
	API_CALL;

	if (bytes < MIN_TABLE_MEMORY || bytes > MAX_TABLE_MEMORY)
		return log_error(-EINVAL,
				 "the table memory must be between 64 KiB and 16 GiB, not %" PRIu64
				 " bytes",
				 bytes);
	options->sampler.table_memory = bytes;
	return 0;
}

int pilotlight_options_set_btf(struct pilotlight_options *options, const char *path)
{
	API_CALL;
	char *copy = path ? strdup(path) : NULL;

	if (path && !copy)
		return out_of_memory();
	free(options->btf);
	options->sampler.btf = options->btf = copy;
	return 0;
}

void pilotlight_options_allow_unsafe_kernel(struct pilotlight_options *options, bool allow)
{
	options->sampler.allow_unsafe_kernel = allow;
}

int api_options_copy(const struct pilotlight_options *options, struct pilotlight_options **ret)
{
	CLEANUP(pilotlight_options_freep) struct pilotlight_options *copy = NULL;
	int r = pilotlight_options_new(&copy);

	if (r < 0)
		return r;
	copy->sampler = options->sampler;
	r = pilotlight_options_set_btf(copy, options->btf);
	for (size_t i = 0; r == 0 && i < options->pids.count; i++)
		r = pilotlight_options_add_pid(copy, options->pids.items[i]);
	for (size_t i = 0; r == 0 && i < options->cgroups.count; i++)
		r = pilotlight_options_add_cgroup(copy, options->cgroups.items[i]);
	if (r == 0)
		*ret = TAKE(copy);
	return r;
}
