/*
 * Calls an empty function of a library, and so lives in the PLT. Usage: calls MILLISECONDS
 * With -DPLUGIN it is that library.
 */
#include <dlfcn.h>
#include <sys/mman.h>

#include "spin.h"

void empty(void);

#ifdef PLUGIN
void empty(void)
{
}
#else
#define PAGE 4096L
#define UNMAP_CODE(start, end) (void)SYSCALL(SYS_madvise, start, (end) - (start), MADV_DONTNEED)

extern const char __executable_start[], etext[]; /* NOLINT: the linker's names */

/* With its own alignment, this leaves call_library() alone on its page. */
__asm__(".text 1; .balign 4096; .text 0");

/*
 * Some CPUs hardly ever take an interrupt at a lone jump or return, but all take a page fault
 * there. So the pages of the stub and of the function are unmapped again and again.
 */
static FRAME __attribute__((aligned(PAGE))) void call_library(long milliseconds)
{
	long here = (long)call_library, there = (long)dlsym(RTLD_DEFAULT, "empty") & -PAGE;

	REPEAT(milliseconds, 1, {
		UNMAP_CODE((long)__executable_start, here);
		UNMAP_CODE(here + PAGE, (long)etext);
		UNMAP_CODE(there, there + PAGE);
		for (int i = 0; i < 1000; i++)
			empty();
	});
}

int main(int argc, char **argv)
{
	call_library(number_from(argv[argc - 1]));
	return 0;
}
#endif
