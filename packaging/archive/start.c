/*
 * The entry point of the archive's programs, which must run on the archive's own glibc.
 *
 * The kernel takes a program's loader from a fixed path, and the archive may lie anywhere. A script
 * that ran the loader would become /proc/self/exe, by which helpers start and find each other. So
 * the programs name no loader, and this does the kernel's part: it maps the one in the program's
 * RPATH, tells it what the kernel would have, and jumps to it.
 *
 * Nothing has been relocated yet. There is no libc here, and no pointer may be stored in static
 * data.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "packaging/archive/bundle.h"

#define MAX_SEGMENTS 32
#define CANNOT_RUN 127 /* as from a loader that misses a library */

#pragma GCC visibility push(hidden)
extern const Elf64_Ehdr own_header __asm__("__ehdr_start");
extern const Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC");
extern const char usual_start[] __asm__("_start");
uintptr_t prepare_loader(uintptr_t *stack);
long system_call(long number, long a, long b, long c, long d, long e, long f);
#pragma GCC visibility pop

#define FUNCTION(name, code)                                                           \
	__asm__(".pushsection .text; .p2align 4; .globl " #name "; .hidden " #name ";" \
		".type " #name ", %function;" #name ": .cfi_startproc;" code ";"       \
		".cfi_endproc; .size " #name ", . - " #name "; .popsection")

/* The loader gets the stack as the kernel left it. */
#ifdef __x86_64__
#define LOADER "ld-linux-x86-64.so.2"
FUNCTION(start_loader, ".cfi_undefined rip; mov %rsp, %rdi; call prepare_loader; jmp *%rax");
FUNCTION(system_call, "mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx;"
		      "mov %r8, %r10; mov %r9, %r8; mov 8(%rsp), %r9; syscall; ret");
#else
#define LOADER "ld-linux-aarch64.so.1"
FUNCTION(start_loader, ".cfi_undefined x30; mov x0, sp; bl prepare_loader; mov x16, x0; br x16");
FUNCTION(system_call, "mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3;"
		      "mov x3, x4; mov x4, x5; mov x5, x6; svc 0; ret");
#endif

#define CALL(name, a, b, c, d) system_call(SYS_##name, (long)(a), (long)(b), (long)(c), d, 0, 0)

char bundle_folder[PATH_MAX];
static char loader_path[BUNDLED_PATH_SIZE];
static Elf64_Phdr shown_segments[MAX_SEGMENTS];

/* Returns the new end. */
static char *append(char *end, const char *text)
{
	while ((*end = *text++))
		end++;
	return end;
}

static _Noreturn void fail(const char *what, const char *remedy)
{
	static char line[2 * BUNDLED_PATH_SIZE];
	char *end = append(append(append(line, "pilotlight: cannot use "), what), remedy);

	CALL(write, 2, line, append(end, "\n") - line, 0);
	for (;;)
		CALL(exit_group, CANNOT_RUN, 0, 0, 0);
}

static uint64_t *auxiliary(uintptr_t *stack, uint64_t type)
{
	static uint64_t absent;
	uintptr_t *variable =
		stack + 1 + stack[0] + 1; /* after argc, the arguments and their NULL */

	while (*variable++)
		continue;
	for (Elf64_auxv_t *entry = (Elf64_auxv_t *)variable; entry->a_type != AT_NULL; entry++)
		if (entry->a_type == type)
			return &entry->a_un.a_val;
	return &absent;
}

static uint64_t dynamic_value(int64_t tag)
{
	const Elf64_Dyn *entry = own_dynamic;

	while (entry->d_tag != tag && entry->d_tag != DT_NULL)
		entry++;
	return entry->d_un.d_val;
}

static void find_loader(void)
{
	const char *rpath =
		(const char *)&own_header + dynamic_value(DT_STRTAB) + dynamic_value(DT_RPATH);
	long length =
		CALL(readlinkat, AT_FDCWD, "/proc/self/exe", bundle_folder, PATH_MAX - NAME_MAX);

	if (length <= 0)
		fail("/proc/self/exe", " to find its libraries; mount /proc");
	while (length > 0 && bundle_folder[--length] != '/')
		continue;
	append(append(bundle_folder + length, rpath + sizeof("$ORIGIN") - 1), "/");
	append(append(loader_path, bundle_folder), LOADER);
}

static void require(bool condition)
{
	if (!condition)
		fail(loader_path, "; keep the archive's folder whole, and link to the program");
}

static char *map(char *at, size_t size, int protection, long fd, uint64_t offset)
{
	long flags = MAP_PRIVATE | (at ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
	long address =
		system_call(SYS_mmap, (long)at, (long)size, protection, flags, fd, (long)offset);

	require(address > 0);
	return (char *)address;
}

static void map_segment(char *base, const Elf64_Phdr *segment, long fd, size_t page)
{
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	size_t lead = segment->p_vaddr % page;
	char *start = base + segment->p_vaddr - lead;

	/* What the file does not fill is zero: whole pages, and the rest of the file's last. */
	if (segment->p_memsz > segment->p_filesz)
		map(start, lead + segment->p_memsz, protection, -1, 0);
	map(start, lead + segment->p_filesz, protection, fd, segment->p_offset - lead);
	if (segment->p_memsz > segment->p_filesz)
		for (size_t i = lead + segment->p_filesz; i % page; i++)
			start[i] = 0;
}

/* Returns its header, which is at its base. */
static const Elf64_Ehdr *map_loader(size_t page)
{
	static struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[MAX_SEGMENTS];
	} head;
	long fd = CALL(openat, AT_FDCWD, loader_path, O_RDONLY, 0);
	size_t span = 0;

	require(fd >= 0 && CALL(read, fd, &head, sizeof(head), 0) == sizeof(head));
	require(head.header.e_machine == own_header.e_machine &&
		head.header.e_phoff == sizeof(head.header) && head.header.e_phnum <= MAX_SEGMENTS);
	for (size_t i = 0; i < head.header.e_phnum; i++)
		if (head.segments[i].p_type == PT_LOAD)
			span = head.segments[i].p_vaddr + head.segments[i].p_memsz;

	char *base = map(NULL, span, PROT_NONE, -1, 0);

	for (size_t i = 0; i < head.header.e_phnum; i++)
		if (head.segments[i].p_type == PT_LOAD)
			map_segment(base, &head.segments[i], fd, page);
	CALL(close, fd, 0, 0, 0);
	return (const Elf64_Ehdr *)base;
}

static void show_segment(size_t index, uint32_t type, const void *address, size_t size)
{
	shown_segments[index].p_type = type;
	shown_segments[index].p_vaddr = (uintptr_t)address - (uintptr_t)&own_header;
	shown_segments[index].p_memsz = size;
}

/* The loader learns its own name from PT_INTERP, and our base from PT_PHDR. Returns their count. */
static size_t show_segments(void)
{
	const Elf64_Phdr *own = (const void *)((const char *)&own_header + own_header.e_phoff);
	size_t count = 2;

	for (size_t i = 0; i < own_header.e_phnum && count < MAX_SEGMENTS; i++)
		if (own[i].p_type != PT_PHDR)
			shown_segments[count++] = own[i];
	show_segment(0, PT_PHDR, shown_segments, count * sizeof(*own));
	show_segment(1, PT_INTERP, loader_path, sizeof(loader_path));
	return count;
}

/* Returns where to go on. */
uintptr_t prepare_loader(uintptr_t *stack)
{
	/* Whoever made a hard link to us would choose the code that gets those privileges. */
	if (*auxiliary(stack, AT_SECURE))
		fail("the archive's libraries",
		     " with setuid or file capabilities; use sudo or the unit");
	find_loader();

	const Elf64_Ehdr *loader = map_loader(*auxiliary(stack, AT_PAGESZ));

	*auxiliary(stack, AT_BASE) = (uintptr_t)loader;
	*auxiliary(stack, AT_PHDR) = (uintptr_t)shown_segments;
	*auxiliary(stack, AT_PHNUM) = show_segments();
	*auxiliary(stack, AT_ENTRY) = (uintptr_t)usual_start;
	return (uintptr_t)loader + loader->e_entry;
}
