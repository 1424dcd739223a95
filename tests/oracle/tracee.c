#include "tracee.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/unwind/compile.h"
#include "binary/unwind/table.h"
#include "machine.h"
#include "patched.h"

struct traced_file {
	char *path;
	struct binary *binary;
	struct buffer table;
	struct traced_file *next;
};

/* Tables outlive a run, since a short program is run many times. */
static struct traced_file *files;

const char *tracee_copies;

static int open_file(const char *path)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s/%s", tracee_copies ?: "", path_name(path));
	return open(tracee_copies && access(copy, F_OK) == 0 ? copy : path, O_RDONLY | O_CLOEXEC);
}

static int copy_vdso(const struct tracee *tracee, const struct traced_mapping *mapping)
{
	char image[64 * KIB];
	size_t size = MIN(mapping->end - mapping->start, sizeof(image));
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (pread(tracee->memory, image, size, (off_t)mapping->start) < 0 ||
	    write(fd, image, size) < 0)
		err(1, "cannot copy the vDSO");
	return fd;
}

static struct traced_file *file_of(const struct tracee *tracee,
				   const struct traced_mapping *mapping, const char *path)
{
	bool is_vdso = text_equal(path, "[vdso]");

	if (*path != '/' && !is_vdso)
		return NULL;
	for (struct traced_file *file = files; file; file = file->next)
		if (text_equal(file->path, path))
			return file;

	int fd = is_vdso ? copy_vdso(tracee, mapping) : open_file(path);
	struct traced_file *file = calloc(1, sizeof(*file));
	if (!file || binary_open(fd, &file->binary) < 0 ||
	    unwind_compile(file->binary, &file->table, NULL) < 0)
		errx(1, "cannot compile a table for %s", path);

	file->path = strdup(path);
	file->next = files;
	return files = file;
}

static void read_mappings(struct tracee *tracee)
{
	char line[4096];

	snprintf(line, sizeof(line), "/proc/%d/maps", tracee->pid);
	CLEANUP(fclosep) FILE *maps = fopen(line, "re");
	if (!maps)
		err(1, "cannot open %s", line);

	tracee->mappings.count = 0;
	while (fgets(line, sizeof(line), maps)) {
		struct traced_mapping mapping;
		char *rest = line;

		line[strcspn(line, "\n")] = '\0';
		mapping.start = strtoull(rest, &rest, 16);
		mapping.end = strtoull(rest + 1, &rest, 16);
		if (rest[3] != 'x')
			continue;
		mapping.offset = strtoull(rest + 5, &rest, 16);
		mapping.file = file_of(tracee, &mapping, rest + strcspn(rest, "/["));
		if (array_push(&tracee->mappings, mapping) < 0)
			errx(1, "out of memory");
	}
}

static const struct traced_mapping *mapping_at(struct tracee *tracee, uint64_t address)
{
	for (int attempt = 0; attempt < 2; attempt++) {
		if (attempt > 0)
			read_mappings(tracee);
		for (size_t i = 0; i < tracee->mappings.count; i++)
			if (address >= tracee->mappings.items[i].start &&
			    address < tracee->mappings.items[i].end)
				return &tracee->mappings.items[i];
	}
	return NULL;
}

bool tracee_load(const struct tracee *tracee, uint64_t address, uint64_t *ret)
{
	return pread(tracee->memory, ret, sizeof(*ret), (off_t)address) == sizeof(*ret);
}

static bool load(struct walker *walker, uint64_t address, uint64_t *ret)
{
	return tracee_load(CONTAINER_OF(walker, struct tracee, walker), address, ret);
}

static enum stop code(struct walker *walker, uint64_t address, uint64_t *ret)
{
	return load(walker, address, ret) ? WALK_ON : STOP_UNREADABLE;
}

static enum stop find(struct walker *walker, uint64_t address, struct rule *ret)
{
	const struct traced_mapping *mapping =
		mapping_at(CONTAINER_OF(walker, struct tracee, walker), address);

	if (!mapping)
		return STOP_UNKNOWN_CODE;
	*ret = mapping->file ? patched_rule(mapping->file->binary, &mapping->file->table,
					    address - mapping->start + mapping->offset)
			     : (struct rule){ .kind = RULE_JIT };
	return WALK_ON;
}

enum stop tracee_walk(struct tracee *tracee)
{
	static const struct walker_source source = { .load = load, .code = code, .find = find };

