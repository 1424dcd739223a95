/*
 * A probe is set in a file, for every process, and the BPF program tests the scope. The kernel's
 * own filter by pid would be cheaper for bystanders, but it does not follow fork.
 */
#include "collect/count/probes.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "bpf/count.h"
#include "collect/count/uprobe.h"
#include "collect/live/program.h"
#include "collect/live/scope.h"

#include "count.skel.h"

struct probed_binary {
	struct called_binary *binary;
	function_list functions;
};

struct probes {
	struct calls *calls;
	ARRAY(struct probed_binary) binaries; /* probes are numbered through these, in order */

	struct count_bpf *bpf;
	struct live_scope scope;
	bool linked;	    /* see uprobes_can_link */
	ARRAY(int) handles; /* descriptors */
	size_t cpu_count;
	struct probe_counter *per_cpu; /* room for a look-up */
};

int probes_new(struct calls *calls, struct probes **ret)
{
	struct probes *probes = calloc(1, sizeof(*probes));

	if (!probes)
		return log_error(-ENOMEM, "cannot prepare the probes: %m");
	probes->calls = calls;
	*ret = probes;
	return 0;
}

static void detach(struct probes *probes)
{
	while (probes->handles.count)
		close(probes->handles.items[--probes->handles.count]);
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	detach(probes);
	live_scope_release(&probes->scope);
	count_bpf__destroy(probes->bpf);
	for (size_t i = 0; i < probes->binaries.count; i++)
		free(probes->binaries.items[i].functions.items);
	free(probes->binaries.items);
	free(probes->handles.items);
	free(probes->per_cpu);
	free(probes);
}

/* NULL if there is no such file. Followed by name, a link in /proc may lead to another file. */
static char *whole_path(const char *path)
{
	CLEANUP(freep) char *whole = realpath(path, NULL);
	struct stat given, resolved;

	if (stat(path, &given) < 0)
		return NULL;
	if (whole && stat(whole, &resolved) == 0 && resolved.st_dev == given.st_dev &&
	    resolved.st_ino == given.st_ino)
		return TAKE(whole);
	return strdup(path);
}

static char *find_binary(const char *name)
{
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
	char *found = whole_path(name), path[PATH_MAX];

	while (!found && folders && *folders) {
		int length = (int)strcspn(folders, ":");

		snprintf(path, sizeof(path), "%.*s/%s", length, folders, name);
		found = whole_path(path);
		folders += length + (folders[length] == ':');
	}
	return found;
}

/* Both a path and a C++ name may hold colons, so BINARY ends at the first that follows a file. */
static char *split_pattern(const char *pattern, const char **ret_glob)
{
	for (const char *colon = pattern; (colon = strchr(colon, ':')); colon++) {
		CLEANUP(freep) char *name = strndup(pattern, colon - pattern);
		char *path = name ? find_binary(name) : NULL;

		if (path) {
			*ret_glob = colon + 1;
			return path;
		}
	}
	(void)log_error(-ENOENT, "cannot find %.*s; give the path of a program or a library",
			(int)strcspn(pattern, ":"), pattern);
	return NULL;
}

static function_list *chosen_in(struct probes *probes, struct called_binary *binary)
{
	for (size_t i = 0; i < probes->binaries.count; i++)
		if (probes->binaries.items[i].binary == binary)
			return &probes->binaries.items[i].functions;
	if (array_push(&probes->binaries, (struct probed_binary){ binary }) < 0)
		return NULL;
	return &probes->binaries.items[probes->binaries.count - 1].functions;
}

