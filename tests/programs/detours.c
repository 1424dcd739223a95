/* detours SCENARIO MILLISECONDS [FILE...]: stacks and code that are not where they usually are. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/mman.h>

#include "spin.h"

#define STACK_SIZE (256 << 10)
#define PAGE ((uintptr_t)getpagesize())

typedef void work(long milliseconds);

void cfa_in_scratch(long turns);
void hop(long milliseconds, work *function, void *top);
void start_fiber(long milliseconds, work *function, void *top);
extern const char frameless[], with_epilogue[], stub[], end_of_code[];
extern char __executable_start[], etext[]; /* NOLINT: the linker's names */

static long milliseconds;
static char **files;

static FRAME void spin(long duration)
{
	BURN(duration);
}

static FRAME void inheriting(void)
{
	REPEAT(milliseconds, 1, cfa_in_scratch(1000000));
}

static FRAME void on_other_stack(long duration)
{
	spin(duration);
}

static char *new_stack(void)
{
	char *stack = malloc(STACK_SIZE);

	REQUIRE(stack);
	return (char *)((uintptr_t)(stack + STACK_SIZE - 1024) & -16);
}

static FRAME void hopping(void)
{
	hop(milliseconds, on_other_stack, new_stack());
}

static FRAME void forging(void)
{
	start_fiber(milliseconds, on_other_stack, new_stack());
}

static void probe_return(void *function)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = 1,
					.config1 = (uintptr_t) "/proc/self/exe",
					.config2 = (char *)function - __executable_start };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char number[16];

	REQUIRE(type && fgets(number, sizeof(number), type) && fclose(type) == 0);
	attr.type = number_from(number);
	REQUIRE(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0);
}

static FRAME void probed_inner(void)
{
	spin(milliseconds);
}

static FRAME void probed_outer(void)
{
	probed_inner();
}

static FRAME void probing(void)
{
	probe_return(probed_inner);
	probe_return(probed_outer);
	probed_outer();
}

typedef void generated(long milliseconds, work *function);

static generated *generate(const char *code)
{
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(page != MAP_FAILED);
	memcpy(page + 64, code, end_of_code - code);
	__builtin___clear_cache(page, page + PAGE);
	return (generated *)(page + 64);
}

static FRAME void through_frameless(void)
{
	generate(frameless)(milliseconds, spin);
}

static FRAME void through_one_frame(void)
{
	generate(with_epilogue)(milliseconds, spin);
}

static FRAME void through_stub(void)
{
	generate(stub)(milliseconds, spin);
}

/* As programs do to get huge pages that are backed by a file. */
static FRAME void text_on_memfd(void)
{
	char *text = (char *)((uintptr_t)spin & -PAGE);
	ssize_t size = etext - text;
	int fd = memfd_create("text", 0);

	REQUIRE(write(fd, text, size) == size);
	REQUIRE(mmap(text, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) == text);
	spin(milliseconds);
}

/* FILE OFFSET ENTRY: runs a function of a program that lies at that offset in the file. */
static FRAME void within_file(void)
{
	int fd = open(files[0], O_RDONLY | O_CLOEXEC);
	off_t base = number_from(files[1]);
	char *image = mmap(NULL, lseek(fd, 0, SEEK_END) - base, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			   fd, base);

	REQUIRE(image != MAP_FAILED);
	((work *)(image + number_from(files[2])))(milliseconds);
}

#define TURN 10

static void *open_plugin(const char *path, work **ret)
{
	void *plugin = dlopen(path, RTLD_NOW);

	REQUIRE(plugin && (*ret = (work *)dlsym(plugin, "plugin_run")));
	return plugin;
}

static FRAME void use_first(work *run)
{
	run(TURN);
}

static FRAME void use_second(work *run)
{
	run(TURN);
}

static FRAME void taking_turns(void)
{
	for (long turn = 0; turn < milliseconds / TURN; turn++) {
		work *run;
		void *plugin = open_plugin(files[turn % 2], &run);

		(turn % 2 ? use_second : use_first)(run);
		dlclose(plugin);
	}
}

static const struct scenario scenarios[] = {
	SCENARIO(inheriting),
	SCENARIO(hopping),
	SCENARIO(forging),
	SCENARIO(probing),
	SCENARIO(through_frameless),
	SCENARIO(through_one_frame),
	SCENARIO(through_stub),
	SCENARIO(text_on_memfd),
	SCENARIO(within_file),
	SCENARIO(taking_turns),
	{ 0 },
};

int main(int argc, char **argv)
{
	REQUIRE(argc > 2);
	milliseconds = number_from(argv[2]);
	files = argv + 3;
	scenario_find(scenarios, argv[1])->run();
	return 0;
}
