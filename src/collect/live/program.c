#include "collect/live/program.h"

#include <malloc.h>

#include "base/log.h"
#include "base/text.h"
#include "collect/live/cpus.h"
#include "collect/live/host.h"
#include "collect/live/scope.h"

#define USER_ADDRESS_BITS (UINT64_MAX >> 9) /* on arm64, the next is set in the kernel's */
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

static void configure(struct sampler_bpf *bpf, const struct sampler_options *options, int cpus)
{
	struct sampler_config config = scope_configure(&options->scope, bpf->obj);

	config.ring_size = ring_size(options);
	config.languages = ALL_LANGUAGES & ~options->skipped_languages;
	config.page_size = sysconf(_SC_PAGESIZE);
	config.address_mask = without_signature(USER_ADDRESS_BITS);
	/* A kernel without BTF has this helper too, but cannot verify a call to it. */
	config.has_task_pt_regs =
		host_has_btf() &&
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 1;
	memcpy((void *)&bpf->rodata->config, &config, sizeof(config));
	bpf_map__set_max_entries(bpf->maps.ring, config.ring_size);
	bpf_map__set_max_entries(bpf->maps.cpu_states, cpus);
	bpf_map__set_max_entries(bpf->maps.processes, MAX_PUBLISHED_PROCESSES);
	bpf_map__set_max_entries(bpf->maps.mappings, MAX_PUBLISHED_MAPPINGS);
	bpf_map__set_max_entries(bpf->maps.places, MAX_SLOTS);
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
	libbpf_set_print(log_libbpf);

	CLEANUP(sampler_bpf__destroyp)
	struct sampler_bpf *bpf = sampler_bpf__open_opts(&open_options);

	if (!bpf || !log)
		return log_error(last_error(), "cannot open the BPF program: %m");
	configure(bpf, options, cpus);
	bpf_program__set_log_buf(bpf->progs.on_sample, log, VERIFIER_LOG_SIZE);
	bpf_program__set_log_level(bpf->progs.on_sample, VERIFIER_STATISTICS);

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
