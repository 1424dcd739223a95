/* For detours.c. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name
#define DATA(name) .globl name; name:

	.text
#ifdef __aarch64__

FUNCTION(cfa_in_scratch)
	.cfi_startproc
	mov x9, sp
	.cfi_def_cfa_register x9
	stp x29, x30, [sp, #-64]!
	.cfi_offset x29, -64
	.cfi_offset x30, -56
	bl keeps_scratch
	ldp x29, x30, [sp], #64
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
END(cfa_in_scratch)

FUNCTION(keeps_scratch)
	.cfi_startproc
1:	subs x0, x0, #1
	b.ne 1b
	ret
	.cfi_endproc
END(keeps_scratch)

FUNCTION(hop)
	.cfi_startproc
	.cfi_signal_frame
	stp x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x9, sp
	str x9, [x2, #-16]!
	mov sp, x2
	.cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16 /* CFA = [sp] + 16 */
	blr x1
	ldr x9, [sp]
	mov sp, x9
	.cfi_def_cfa sp, 16
	ldp x29, x30, [sp], #16
	ret
	.cfi_endproc
END(hop)

FUNCTION(start_fiber)
	mov sp, x2
	adr x30, 1f
	br x1
1:	mov x0, #0
	bl _exit
END(start_fiber)

	.section .rodata
	.balign 4
DATA(frameless)
	stp x29, x30, [sp, #-16]!
	sub sp, sp, #256
	mov x29, #1
	blr x1
	mov x0, #0
	add sp, sp, #256
	ldp x29, x30, [sp], #16
	ret
DATA(with_epilogue)
DATA(stub)
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	blr x1
	ldp x29, x30, [sp], #16
	ret

#else

FUNCTION(cfa_in_scratch)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	and $-64, %rsp
	call keeps_scratch
	mov %rax, %rsp
	ret
	.cfi_endproc
END(cfa_in_scratch)

FUNCTION(keeps_scratch)
	.cfi_startproc
1:	dec %rdi
	jnz 1b
	ret
	.cfi_endproc
END(keeps_scratch)

/* (argument, function, top of a stack) */
FUNCTION(hop)
	.cfi_startproc
	.cfi_signal_frame
	mov %rsp, -16(%rdx)
	lea -16(%rdx), %rsp
	.cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8 /* CFA = [rsp] + 8 */
	call *%rsi
	pop %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(hop)

/* The same, but for good. */
FUNCTION(start_fiber)
	mov %rdx, %rsp
	lea 1f(%rip), %rax
	push %rax
	jmp *%rsi
1:	xor %edi, %edi
	call _exit@plt
END(start_fiber)

/* Code to be copied: (argument, function) */
	.section .rodata
DATA(frameless)
	push %rbp
	sub $256, %rsp
	mov $1, %ebp
	call *%rsi
	lea 256(%rsp), %rsp
	pop %rbp
	ret
DATA(with_epilogue)
	push %rbp
	sub $512, %rsp
	mov $1, %ebp
	lea (%rsp), %rax
1:	movq $0, (%rax)
	add $8, %rax
	lea 512(%rsp), %rcx
	cmp %rcx, %rax
	jb 1b
	call *%rsi
	xor %eax, %eax
	add $512, %rsp
	pop %rbp
	ret
DATA(stub)
	sub $8, %rsp
	call *%rsi
	add $8, %rsp
	ret

#endif
DATA(end_of_code)

	.section .note.GNU-stack, "", %progbits
