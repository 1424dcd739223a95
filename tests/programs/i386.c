/* A 32-bit program that needs no 32-bit libc. It spins until it has used MILLISECONDS. */
#define FRAME __attribute__((noipa, used))
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")

#ifndef REALIGNS
#define REALIGNS 0
#endif
#ifndef MILLISECONDS
#define MILLISECONDS 300 /* under a second */
#endif
#define SYS_CLOCK_GETTIME 265
#define THREAD_CPU_TIME 3

__asm__(".text; .globl _start; .type _start, @function; _start:\n"
	".cfi_startproc; .cfi_undefined %eip\n"
	"xor %ebp, %ebp; and $-16, %esp; call outer; xor %ebx, %ebx; mov $1, %eax; int $0x80\n"
	".cfi_endproc; .size _start, . - _start");

static FRAME void spin(void)
{
	long time[2] = { 0 };

	while (!time[0] && time[1] < MILLISECONDS * 1000000) {
		long result = SYS_CLOCK_GETTIME;

		for (int i = 0; i < 1000000; i++)
			KEEP(time);
		__asm__ volatile("int $0x80"
				 : "+a"(result)
				 : "b"(THREAD_CPU_TIME), "c"(time)
				 : "memory");
	}
}

/* Its CFA is a word on the stack, as main's usually is. */
static FRAME void realigned(int size)
{
	char aligned[8] __attribute__((aligned(64)));

	KEEP(aligned);
	KEEP(__builtin_alloca(size));
	spin();
}

static FRAME void plain(void)
{
	spin();
}

static FRAME void outer(void)
{
	if (REALIGNS)
		realigned(100);
	else
		plain();
}
