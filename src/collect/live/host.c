#include "collect/live/host.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "host/cgroup/cgroup.h"

#define INITIAL_USER_NAMESPACE 0xeffffffdU

static uint32_t inode_of(const char *path, uint32_t otherwise)
{
	struct stat status;

	return stat(path, &status) < 0 ? otherwise : status.st_ino;
}

uint32_t host_pid_namespace(void)
{
	return inode_of("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
}

static bool has_capability(int capability)
{
	cap_t ours = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(ours, capability, CAP_EFFECTIVE, &value);
	cap_free(ours);
	return value == CAP_SET;
}

/* Levels above 2 are patches of Debian's and Ubuntu's, which differ. Elsewhere they mean 2. */
static bool is_too_paranoid(void)
{
	struct perf_event_attr clock = { PERF_TYPE_SOFTWARE, sizeof(clock), .disabled = true };

	if (file_read_number("/proc/sys/kernel/perf_event_paranoid", 2) <= 2)
		return false;

	CLEANUP(closep)
	int fd = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 && errno == EACCES;
}

static const char *privileges(UNUSED const struct sampler_options *options)
{
	if (inode_of("/proc/self/ns/user", INITIAL_USER_NAMESPACE) != INITIAL_USER_NAMESPACE)
		return "no privileges: those of a user namespace do not reach BPF; run as the "
		       "host's root";
	if (has_capability(CAP_SYS_ADMIN))
		return NULL;
	if (!has_capability(CAP_BPF) && !has_capability(CAP_PERFMON))
		return geteuid() ? "no privileges: sampling needs CAP_BPF and CAP_PERFMON; run as "
				   "root, with sudo"
				 : "sampling needs CAP_BPF and CAP_PERFMON, which this root lacks; "
				   "grant them to its container or service";
	if (!has_capability(CAP_BPF))
		return "sampling also needs CAP_BPF; grant it";
	if (!has_capability(CAP_PERFMON))
		return "sampling also needs CAP_PERFMON; grant it";
	if (is_too_paranoid())
		return "kernel.perf_event_paranoid is above 2, which forbids sampling; grant "
		       "CAP_SYS_ADMIN, or set the sysctl to 2";
	return NULL;
}

static const char *own_proc(UNUSED const struct sampler_options *options)
{
	char link[16] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) < 0 ||
	    strtol(link, NULL, 10) != getpid())
		return "/proc is missing, or belongs to another pid namespace; mount one, as "
		       "'unshare --mount-proc' does";
	return NULL;
}

/* The kernel stamps samples with the host's clock, whatever ours says. */
static const char *own_clock(UNUSED const struct sampler_options *options)
{
	char offsets[128] = "";
	const char *seconds =
		file_read_line("/proc/self/timens_offsets", offsets, sizeof(offsets)) < 0
			? NULL
			: text_after(offsets, "monotonic");

	if (seconds && seconds[strspn(seconds, " 0")] != '\n')
		return "this time namespace shifts the monotonic clock; run in the host's";
	return NULL;
}

bool host_has_btf(void)
{
	return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static const char *given_btf(const char *path)
{
	if (access(path, R_OK) < 0)
		return "the file given with --btf cannot be read; check its path";

	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *types = btf__parse(path, NULL);
	bool is_a_kernels =
		types && btf__find_by_name_kind(types, "task_struct", BTF_KIND_STRUCT) > 0;

	libbpf_set_print(print);
	btf__free(types);
	return is_a_kernels ? NULL
			    : "the file given with --btf does not hold a kernel's types; give "
			      "this kernel's raw BTF, or a vmlinux with a .BTF section";
}

static const char *btf(const struct sampler_options *options)
{
	if (options->btf)
		return given_btf(options->btf);
	if (!host_has_btf())
		return "no BTF in /sys/kernel/btf/vmlinux; use a kernel built with "
		       "CONFIG_DEBUG_INFO_BTF, or give its BTF with --btf FILE";
	return NULL;
}

static unsigned long version_number(const char *text)
{
	unsigned long number = 0;

	for (int part = 0; part < 3; part++) {
		char *end = (char *)text;
		unsigned long value = *text >= '0' && *text <= '9' ? strtoul(text, &end, 10) : 0;

		number = number * 1000 + MIN(value, 999);
		text = end + (*end == '.');
	}
	return number;
}

/*
 * With hardened usercopy, a read of user memory took a vmalloc lock, which the interrupted code
 * could be holding. No probe for this is safe, so for once the version must decide.
 */
bool kernel_locks_up(const char *release, const char *version)
{
	/* Debian's releases all end in ".0". It gives the real one after its name. */
	const char *debian = strstr(version, "Debian ");
	unsigned long number = version_number(debian ? debian + strlen("Debian ") : release);

	return (number >= 5019000 && number < 6001036) || (number >= 6002000 && number < 6003010);
}

static const char *lockup(const struct sampler_options *options)
{
	struct utsname names;

	if (options->allow_unsafe_kernel || uname(&names) < 0 ||
	    !kernel_locks_up(names.release, names.version))
		return NULL;
	return "this kernel can lock up when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or "
	       "later, or give --allow-unsafe-kernel if yours has the fix";
}

static int try_program(const struct bpf_insn *code, size_t count)
{
	CLEANUP(closep)
	int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, count, NULL);

	return MIN(fd, 0);
}

