#include "query/why/windows.h"

#include <sched.h>

#include "base/text.h"
#include "base/thread.h"
#include "format/pprof.h"
#include "format/pprof_leaves.h"

#define MAX_THREADS 8

struct job {
	struct input input;
	const struct window *window;
	const struct window_visitor *visitor;
	pthread_t thread;
	bool has_thread;
	int error;  /* of unpacking */
	int result; /* of the visit */
};

static void *unpack(void *context)
{
	struct job *job = context;

	job->error =
		input_open(&job->input, job->window->source->path) ?: input_read_all(&job->input);
	if (!job->error && !job->visitor->is_whole)
		pprof_cut_to_leaves(&job->input.bytes);
	return NULL;
}

static int deliver(struct input *input, const struct profile *profile)
{
	struct job *job = CONTAINER_OF(input, struct job, input);
	const struct source_plugins *plugins = job->visitor->plugins;
	CLEANUP(profile_freep) struct profile *named = NULL;

	if (!profile->wall_start || !profile->duration || !profile->period ||
	    !text_equal(profile_unit(profile), UNIT_NANOSECONDS))
		return input_error(input, -ENODATA, "it is not a window of CPU time");
	job->result = (plugins->name ? plugins->name(plugins->context, profile, &named) : 0)
			      ?: job->visitor->visit(job->visitor->context, job->window,
						     named ?: profile);
	return 0;
}

/* Half of the CPUs, since the host may be in trouble. */
static size_t thread_count(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) < 0
		       ? MAX_THREADS
		       : CLAMP(CPU_COUNT(&cpus) / 2, 1, MAX_THREADS);
}

static int finish(struct job *job, bool is_wanted)
{
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	else
		unpack(job);
	if (is_wanted && !job->error)
		(void)pprof_read(&job->input);
	input_close(&job->input);
	return job->error == -EACCES ? -EACCES : job->result;
}

int windows_visit(const struct window *windows, size_t count, const struct window_visitor *visitor)
{
	struct job jobs[MAX_THREADS + 1];
	size_t width = thread_count() + 1, started = 0;
	int error = 0;

	for (size_t done = 0; done < (error ? started : count); done++) {
		for (; !error && started < MIN(done + width, count); started++) {
			struct job *job = &jobs[started % width];

			*job = (struct job){ { .optional = true, .deliver = deliver },
					     &windows[started],
					     visitor };
			job->has_thread = thread_start(unpack, job, &job->thread) == 0;
		}

		int result = finish(&jobs[done % width], !error);

		error = error ?: result;
	}
	return error;
}
