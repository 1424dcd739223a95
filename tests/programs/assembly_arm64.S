/* As assembly.S, for arm64. */

.macro function name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro count_down
1:	subs x0, x0, #1
	b.ne 1b
.endm

/* Saves a register and the return address in a frame of 48 bytes. It is no frame record. */
.macro save register
	stp \register, x30, [sp, #-48]!
	.cfi_adjust_cfa_offset 48
	.cfi_offset \register, -48
	.cfi_offset x30, -40
.endm

.macro restore_and_return register
	.cfi_def_cfa sp, 48
	ldp \register, x30, [sp], #48
	.cfi_def_cfa_offset 0
	.cfi_restore \register
	.cfi_restore x30
	ret
.endm

.macro realign
	sub x9, sp, #200
	and sp, x9, #-64
.endm

/* Calls x0 from a realigned frame whose CFA is kept in a callee-saved register. */
.macro cfa_in name, register
function cfa_in_\name
	save \register
	mov \register, sp
	.cfi_def_cfa_register \register
	realign
	blr x0
	mov sp, \register
	restore_and_return \register
end cfa_in_\name
.endm

	.text

function ends_with_call
	save x21
	blr x0
end ends_with_call
function faults_at_once
	udf #0
	ret
end faults_at_once

	cfa_in rbx, x19
	cfa_in r12, x20

function cfa_on_stack
	save x21
	mov x10, sp
	.cfi_def_cfa_register x10
	realign
	str x10, [sp, #16]
	.cfi_escape 0x0f, 5, 0x8f, 16, 0x06, 0x23, 48 /* CFA = *(sp + 16) + 48 */
	blr x0
	ldr x10, [sp, #16]
	mov sp, x10
	restore_and_return x21
end cfa_on_stack

function cfa_by_arithmetic
	save x21
	.cfi_escape 0x0f, 6, 0x8f, 0, 0x36, 0x38, 0x1e, 0x22 /* CFA = sp + 6 * 8 */
	blr x0
	restore_and_return x21
end cfa_by_arithmetic

function cfa_in_rax
	mov x10, sp
	.cfi_def_cfa_register x10
	realign
	count_down
	mov sp, x10
	.cfi_def_cfa_register sp
	ret
end cfa_in_rax

function cfa_indexed
	mov x10, sp
	.cfi_def_cfa_register x10
	mov x11, #5
	realign
	str x10, [sp, x11, lsl #3]
	.cfi_escape 0x0f, 8, 0x8f, 0, 0x7b, 0, 0x38, 0x1e, 0x22, 0x06 /* CFA = *(sp + x11 * 8) */
	count_down
	mov sp, x10
	.cfi_def_cfa sp, 0
	ret
end cfa_indexed

	.section .far, "ax", %progbits
function in_far_segment
	save x21
	blr x0
	restore_and_return x21
end in_far_segment

/* Code to be copied to anonymous memory. */
	.section .rodata
	.balign 4
	.globl jit_template, jit_framed, jit_frameless, jit_template_end
jit_template:
/* Its record lies at the bottom of its frame, and so does not tell where the caller's begins. */
jit_framed:
	stp x29, x30, [sp, #-80]!
	mov x29, sp
	blr x0
	ldp x29, x30, [sp], #80
	ret
/* Only the link register knows its caller. */
jit_frameless:
	count_down
	ret
jit_template_end:

	.section .note.GNU-stack, "", %progbits
