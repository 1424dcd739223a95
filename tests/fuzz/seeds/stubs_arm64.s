// What src/binary/unwind/arm64 knows by its bytes, and code without CFI for it to trace. Never run.

	.text
	.globl _start
_start:	bti c
	mov x29, #0
	mov x30, #0
	mov x5, x0
	bl elsewhere
	bl abort
	nop
	b traced

	.globl traced
	.type traced, %function
traced:	stp x29, x30, [sp, #-32]!
	mov x29, sp
	str x19, [sp, #16]
	sub sp, sp, #64
	ldr x1, [x0, x2]
	ldxr w1, [x0]
	fmov x2, d0
	mrs x3, cntvct_el0
	tbz x0, #1, 1f
	cbz x0, 2f
	bl leaf
1:	add sp, sp, #64
	ldr x19, [sp, #16]
	ldp x29, x30, [sp], #32
leaf:	ret
2:	brk #0

sigreturn:
	mov x8, #139
	svc #0
	nop

clone:	mov x8, #220
	svc #0
	cmp x0, #0
	b.eq start_context

start_context:
	mov x0, x19
	cbnz x0, clone
	b _start

lazy_binding:
	stp x8, x9, [sp, #-208]!
	stp x6, x7, [sp, #16]
	bl leaf
	ldp x8, x9, [sp], #208
	br x16

swapcontext:
	stp xzr, x30, [x0, #184]
	adr x30, 1f
	nop
1:	ret

	.section .init_array, "aw"
	.quad leaf
