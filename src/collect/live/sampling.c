#include "collect/live/sampling.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "collect/live/stats_json.h"
#include "format/output.h"

void sampling_stop(struct sampling *sampling)
{
	if (sampling->stopping)
		return;
	sampling->stopping = true;
	if (!sampling->finished)
		sampling->stop(sampling->context);
}

static int on_stop_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal,
			  void *context)
{
	struct sampling *sampling = context;

	/* The terminal signals COMMAND itself. */
	if (sampling->child.pid && !sampling->child.reaped && signal->ssi_code != SI_KERNEL)
		kill(sampling->child.pid, (int)signal->ssi_signo);
	sampling_stop(sampling);
	return 0;
}

static int on_child_exit(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
			 void *context)
{
	struct sampling *sampling = context;

	sd_event_source_set_enabled(source, SD_EVENT_OFF);
	child_reap(&sampling->child);
	sampling_stop(sampling);
	return 0;
}

int sampling_on_signal(struct sampling *sampling, int signal, sd_event_signal_handler_t handler,
		       void *context)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_BLOCK, &set, NULL);

	int r = sd_event_add_signal(sampling->loop, NULL, signal, handler, context);

	return r < 0 ? log_error(r, "cannot handle signal %d: %m", signal) : 0;
}

/* The terminal has gone, but the samples so far are still wanted. */
static int on_hangup(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *signal,
		     void *sampling)
{
	sampling_stop(sampling);
	return 0;
}

int sampling_stop_on_hangup(struct sampling *sampling)
{
	bool under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;

	return under_nohup ? 0 : sampling_on_signal(sampling, SIGHUP, on_hangup, sampling);
}

/* COMMAND has been forked, so it inherits none of this. */
static int make_loop(struct sampling *sampling)
{
	struct rlimit files;
	int r = sd_event_new(&sampling->loop);

	if (r >= 0 && sampling->child.pid)
		r = sd_event_add_io(sampling->loop, NULL, sampling->child.exit_fd, EPOLLIN,
				    on_child_exit, sampling);
	if (r < 0)
		return log_error(r, "cannot make an event loop: %m");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) /* one for each CPU, and some for files */
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	r = sampling_on_signal(sampling, SIGINT, on_stop_signal, sampling);
	return r < 0 ? r : sampling_on_signal(sampling, SIGTERM, on_stop_signal, sampling);
}

int sampling_launch(struct sampling *sampling, char **command)
{
	int r = command ? child_fork(&sampling->child, command, sampling->run_as) : 0;

	return r < 0 ? r : make_loop(sampling);
}

struct session_options sampling_session_options(const struct sampling *sampling)
{
	struct session_options options = {
		.sampler = sampling->sampler,
		.naming = sampling->naming,
		.filter = { sampling->processes.items, sampling->processes.count,
			    sampling->modules.items, sampling->modules.count },
	};
	struct scope *scope = &options.sampler.scope;

	scope->pids = sampling->pids.items;
	scope->pid_count = sampling->pids.count;
	scope->cgroups = sampling->cgroups.items;
	scope->cgroup_count = sampling->cgroups.count;
	scope->rules = sampling->rules.items;
	scope->rule_count = sampling->rules.count;
	/* Beside another scope, COMMAND only sets the duration. */
	if (!scope->pid_count && !scope_is_lasting(scope))
		scope->command = sampling->child.pid;
	return options;
}

bool sampling_ends_with_pids(const struct sampling *sampling)
{
	struct scope scope = sampling_session_options(sampling).sampler.scope;

	return scope.pid_count && !scope_is_lasting(&scope) && !sampling->child.pid;
}

bool sampling_saw_whole_run(const struct sampling *sampling)
{
	return sampling_session_options(sampling).sampler.scope.command && sampling->child.reaped &&
	       !sampling->child.was_killed;
}

static bool run_until(struct sampling *sampling, const bool *condition)
{
	while (!*condition) {
		int r = sd_event_run(sampling->loop, UINT64_MAX);

		if (r < 0 && r != -EINTR) {
			(void)log_error(r, "the event loop failed: %m");
			return false;
		}
	}
	return true;
}

bool sampling_run(struct sampling *sampling)
{
	return (!sampling->child.pid || child_let_go(&sampling->child)) &&
	       run_until(sampling, &sampling->finished);
}

static int write_stats(const void *session, FILE *out)
{
	return session_write_stats(session, out);
}

int sampling_write_stats(const struct sampling *sampling, const struct session *session)
{
	return sampling->stats ? output_write(sampling->stats, false, write_stats, session) : 0;
}

int sampling_status(struct sampling *sampling, bool failed)
{
	struct child *child = &sampling->child;

	if (!child->pid)
		return failed ? EXIT_FAILURE : EXIT_SUCCESS;
	if (child->reaped && !sampling->stopping)
		return child->status; /* it could not be run */
	sampling->finished = true;
	if (child->gate < 0 && !run_until(sampling, &child->reaped))
		failed = true;
	return failed ? EXIT_OWN_FAILURE : child->status;
}

void sampling_release(struct sampling *sampling)
{
	sd_event_unref(sampling->loop);
	child_release(&sampling->child);
	free(sampling->pids.items);
	free(sampling->cgroups.items);
	free(sampling->rules.items);
	free(sampling->processes.items);
	free(sampling->modules.items);
}
