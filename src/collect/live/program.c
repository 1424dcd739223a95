#include "collect/live/program.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/live/cpus.h"
#include "collect/live/host.h"
#include "collect/live/scope.h"

#define USER_ADDRESS_BITS (UINT64_MAX >> 9) /* on arm64, the next is set in the kernel's */
#define MIN_PROCESSES 1024
#define MAX_PROCESSES 4096
#define MAPPINGS_OF_A_PROCESS 16 /* on average, with its watch */
#define MIN_WAIT_SLOTS 16384
#define MAX_WAIT_SLOTS 131072
#define VERIFIER_STATISTICS 4
#define VERIFIER_LOG_SIZE (64 * KIB)

DEFINE_CLEANUP(struct sampler_bpf *, sampler_bpf__destroy)

int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char line[512];

	if (level != LIBBPF_DEBUG) {
		vsnprintf(line, sizeof(line), format, arguments);
		log_debug(0, "%.*s", (int)strcspn(line, "\n"), line);
	}
	return 0;
}

/* Enough for a quarter of a second of deferred samples, whose stacks are mostly below 32 KiB. */
static size_t ring_size(const struct sampler_options *options)
{
	size_t wanted = sysconf(_SC_NPROCESSORS_ONLN) * options->frequency * 8 * KIB;
	size_t size = 2 * MIB;

	while (size < wanted && size < 64 * MIB)
		size *= 2;
	return size;
}

/* Only a sample publishes a process, so this is enough for those of the last 20 s. */
static uint32_t process_slots(const struct sampler_options *options)
{
	size_t sampled = sysconf(_SC_NPROCESSORS_ONLN) * options->frequency * 20;

	return options->off_cpu ? MAX_PROCESSES : CLAMP(sampled, MIN_PROCESSES, MAX_PROCESSES);
}

/* Room for the host's threads to double. The fourth word of /proc/loadavg is RUNNABLE/ALL. */
static uint32_t wait_slots(void)
{
	char load[128] = "";
	const char *slash =
		file_read_line("/proc/loadavg", load, sizeof(load)) < 0 ? NULL : strchr(load, '/');

	return CLAMP(slash ? 2 * strtoul(slash + 1, NULL, 10) : 0, MIN_WAIT_SLOTS, MAX_WAIT_SLOTS);
}

/* Without waits, their programs are not loaded. */
static void configure_waits(struct sampler_bpf *bpf, bool is_wanted, int cpus)
{
	uint32_t slots = is_wanted ? wait_slots() : 1;

	bpf_program__set_autoload(bpf->progs.on_switch, is_wanted);
	bpf_program__set_autoload(bpf->progs.on_thread_exit, is_wanted);
	bpf_program__set_autoload(bpf->progs.on_sweep, is_wanted);
	bpf_program__set_autoattach(bpf->progs.on_switch, false);
	bpf_map__set_max_entries(bpf->maps.wait_slots, slots);
	bpf_map__set_max_entries(bpf->maps.wait_indexes, slots);
	bpf_map__set_max_entries(bpf->maps.wait_vacancies, slots);
	bpf_map__set_max_entries(bpf->maps.wait_hints, is_wanted ? WAIT_HINTS : 1);
	bpf_map__set_max_entries(bpf->maps.cpu_states,
				 cpus + is_wanted); /* the sweep has one too */
}

static void configure(struct sampler_bpf *bpf, const struct sampler_options *options, int cpus)
{
	struct sampler_config config = scope_configure(&options->scope, bpf->obj);

	config.ring_size = ring_size(options);
	config.doorbell_rest = MAX(5 * SECOND / options->frequency, 20 * MILLISECOND);
	config.languages = ALL_LANGUAGES & ~options->skipped_languages;
	config.secret = hash_bytes("rules", 5);
	config.page_size = sysconf(_SC_PAGESIZE);
	config.address_mask = without_signature(USER_ADDRESS_BITS);
	/* A kernel without BTF has this helper too, but cannot verify a call to it. */
	config.has_task_pt_regs =
		host_has_btf() &&
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 1;
	memcpy((void *)&bpf->rodata->config, &config, sizeof(config));
	bpf_map__set_max_entries(bpf->maps.ring, config.ring_size);
	configure_waits(bpf, options->off_cpu, cpus);
	bpf_map__set_max_entries(bpf->maps.processes, process_slots(options));
	bpf_map__set_max_entries(bpf->maps.mappings,
				 MAPPINGS_OF_A_PROCESS * process_slots(options));
	bpf_map__set_max_entries(bpf->maps.places, MAX_SLOTS);
}

/* It is left with the account of the program that failed, or else of the last. */
static void keep_verifier_log(struct sampler_bpf *bpf, char *log)
{
	struct bpf_program *programs[] = { bpf->progs.on_sample, bpf->progs.on_switch,
					   bpf->progs.on_thread_exit, bpf->progs.on_sweep };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		bpf_program__set_log_buf(programs[i], log, VERIFIER_LOG_SIZE);
		bpf_program__set_log_level(programs[i], VERIFIER_STATISTICS);
	}
}

static void log_verifier(char *log)
{
	char *rest = NULL;

	for (const char *line = strtok_r(log, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		const char *count = text_after(line, "processed ");

		if (count)
			log_debug(0, "the sampler was verified in %lu instructions",
				  strtoul(count, NULL, 10));
		else
			log_debug(0, "verifier: %s", line);
	}
}

static const char *remedy_for(int error, const struct sampler_options *options)
{
	switch (error) {
	case -EPERM:
		return "before Linux 5.11, grant CAP_SYS_RESOURCE or raise the locked-memory limit "
		       "(ulimit -l); otherwise a security policy forbids it";
	case -ENOMEM:
		return "free some memory, or raise the limit of our cgroup";
	default:
		return options->btf ? "the types given with --btf must be this very kernel's, and "
				      "--verbose shows its reason"
				    : "it needs Linux 5.10 or later, and --verbose shows the "
				      "kernel's reason";
	}
}

int program_load(const struct sampler_options *options, struct sampler_bpf **ret)
{
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = options->btf);
	CLEANUP(freep) char *log = calloc(1, VERIFIER_LOG_SIZE);
	int cpus = cpu_number_limit();

	if (cpus < 0)
		return log_error(cpus, "cannot count the CPUs: %m; mount /sys");
	if (options->off_cpu && !host_has_btf())
		return log_error(-EOPNOTSUPP, "--off-cpu needs a kernel with its BTF built in "
					      "(CONFIG_DEBUG_INFO_BTF); --btf is not enough");
	libbpf_set_print(log_libbpf);

	CLEANUP(sampler_bpf__destroyp)
	struct sampler_bpf *bpf = sampler_bpf__open_opts(&open_options);

	if (!bpf || !log)
		return log_error(last_error(), "cannot open the BPF program: %m");
	configure(bpf, options, cpus);
	keep_verifier_log(bpf, log);

	int r = sampler_bpf__load(bpf);

	log_verifier(log);
	if (r < 0)
		return log_error(r, "cannot load the BPF program: %m; %s", remedy_for(r, options));
	r = sampler_bpf__attach(bpf);
	if (r < 0)
		return log_error(
			r, "cannot follow fork and exec: %m; the kernel needs CONFIG_BPF_EVENTS");
	malloc_trim(0); /* libbpf has read all of the kernel's types */
	*ret = TAKE(bpf);
	return 0;
}
