/*
 * Processes and mappings that change. Usage: life SCENARIO MILLISECONDS [FILE...]
 * The files are builds of named.c: programs to execute, or libraries to load.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "spin.h"

#define PAGE 4096UL
#define CROWD 4500

typedef void plugin_function(long milliseconds);

static char *milliseconds_text;
static long milliseconds;
static char **files;
static int file_count;

static FRAME void spin(long duration)
{
	BURN(duration);
}

static void reap(void)
{
	int status;

	REQUIRE(wait(&status) > 0 && status == 0);
}

static void execute(char *path)
{
	execv(path, (char *[]){ path, milliseconds_text, NULL });
	REQUIRE(!"executed");
}

static void start_thread_in(void *(*function)(void *))
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, function, NULL) == 0);
}

/* Processes */

static FRAME void in_child(void)
{
	spin(milliseconds);
}

static FRAME void forking(void)
{
	for (int i = 0; i < 50; i++) {
		if (fork() == 0) {
			in_child();
			_exit(0);
		}
		reap();
	}
}

/* More processes alive at once than the kernel side has room for, and then one more. */
static FRAME void crowd(void)
{
	int done[2], release[2];
	char byte = 0, tickets[50] = { 0 };

	REQUIRE(pipe(done) == 0 && pipe(release) == 0);
	for (int i = 0; i < CROWD; i++) {
		pid_t child = fork();

		REQUIRE(child >= 0);
		if (child == 0) {
			close(release[1]);
			spin(1);
			_exit(write(done[1], &byte, 1) != 1 || read(release[0], &byte, 1) != 1);
		}
		REQUIRE(read(done[0], &byte, 1) == 1);
	}
	if (fork() == 0)
		execute(files[0]);
	reap();
	/* A few at a time: all at once, they would keep the profiler from the CPU. */
	for (size_t left = CROWD; left > 0; left -= sizeof(tickets)) {
		REQUIRE(write(release[1], tickets, sizeof(tickets)) == sizeof(tickets));
		for (size_t i = 0; i < sizeof(tickets); i++)
			reap();
	}
}

static void *execute_first_file(void *unused)
{
	execute(files[0]);
	return unused;
}

static FRAME void exec_from_thread(void)
{
	spin(milliseconds);
	start_thread_in(execute_first_file);
	pause();
}

/* Needs a pid namespace of its own, in which the number is free. */
static FRAME void reusing_pid(void)
{
	pid_t pid = 5000;
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (unsigned long)&pid,
					.set_tid_size = 1 };

	for (int i = 0; i < file_count; i++) {
		long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

		if (child == 0)
			execute(files[i]);
		REQUIRE(child == pid);
		reap();
	}
}

static FRAME void from_memfd(void)
{
	int memory = memfd_create("program", MFD_CLOEXEC);

	REQUIRE(sendfile(memory, open(files[0], O_RDONLY), NULL, 1 << 30) > 0);
	fexecve(memory, (char *[]){ files[0], milliseconds_text, NULL }, environ);
	REQUIRE(!"executed");
}

/* Libraries */

struct plugin {
	void *handle;
	plugin_function *run;
};

static struct plugin plugin_open(const char *path)
{
	void *handle = dlopen(path, RTLD_NOW);

	REQUIRE(handle);
	return (struct plugin){ handle, dlsym(handle, "plugin_run") };
}

static void plugin_replace(struct plugin *plugin, const char *path)
{
	plugin_function *old_address = plugin->run;

	dlclose(plugin->handle);
	*plugin = plugin_open(path);
	REQUIRE(plugin->run == old_address);
}

static FRAME void use_first(struct plugin plugin)
{
	plugin.run(milliseconds);
}

static FRAME void use_second(struct plugin plugin)
{
	plugin.run(milliseconds);
}

static FRAME void loading(void)
{
	for (int i = 0; i < file_count; i++)
		use_first(plugin_open(files[i]));
}

/*
 * The first library gets half of the time, and the others take turns at the rest. They run first,
 * so that it finds a small budget already full.
 */
static FRAME void rotating(void)
{
	for (int i = 1; i < file_count; i++)
		use_second(plugin_open(files[i]));
	for (int round = 0; round < 8; round++) {
		for (int i = 1; i < file_count; i++) {
			use_first(plugin_open(files[0]));
			use_second(plugin_open(files[i]));
		}
	}
}

static FRAME void swapping(void)
{
	struct plugin plugin = plugin_open(files[0]);

	use_first(plugin);
	plugin_replace(&plugin, files[1]);
	use_second(plugin);
	plugin_replace(&plugin, files[0]);
	use_first(plugin);
}

