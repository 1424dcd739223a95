#include "cli/sampling.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "collect/live/host.h"
#include "collect/live/stats_json.h"

#define AT(member) offsetof(struct sampling, member)

static const char *add_rule(struct cgroup_rule rule, void *field)
{
	if (!*rule.text || (rule.by == BY_UNIT && strchr(rule.text, '/')))
		return rule.by == BY_UNIT ? "a unit's name, such as nginx or 'app@*'" : "some text";
	return array_push((rule_list *)field, rule) < 0 ? "fewer of them" : NULL;
}

static const char *option_unit(const char *text, void *field)
{
	return add_rule((struct cgroup_rule){ BY_UNIT, text }, field);
}

/* Kubernetes shows an id after its runtime's name, as in containerd://ID. */
static const char *option_container(const char *text, void *field)
{
	const char *id = path_name(text);

	if (!*id || strlen(id) > 64 || id[strspn(id, "0123456789abcdef")])
		return "the start of a container's id, as 'docker ps' shows it, and not its name";
	return add_rule((struct cgroup_rule){ BY_CONTAINER, id }, field);
}

static const char *option_pod(const char *text, void *field)
{
	const char *slash = strchr(text, '/');

	if (!slash || slash == text || !slash[1] || strchr(slash + 1, '/'))
		return "NAMESPACE/NAME, such as default/web-0";
	return add_rule((struct cgroup_rule){ BY_POD, text }, field);
}

static const char *option_excluded_cgroup(const char *text, void *field)
{
	return add_rule((struct cgroup_rule){ BY_CGROUP_PATH, text, .excludes = true }, field);
}

static const char *option_excluded_unit(const char *text, void *field)
{
	return add_rule((struct cgroup_rule){ BY_UNIT, text, .excludes = true }, field);
}

const struct cli_option scope_options[] = {
	{ "pid", 'p', "PID[,PID]", option_pids, AT(pids), NULL,
	  "these processes, their threads and their descendants" },
	{ "cgroup", 0, "PATH", option_strings, AT(cgroups), NULL, "this cgroup and all below it" },
	{ "unit", 0, "GLOB", option_unit, AT(rules), NULL,
	  "these systemd units, across their restarts", OPTION_LIST },
	{ "container", 0, "ID", option_container, AT(rules), NULL,
	  "the container whose id starts so", OPTION_LIST },
	{ "pod", 0, "NAMESPACE/NAME", option_pod, AT(rules), NULL,
	  "this Kubernetes pod; a glob gives several", OPTION_LIST },
	{ "all", 'a', NULL, option_flag, AT(sampler.scope.all), NULL,
	  "the whole pid namespace, as with no scope at all" },
	{ "exclude-cgroup", 0, "PATH", option_excluded_cgroup, AT(rules), NULL,
	  "read nothing of this cgroup, whatever the scope", OPTION_LIST },
	{ "exclude-unit", 0, "GLOB", option_excluded_unit, AT(rules), NULL,
	  "read nothing of these units, whatever the scope", OPTION_LIST },
	{ "comm", 0, "GLOB", option_strings, AT(processes), NULL,
	  "keep only samples of processes with such a name" },
	{ "module", 0, "NAME", option_strings, AT(modules), NULL,
	  "keep only stacks through this binary or library" },
	{ "run-as", 0, "USER", option_string, AT(run_as), NULL, "run COMMAND as this user" },
	{ 0 },
};

const struct cli_option sampling_options[] = {
	{ "table-memory", 0, "SIZE", option_size, AT(sampler.table_memory), "64M",
	  "the budget for unwind tables in the kernel" },
	{ "stats", 0, "FILE", option_string, AT(stats), NULL,
	  "write what became of every sample, as JSON" },
	{ "stacks", 'g', NULL, option_ignored }, /* for the fingers of perf's users */
	{ 0 },
};

const struct cli_option host_options[] = {
	{ "btf", 0, "FILE", option_string, AT(sampler.btf), NULL,
	  "the kernel's BTF, if it has none built in" },
	{ "allow-unsafe-kernel", 0, NULL, option_flag, AT(sampler.allow_unsafe_kernel), NULL,
	  "run on a kernel version that is known to lock up" },
	{ "verbose", 'v', NULL, option_verbose, 0, NULL, "explain what is being done",
	  OPTION_RELOADS },
	{ 0 },
};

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

int sampling_check_operands(const struct sampling *sampling, const struct command *command,
			    const struct operands *operands)
{
	if (operands->count)
		return usage_error(command, "unexpected '%s'; a command to run goes after '--'",
				   operands->words[0]);
	if (operands->command && !operands->command[0])
		return usage_error(command, "no command after '--'");
	if (sampling->run_as && !operands->command)
		return usage_error(command, "--run-as needs a command, after '--'");
	return -1;
}

int sampling_launch(struct sampling *sampling, char **command)
{
	int r = command ? child_fork(&sampling->child, command, sampling->run_as) : 0;

	return r < 0 ? r : make_loop(sampling);
}

int sampling_check_options(const struct sampling *sampling, const struct command *command)
{
	uint64_t table_memory = sampling->sampler.table_memory;

	if (table_memory < MIN_TABLE_MEMORY || table_memory > MAX_TABLE_MEMORY)
		return usage_error(command, "--table-memory must be between 64K and 16G");
	return -1;
}

int sampling_prepare(struct sampling *sampling, const struct command *command,
		     const struct operands *operands)
{
	int status = sampling_check_operands(sampling, command, operands);

	if (status < 0)
		status = sampling_check_options(sampling, command);
	if (status >= 0)
		return status;
	if (host_require(&sampling->sampler) < 0 ||
	    (sampling->stats && output_check(sampling->stats) < 0) ||
	    sampling_launch(sampling, operands->command) < 0)
		return operands->command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
	return -1;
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