int probes_choose(struct probes *probes, const char *pattern)
{
	const char *glob;
	CLEANUP(freep) char *path = split_pattern(pattern, &glob);
	int r = -ENOENT;
	struct called_binary *binary = path ? calls_binary(probes->calls, path, NULL, &r) : NULL;

	if (!binary)
		return -ENOENT;
	if (r == -ENOEXEC || r == -EBADMSG)
		return log_error(r, "cannot probe %s: it is not a sound ELF program or library",
				 path);
	if (r < 0)
		return log_error(r, "cannot read %s: %m", path);

	function_list *chosen = chosen_in(probes, binary);

	r = chosen ? called_binary_match(probes->calls, binary, glob, chosen)
		   : log_error(-ENOMEM, "cannot prepare the probes: %m");
	if (r == 0)
		return log_error(
			-ENOENT,
			"no function of %s matches '%s'; it may be inlined or stripped: see "
			"what 'nm -C' lists",
			path, glob);
	return MIN(r, 0);
}

size_t probes_count(const struct probes *probes)
{
	size_t count = 0;

	for (size_t i = 0; i < probes->binaries.count; i++)
		count += probes->binaries.items[i].functions.count;
	return count;
}

static struct bpf_program *counting_program(const struct probes *probes)
{
	return probes->linked ? probes->bpf->progs.on_linked_call
			      : probes->bpf->progs.on_event_call;
}

static int load(struct probes *probes, const struct sampler_options *options)
{
	LIBBPF_OPTS(bpf_object_open_opts, open_options, .btf_custom_path = options->btf);
	int cpus = libbpf_num_possible_cpus();

	if (cpus < 0)
		return log_error(cpus, "cannot count the CPUs: %m; mount /sys");
	libbpf_set_print(log_libbpf);
	probes->cpu_count = cpus;
	probes->per_cpu = calloc(cpus, sizeof(*probes->per_cpu));

	struct count_bpf *bpf = probes->bpf = count_bpf__open_opts(&open_options);

	if (!bpf || !probes->per_cpu)
		return log_error(last_error(), "cannot open the BPF program: %m");

	struct sampler_config config = scope_configure(&options->scope, bpf->obj);

	memcpy((void *)&bpf->rodata->config, &config, sizeof(config));
	probes->linked = uprobes_can_link();
	bpf_program__set_autoload(bpf->progs.on_linked_call, probes->linked);
	bpf_program__set_autoload(bpf->progs.on_event_call, !probes->linked);
	bpf_program__set_expected_attach_type(bpf->progs.on_linked_call, UPROBES_ATTACH_TYPE);
	bpf_map__set_max_entries(bpf->maps.counters, probes_count(probes));
	bpf_map__set_max_entries(bpf->maps.numbers, probes->linked ? 1 : probes_count(probes));

	int r = count_bpf__load(bpf);

	if (r == 0)
		r = count_bpf__attach(bpf);
	if (r < 0)
		return log_error(
			r, "cannot load the BPF program: %m; it needs Linux 5.10 or later with "
			   "CONFIG_UPROBE_EVENTS, and --verbose shows the kernel's reason");
	return live_scope_init(&probes->scope, bpf->obj, &options->scope);
}

/* Some neighbours among a binary's probes. */
struct batch {
	const struct called_binary *binary;
	const struct function_extent *functions;
	size_t count;
	uint32_t first_number;
};

static int open_handle(struct probes *probes, struct batch batch)
{
	struct probe_key key = { batch.functions[0].offset };
	int program = bpf_program__fd(counting_program(probes));

	/* The very file whose symbols were read, whatever has become of its name. */
	snprintf(key.path, sizeof(key.path), "/proc/self/fd/%d", batch.binary->fd);
	if (probes->linked)
		return uprobes_link(program, key.path, batch.functions, batch.count,
				    batch.first_number);
	if (bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.numbers), &key, &batch.first_number,
				BPF_ANY) < 0)
		return last_error();
	return uprobe_open_event(program, key.path, key.offset);
}