/* libbpf's own probe goes by the verifier's words, which newer kernels have changed. */
static bool forbids_kernel_reads(void)
{
	static const struct bpf_insn code[] = {
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 0 },
		{ BPF_JMP | BPF_EXIT },
	};

	/* A helper that exists fails too, for want of arguments, but with EACCES. */
	return try_program(code, 3) == -EINVAL && try_program(code + 1, 2) == 0;
}

static const char *lockdown(UNUSED const struct sampler_options *options)
{
	char modes[128];

	/* Containers lack that file. Lockdown also takes a helper away, and nothing else does. */
	if (file_read_line("/sys/kernel/security/lockdown", modes, sizeof(modes)) == 0
		    ? strstr(modes, "[confidentiality]") != NULL
		    : forbids_kernel_reads())
		return "the kernel is in confidentiality lockdown, which forbids sampling it; boot "
		       "with lockdown=integrity";
	return NULL;
}

static const char *file_access(UNUSED const struct sampler_options *options)
{
	bool reads_files = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);

	if (!has_capability(CAP_SYS_PTRACE))
		return reads_files
			       ? "other users' processes cannot be read, so their stacks will be "
				 "incomplete; grant CAP_SYS_PTRACE"
			       : "other users' programs cannot be read, so their stacks will be "
				 "incomplete; grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH";
	if (!reads_files)
		return "other users' private or deleted programs cannot be read, so their stacks "
		       "will be incomplete; grant CAP_DAC_READ_SEARCH";
	if (!has_capability(CAP_SYS_ADMIN) && !has_capability(CAP_CHECKPOINT_RESTORE))
		return "deleted and replaced programs cannot be read; grant CAP_CHECKPOINT_RESTORE";
	return NULL;
}

/* See base/privileges.c. Another user's workers lose nothing by staying that user. */
static const char *workers(UNUSED const struct sampler_options *options)
{
	if (geteuid() == 0 && !has_capability(CAP_SETUID))
		return "the workers that parse programs keep root's user id; grant CAP_SETUID";
	if (geteuid() == 0 && !has_capability(CAP_SETGID))
		return "the workers that parse programs keep root's group; grant CAP_SETGID";
	if (has_capability(CAP_SETUID) && !has_capability(CAP_KILL))
		return "a worker that hangs cannot be ended; grant CAP_KILL";
	return NULL;
}

static const char *kernel_names(UNUSED const struct sampler_options *options)
{
	long restriction = file_read_number("/proc/sys/kernel/kptr_restrict", 0);

	if (restriction > 1)
		return "kernel.kptr_restrict hides the kernel's names, so its code is one [kernel] "
		       "frame; set the sysctl to 1";
	if (!has_capability(CAP_SYSLOG) &&
	    (restriction || file_read_number("/proc/sys/kernel/perf_event_paranoid", 2) > 1))
		return "the kernel's names are hidden, so its code is one [kernel] frame; grant "
		       "CAP_SYSLOG";
	return NULL;
}

static const char *cgroups(UNUSED const struct sampler_options *options)
{
	char mount[PATH_MAX];

	if (cgroup_mount(mount) < 0)
		return "no cgroup v2 hierarchy is mounted, so samples have no unit, container or "
		       "pod, "
		       "and none can be chosen or excluded; mount one, or boot with "
		       "systemd.unified_cgroup_hierarchy=1";
	return NULL;
}

const struct host_check host_checks[] = {
	{ "privileges", true, privileges },
	{ "/proc", true, own_proc },
	{ "clock", true, own_clock },
	{ "BTF", true, btf },
	{ "kernel version", true, lockup },
	{ "lockdown", true, lockdown },
	{ "access to programs", false, file_access },
	{ "workers", false, workers },
	{ "kernel names", false, kernel_names },
	{ "cgroups", false, cgroups, .only_checked = true },
	{ 0 },
};

int host_require(const struct sampler_options *options)
{
	for (const struct host_check *check = host_checks; check->subject; check++) {
		const char *problem = check->fatal ? check->problem(options) : NULL;

		if (problem)
			return log_error(-EOPNOTSUPP, "%s", problem);
	}
	return 0;
}

void host_warn(const struct sampler_options *options)
{
	for (const struct host_check *check = host_checks; check->subject; check++) {
		const char *problem =
			check->fatal || check->only_checked ? NULL : check->problem(options);

		if (problem)
			log_warning(0, "%s", problem);
	}
	if (scope_is_all(&options->scope) && host_pid_namespace() != INITIAL_PID_NAMESPACE)
		log_warning(0, "this pid namespace is not the host's, so only the processes in it "
			       "are profiled");
}
