/*
 * Adding to a counter that belongs to the current CPU, without an atomic instruction. It is a
 * restartable sequence: if the thread is preempted, moved or signalled between reading its CPU's
 * number and adding, the kernel sends it back to the start. glibc registers every thread for this.
 */
#pragma once

#include <sys/rseq.h>

#include "collect/count/counters.h"

/* `first` is the counter in CPU 0's lane. Returns false, having done nothing, if it cannot. */
static inline bool per_cpu_increment(UNUSED uint64_t *first, UNUSED uint32_t cpu_count)
{
#ifdef __x86_64__
	__asm__ goto(".pushsection .data.rel.ro, \"aw\"\n"
		     "	.balign 32\n"
		     "0:	.quad 0, 2f, 3f - 2f, 4f\n" /* struct rseq_cs */
		     ".popsection\n"
		     "1:	leaq 0b(%%rip), %%rax\n"
		     "	movq %%rax, %%fs:%c[sequence](%[area])\n"
		     "2:	movl %%fs:%c[cpu](%[area]), %%eax\n"
		     "	cmpl %[cpu_count], %%eax\n" /* without rseq, the number is negative */
		     "	jae %l[impossible]\n"
		     "	imulq %[lane_size], %%rax\n"
		     "	incq (%[first], %%rax)\n"
		     "3:\n"
		     ".pushsection .text.rseq_abort, \"ax\"\n"
		     "	.long %c[signature]\n"
		     "4:	jmp 1b\n"
		     ".popsection"
		     :
		     : [first] "r"(first), [cpu_count] "r"(cpu_count), [area] "r"(__rseq_offset),
		       [sequence] "i"(offsetof(struct rseq, rseq_cs)),
		       [cpu] "i"(offsetof(struct rseq, cpu_id)), [lane_size] "i"(sizeof(lane)),
		       [signature] "i"(RSEQ_SIG)
		     : "rax", "cc", "memory"
		     : impossible);
	return true;
impossible:
#endif
	return false;
}
