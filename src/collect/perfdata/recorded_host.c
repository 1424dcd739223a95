#include "collect/perfdata/recorded_host.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

#define MAX_WARNINGS 8

void recorded_host_init(struct recorded_host *host, const char *name, const char *root)
{
	const char *home = secure_getenv("HOME");
	char *cache;

	*host = (struct recorded_host){ name, recorded_files_under(root) };
	if (home && asprintf(&cache, "%s/.debug", home) >= 0)
		host->files.cache = cache;
}

void recorded_host_release(struct recorded_host *host)
{
	free((void *)host->files.cache);
	closep(&host->files.tmp);
	intern_release(&host->warned_of);
}

/* Returns an envelope, or a negative errno. */
static int seal_path(const char *path, int flags)
{
	CLEANUP(closep) int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? last_error() : envelope_seal(fd);
}

/* With `may_have_moved`, the names are of the same build, but perhaps of another boot. */
static bool use_kallsyms(struct recorded_host *host, struct module *module, const char *path,
			 bool may_have_moved)
{
	uint64_t address = perf_kernel_symbol(path, host->kernel->landmark);
	uint64_t shift = address - host->kernel->landmark_address;

	if (!address || (shift && !may_have_moved))
		return false;

	int envelope = seal_path(path, O_RDONLY);

	if (envelope < 0)
		return false;
	module_hold(module_borrow(module), envelope); /* for good: it could not be found again */
	host->kernel_shift = shift;
	return true;
}

static bool use_cached_kallsyms(struct recorded_host *host, struct module *module,
				const char *folder)
{
	char path[PATH_MAX];

	if (!folder || !host->kernel->build_id.size)
		return false;
	snprintf(path, sizeof(path), "%s/%s/kallsyms", folder,
		 recorded_id_path(&host->kernel->build_id).text);
	return use_kallsyms(host, module, path, true);
}

/* A copy, and not the running kernel's by another path: that has no size. */
static bool use_copied_kallsyms(struct recorded_host *host, struct module *module)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s" OWN_KALLSYMS, host->files.root ?: "");
	return stat(path, &status) == 0 && status.st_size && use_kallsyms(host, module, path, true);
}

static bool find_kallsyms(struct recorded_host *host, struct module *module)
{
	const struct debug_folders *folders = &module->registry->config.naming.debug_folders;

	if (!host->kernel->landmark_address)
		return false;
	if (host->is_running && use_kallsyms(host, module, OWN_KALLSYMS, false))
		return true;
	for (size_t i = 0; i < folders->count; i++)
		if (use_cached_kallsyms(host, module, folders->paths[i]))
			return true;
	return use_cached_kallsyms(host, module, host->files.cache) ||
	       use_copied_kallsyms(host, module) ||
	       (host->is_running && host->kernel->build_id.size &&
		use_kallsyms(host, module, OWN_KALLSYMS, true));
}

void recorded_host_begin(struct recorded_host *host, const struct perf_kernel *kernel,
			 struct pipeline *pipeline)
{
	struct labeller *labeller = &pipeline->processes.labeller;
	char tmp[PATH_MAX];

	host->kernel = kernel;
	snprintf(labeller->host, sizeof(labeller->host), "%.*s", HOST_NAME_MAX, kernel->hostname);
	host->is_running = perf_kernel_is_running(kernel);
	pipeline->modules->vdso->file.unreachable = !host->is_running;
	pipeline->modules->bpf_programs.version = VERSION_OF_ANOTHER_TIME;

	snprintf(tmp, sizeof(tmp), "%s/tmp", host->files.root ?: "");
	if (host->files.root ||
	    (*kernel->hostname ? text_equal(kernel->hostname, perf_kernel_running().hostname)
			       : host->is_running))
		host->files.tmp = seal_path(tmp, O_PATH);
}

void recorded_host_translate(struct recorded_host *host, struct modules *modules,
			     struct sample_event *sample)
{
	if (sample->kernel_depth && !host->sought_kallsyms) {
		host->sought_kallsyms = true;
		modules->kernel->file.unreachable = !find_kallsyms(host, modules->kernel);
	}
	for (size_t i = 0; host->kernel_shift && i < sample->kernel_depth; i++) {
		uint64_t *frame = &sample->kernel_frames[i];

		/* In another boot, there is no telling where the kernel's modules were. */
		*frame = perf_kernel_in_image(host->kernel, *frame) ? *frame + host->kernel_shift
								    : 0;
	}
}

static void warn_of_file(struct recorded_host *host, const struct module *module)
{
	size_t count = intern_count(&host->warned_of);
	const char *cause = module->file.error != -ESTALE ? "cannot be read here"
			    : module_layout(module)->build_id_size
				    ? "is another build here"
				    : "has no recorded build ID, and is "
				      "another file here";

	if (count > MAX_WARNINGS ||
	    intern_add(&host->warned_of, module->path, strlen(module->path)) < (int)count)
		return;
	if (count == MAX_WARNINGS)
		log_line(LEVEL_WARNING, NULL, 0, "%s: more files are missing", host->name);
	else
		log_line(LEVEL_WARNING, NULL, 0,
			 "%s: %s %s, so its code has no names; --root or --debug-dir can say where "
			 "it is",
			 host->name, module->path, cause);
}

void recorded_host_check(struct recorded_host *host, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct module *module = stack->frames[i].module;

		if (module->file.unreachable && module->kind == FRAME_NATIVE)
			warn_of_file(host, module);
		if (!module->file.unreachable || module->kind != FRAME_KERNEL ||
		    host->warned_of_kernel)
			continue;
		host->warned_of_kernel = true;
		log_line(LEVEL_WARNING, NULL, 0,
			 "%s: kernel code has no names, since this is another kernel or it hides "
			 "its "
			 "addresses; give --root a folder with a copy of the host's proc/kallsyms",
			 host->name);
	}
}
