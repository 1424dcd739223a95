#include "cli/sampling.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "collect/live/host.h"
#include "runtime/recognise.h"

#define AT(member) offsetof(struct sampling, member)

static const char *add_rule(struct cgroup_rule rule, void *field)
{
	if (!*rule.text || (rule.by == BY_UNIT && strchr(rule.text, '/')))
		return rule.by == BY_UNIT ? "a unit's name, such as nginx or 'app@*'" : "some text";
	return array_push((cgroup_rules *)field, rule) < 0 ? "fewer of them" : NULL;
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

static const char *option_runtimes(const char *text, void *skipped)
{
	unsigned languages;

	if (languages_parse(text, &languages) < 0)
		return "all, none, or some of python,php,ruby,jvm,v8";
	*(unsigned *)skipped = ALL_LANGUAGES & ~languages;
	return NULL;
}

const struct cli_option sampling_options[] = {
	{ "off-cpu", 0, NULL, option_flag, AT(sampler.off_cpu), NULL,
	  "also take the time that threads wait: for locks, disks, a CPU or a quota" },
	{ "table-memory", 0, "SIZE", option_size, AT(sampler.table_memory), "64M",
	  "the budget for unwind tables in the kernel" },
	{ "runtimes", 0, "LIST", option_runtimes, AT(sampler.skipped_languages), "all",
	  "whose frames to read: all, none, or some of python,php,ruby,jvm,v8" },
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