/* Swaps libraries just after a flood of records, all on one CPU, has filled that CPU's ring. */
static FRAME void swapping_after_flood(void)
{
	struct plugin plugin = plugin_open(files[0]);
	cpu_set_t here = { 0 };

	CPU_SET(sched_getcpu(), &here);
	REQUIRE(sched_setaffinity(0, sizeof(here), &here) == 0);
	use_first(plugin);
	await_test("before the flood");
	/* More than a ring holds, but so slowly that every running profiler of the host keeps up.
	 */
	for (int i = 0; i < 4000; i++) {
		munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
		if (i % 20 == 0)
			usleep(2000);
	}
	plugin_replace(&plugin, files[1]);
	await_test("after the flood");
	use_second(plugin);
}

static pthread_t first_thread;

static FRAME void *survivor(void *unused)
{
	pthread_join(first_thread, NULL);
	await_test("ready");
	spin(milliseconds);
	use_first(plugin_open(files[0]));
	return unused;
}

static FRAME void first_thread_exits(void)
{
	first_thread = pthread_self();
	start_thread_in(survivor);
	pthread_exit(NULL);
}

/* Mappings */

/* As Node does it, the memory is executable while it is still empty. */
static int copies_slowly;

/* Puts anonymous memory in place of the library's text, as programs do to get huge pages. */
static int remap_text(struct dl_phdr_info *object, size_t info_size, void *path)
{
	(void)info_size;
	for (int i = 0; i < object->dlpi_phnum && strcmp(object->dlpi_name, path) == 0; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		char *text = (char *)((object->dlpi_addr + segment->p_vaddr) & -PAGE);
		size_t size = segment->p_vaddr % PAGE + segment->p_memsz;
		char *copy;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		REQUIRE((copy = malloc(size)));
		memcpy(copy, text, size);
		REQUIRE(mmap(text, size, PROT_READ | PROT_WRITE | (copies_slowly ? PROT_EXEC : 0),
			     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == text);
		madvise(text, size, MADV_HUGEPAGE);
		if (copies_slowly)
			usleep(300000);
		memcpy(text, copy, size);
		REQUIRE(mprotect(text, size, PROT_READ | PROT_EXEC) == 0);
		free(copy);
		return 1;
	}
	return 0;
}

static FRAME void remapping(void)
{
	struct plugin plugin = plugin_open(files[0]);

	copies_slowly = file_count > 1;
	REQUIRE(dl_iterate_phdr(remap_text, files[0]) == 1);
	await_test("ready");
	use_first(plugin);
}

/* Generates x86-64 code where a library was. It is mapped once, and never protected. */
static FRAME void generating(void)
{
	/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xff\xd6\x5d\xc3";
	struct plugin plugin = plugin_open(files[0]);
	void *page = (void *)((uintptr_t)plugin.run & -PAGE);

	dlclose(plugin.handle);
	REQUIRE(mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_FIXED_NOREPLACE | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == page);
	memcpy(page, code, sizeof(code));
	((void (*)(long, plugin_function *))page)(milliseconds, spin);
}

/* 60,000 mappings, 500 of them executable, between libc and the library. */
static FRAME void many_mappings(void)
{
	const size_t count = 60000;
	char *area = mmap(NULL, count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct plugin plugin;

	REQUIRE(area != MAP_FAILED);
	for (size_t i = 0; i < count; i += 2)
		REQUIRE(!mprotect(area + i * PAGE, PAGE, PROT_READ | (i % 120 ? 0 : PROT_EXEC)));
	plugin = plugin_open(files[0]);
	await_test("ready");
	use_first(plugin);
}

static const struct scenario scenarios[] = {
	SCENARIO(forking),
	SCENARIO(crowd),
	SCENARIO(exec_from_thread),
	SCENARIO(reusing_pid),
	SCENARIO(from_memfd),
	SCENARIO(loading),
	SCENARIO(rotating),
	SCENARIO(swapping),
	SCENARIO(swapping_after_flood),
	SCENARIO(first_thread_exits),
	SCENARIO(remapping),
	SCENARIO(generating),
	SCENARIO(many_mappings),
	{ 0 },
};

int main(int argc, char **argv)
{
	milliseconds_text = argv[2];
	milliseconds = number_from(milliseconds_text);
	files = argv + 3;
	file_count = argc - 3;
	scenario_find(scenarios, argv[1])->run();
	return 0;
}