	tracee->walker = (struct walker){ .source = &source, .frames = tracee->frames };
	tracee->walker.walk = (struct walk){ tracee->registers, .depth = 1 };
	tracee->frames[0] = tracee->registers.value[R_PC];
	return walker_run(&tracee->walker);
}

void tracee_print(struct tracee *tracee, const char *title, const uint64_t *frames, size_t count)
{
	fprintf(stderr, "%s:", title);
	for (size_t i = 0; i < count; i++) {
		const struct traced_mapping *mapping = mapping_at(tracee, frames[i]);

		if (mapping && mapping->file)
			fprintf(stderr, " %s+%#" PRIx64, path_name(mapping->file->path),
				frames[i] - mapping->start + mapping->offset);
		else
			fprintf(stderr, " %#" PRIx64, frames[i]);
	}
	fputc('\n', stderr);
}

static void forget(struct tracee *tracee)
{
	closep(&tracee->memory);
	free(tracee->mappings.items);
	*tracee = (struct tracee){ .memory = -1 };
}

static bool read_registers(struct tracee *tracee)
{
	struct user_regs_struct raw;
	struct iovec place = { &raw, sizeof(raw) };

	if (ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &place) < 0)
		return false;
	tracee->registers = registers_of(&raw);
	return true;
}

static bool await_stop(struct tracee *tracee)
{
	int status;

	if (waitpid(tracee->pid, &status, 0) < 0)
		err(1, "cannot wait");
	if (!WIFSTOPPED(status)) {
		if (status != 0)
			errx(1, "the program failed, with wait status %#x", status);
		forget(tracee);
		return false;
	}

	bool is_ours = WSTOPSIG(status) == SIGTRAP || status >> 16 == PTRACE_EVENT_STOP;
	tracee->signal = is_ours ? 0 : WSTOPSIG(status);
	/* This fails if another thread has ended the process meanwhile. */
	return read_registers(tracee) || await_stop(tracee);
}

bool tracee_step(struct tracee *tracee)
{
	if (!tracee->signal && machine_emulate(tracee))
		return read_registers(tracee);
	ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, (long)tracee->signal);
	return await_stop(tracee);
}

static bool has_stopped(const struct tracee *tracee)
{
	siginfo_t news = { 0 };

	return waitid(P_PID, tracee->pid, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) < 0 ||
	       news.si_pid;
}

/* By its own clock: on a busy machine it could else be stopped at one place again and again. */
bool tracee_run(struct tracee *tracee, unsigned microseconds)
{
	clockid_t clock;

	if (clock_getcpuclockid(tracee->pid, &clock) != 0)
		errx(1, "cannot read the program's clock");

	uint64_t goal = clock_read(clock) + microseconds * MICROSECOND;

	ptrace(PTRACE_CONT, tracee->pid, NULL, (long)tracee->signal);
	do
		usleep(microseconds);
	while (!has_stopped(tracee) && clock_read(clock) < goal);
	ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
	return await_stop(tracee);
}

static _Noreturn void execute_when_traced(int gate, char **command)
{
	char go;

	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
	if (read(gate, &go, 1) == 1)
		execvp(command[0], command);
	err(127, "cannot run %s", command[0]);
}

/* The two processes take turns, which is several times quicker without waking another CPU. */
static void share_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

void tracee_start(struct tracee *tracee, char **command)
{
	char path[64];
	int gate[2];

	*tracee = (struct tracee){ .memory = -1 };
	share_one_cpu();
	if (pipe2(gate, O_CLOEXEC) < 0 || (tracee->pid = fork()) < 0)
		err(1, "cannot fork");
	if (tracee->pid == 0) {
		close(gate[1]);
		execute_when_traced(gate[0], command);
	}

	if (ptrace(PTRACE_SEIZE, tracee->pid, NULL, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) < 0 ||
	    write(gate[1], "", 1) < 0 || !await_stop(tracee))
		err(1, "cannot trace %s", command[0]);
	close(gate[0]);
	close(gate[1]);

	snprintf(path, sizeof(path), "/proc/%d/mem", tracee->pid);
	tracee->memory = open(path, O_RDWR | O_CLOEXEC);
	if (tracee->memory < 0)
		err(1, "cannot open %s", path);
}

void tracee_end(struct tracee *tracee)
{
	if (!tracee->pid)
		return;
	kill(tracee->pid, SIGKILL);
	waitpid(tracee->pid, NULL, 0);
	forget(tracee);
}
