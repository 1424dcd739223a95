/* The functions of frames.c that no compiler would write. */

.macro function name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro count_down
1:	dec %rdi
	jnz 1b
.endm

/* Calls %rdi from a realigned frame whose CFA is kept in a callee-saved register. */
.macro cfa_in register
function cfa_in_\register
	push %\register
	.cfi_adjust_cfa_offset 8
	.cfi_offset \register, -16
	mov %rsp, %\register
	.cfi_def_cfa_register \register
	sub $200, %rsp
	and $-64, %rsp
	call *%rdi
	mov %\register, %rsp
	.cfi_def_cfa_register rsp
	pop %\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
	ret
end cfa_in_\register
.endm

	.text

/*
 * These two touch, and their rules differ. The first one's return address lies in the second, and
 * the byte before the second one's faulting instruction lies in the first.
 */
function ends_with_call
	sub $40, %rsp
	.cfi_adjust_cfa_offset 40
	call *%rdi
end ends_with_call
function faults_at_once
	ud2
	ret
end faults_at_once

	cfa_in rbx
	cfa_in r12

function cfa_on_stack
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 16(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8 /* CFA = *(rsp + 16) + 8 */
	call *%rdi
	mov 16(%rsp), %rsp
	.cfi_def_cfa rsp, 8
	ret
end cfa_on_stack

function cfa_by_arithmetic
	sub $40, %rsp
#ifdef UNKNOWN_OPCODE
	.cfi_escape 0x26
#endif
	.cfi_escape 0x0f, 6, 0x77, 0, 0x36, 0x38, 0x1e, 0x22 /* CFA = rsp + 6 * 8 */
	call *%rdi
	add $40, %rsp
	.cfi_def_cfa rsp, 8
	ret
end cfa_by_arithmetic

function cfa_in_rax
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	sub $200, %rsp
	and $-64, %rsp
	count_down
	mov %rax, %rsp
	.cfi_def_cfa_register rsp
	ret
end cfa_in_rax

function cfa_indexed
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	mov $5, %r9
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 8(%rsp, %r9, 8)
	/* CFA = *(rsp + 8 + r9 * 8) + 8, as in OpenSSL's Montgomery multiplication */
	.cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8
	count_down
	mov %rax, %rsp
	.cfi_def_cfa rsp, 8
	ret
end cfa_indexed

/* Linked with --section-start, this gives a second executable segment with a bias of its own. */
	.section .far, "ax", @progbits
function in_far_segment
	sub $72, %rsp
	.cfi_adjust_cfa_offset 72
	call *%rdi
	add $72, %rsp
	.cfi_adjust_cfa_offset -72
	ret
end in_far_segment

/* Code to be copied to anonymous memory. */
	.section .rodata
	.globl jit_template, jit_framed, jit_frameless, jit_template_end
jit_template:
jit_framed:
	push %rbp
	mov %rsp, %rbp
	sub $48, %rsp
	call *%rdi
	leave
	ret
/* Its rbp points into the stack, at something that is no frame. */
jit_frameless:
	push %rbp
	push %rsp
	push %rsp
	mov %rsp, %rbp
	count_down
	add $16, %rsp
	pop %rbp
	ret
jit_template_end:

	.section .note.GNU-stack, "", @progbits
