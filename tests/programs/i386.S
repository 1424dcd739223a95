/* A 32-bit program that needs no 32-bit libc. It spins until its CPU time limit kills it. */
	.text
	.globl _start
	.type _start, @function
_start:
	call spin
	.size _start, . - _start

	.type spin, @function
spin:
	push %ebp
	mov %esp, %ebp
1:	jmp 1b
	.size spin, . - spin

	.section .note.GNU-stack, "", @progbits