/* A batch fails as a whole for one instruction that cannot be probed, which halving finds. */
static int attach_batch(struct probes *probes, struct batch batch)
{
	int r = array_reserve(&probes->handles, 1);

	if (r == 0)
		r = probes->linked || batch.count == 1 ? open_handle(probes, batch) : -E2BIG;
	if (r >= 0) {
		probes->handles.items[probes->handles.count++] = r;
		return 0;
	}
	if (batch.count > 1 && (r == -E2BIG || uprobe_is_unsupported(r))) {
		size_t half = batch.count / 2;

		r = attach_batch(probes, (struct batch){ batch.binary, batch.functions, half,
							 batch.first_number });
		return r < 0 ? r
			     : attach_batch(probes,
					    (struct batch){ batch.binary, batch.functions + half,
							    batch.count - half,
							    batch.first_number + half });
	}
	if (!uprobe_is_unsupported(r))
		return r;
	log_warning(
		0, "%s is not counted: the kernel cannot probe its first instruction",
		called_binary_name(probes->calls, batch.binary, batch.functions[0].offset).text);
	return 0;
}

static int attach_binary(struct probes *probes, struct batch batch)
{
	/* The kernel looks at an instruction only once it is mapped; later it fails silently. */
	size_t size = batch.binary->module->file.identity.size;
	void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, batch.binary->fd, 0);
	int r = mapping == MAP_FAILED ? last_error() : attach_batch(probes, batch);

	if (mapping != MAP_FAILED)
		munmap(mapping, size);
	if (r < 0)
		return log_error(r, "cannot probe %s: %m%s", batch.binary->module->path,
				 r == -EACCES || r == -EPERM ? "; run as root"
				 : r == -EMFILE		     ? "; choose fewer functions"
							     : "");
	return 0;
}

int probes_attach(struct probes *probes, const struct sampler_options *options)
{
	int r = load(probes, options);

	for (size_t i = 0, number = 0; r == 0 && i < probes->binaries.count; i++) {
		const struct probed_binary *probed = &probes->binaries.items[i];

		r = attach_binary(probes, (struct batch){ probed->binary, probed->functions.items,
							  probed->functions.count, number });
		number += probed->functions.count;
	}
	if (r == 0 && !probes->handles.count)
		return log_error(-EOPNOTSUPP, "none of the functions can be probed");
	return r;
}

bool probes_have_pids(const struct probes *probes)
{
	return live_scope_has_pids(&probes->scope);
}

static int read_counter(const struct probes *probes, uint32_t number, struct probe_counter *ret)
{
	struct probe_counter sum = { 0 };

	if (bpf_map_lookup_elem(bpf_map__fd(probes->bpf->maps.counters), &number, probes->per_cpu) <
	    0)
		return log_error(last_error(), "cannot read a counter: %m");
	for (size_t cpu = 0; cpu < probes->cpu_count; cpu++) {
		sum.calls += probes->per_cpu[cpu].calls;
		sum.strays += probes->per_cpu[cpu].strays;
		sum.address = MAX(sum.address, probes->per_cpu[cpu].address);
	}
	*ret = sum;
	return 0;
}

struct probe_totals probes_totals(const struct probes *probes)
{
	struct probe_totals totals = { 0 };
	struct probe_counter counter = { 0 };

	for (size_t i = probes_count(probes); i-- && read_counter(probes, i, &counter) == 0;) {
		totals.calls += counter.calls;
		totals.strays += counter.strays;
	}
	return totals;
}

int probes_collect(struct probes *probes)
{
	struct probe_counter counter = { 0 };
	uint32_t number = 0;
	int r = 0;

	for (size_t i = 0; i < probes->binaries.count; i++) {
		const struct probed_binary *probed = &probes->binaries.items[i];

		for (size_t j = 0; r == 0 && j < probed->functions.count; j++) {
			r = read_counter(probes, number++, &counter);
			if (r == 0)
				r = calls_add(
					probes->calls,
					(struct called_function){ probed->binary,
								  probed->functions.items[j].offset,
								  counter.address, counter.calls });
		}
	}
	detach(probes); /* last, since it can take seconds, which would count for some and not
			   others */
	return r;
}
