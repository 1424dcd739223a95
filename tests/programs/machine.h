/* What the test programs do differently on each machine. */
#pragma once

#ifdef __aarch64__

/* A system call without a frame in libc. Arguments come first, since they may make calls. */
#define SYSCALL(number, a, b, c)                                                                  \
	({                                                                                        \
		long a_ = (long)(a), b_ = (long)(b), c_ = (long)(c);                              \
		register long x8_ __asm__("x8") = (number);                                       \
		register long x0_ __asm__("x0") = a_;                                             \
		register long x1_ __asm__("x1") = b_;                                             \
		register long x2_ __asm__("x2") = c_;                                             \
		__asm__ volatile("svc #0" : "+r"(x0_) : "r"(x8_), "r"(x1_), "r"(x2_) : "memory"); \
		x0_;                                                                              \
	})
#define SKIP_FAULT(context) ((context)->uc_mcontext.pc += 4)
#define CLOBBER_FRAME_BASES() __asm__ volatile("mov x19, #1; mov x20, #1" : : : "x19", "x20")

#else

#define SYSCALL(number, a, b, c)                                                  \
	({                                                                        \
		long result_ = (number);                                          \
		__asm__ volatile("syscall"                                        \
				 : "+a"(result_)                                  \
				 : "D"((long)(a)), "S"((long)(b)), "d"((long)(c)) \
				 : "rcx", "r11", "memory");                       \
		result_;                                                          \
	})
#define SKIP_FAULT(context) ((context)->uc_mcontext.gregs[REG_RIP] += 2) /* the length of ud2 */
#define CLOBBER_FRAME_BASES() __asm__ volatile("mov $1, %%ebx; mov $1, %%r12d" : : : "rbx", "r12")

#endif
