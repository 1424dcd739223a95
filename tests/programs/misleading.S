/* The functions of misleading.c that no compiler would write. */

	.text

/* Its CFI knows of one word of three, and so finds a zero where the return address should be. */
	.globl with_wrong_cfi
	.type with_wrong_cfi, @function
with_wrong_cfi:
	.cfi_startproc
	push $0
	.cfi_adjust_cfa_offset 8
	push $0
	push $0
	call *%rdi
	add $24, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size with_wrong_cfi, . - with_wrong_cfi

/* Enters %rdi on the stack whose top is %rsi, as coroutine libraries do. */
	.globl run_on_zero
run_on_zero:
	mov %rsi, %rsp
	push $0
	jmp *%rdi

/* Code to be copied to anonymous memory. */
	.section .rodata
	.globl generated, skipping, through_frameless_leaf, with_leftover, generated_end
generated:
/* Only the outermost of three functions keeps a frame pointer. The others work on after a call. */
skipping:
	push %rbp
	mov %rsp, %rbp
	call 1f
	pop %rbp
	ret
1:	push %rax
	call 2f
	xor %eax, %eax
	pop %rax
	ret
2:	push %rax
	call *%rdi
	xor %eax, %eax
	pop %rax
	ret

through_frameless_leaf:
	push %rbp
	mov %rsp, %rbp
	call 1f
	pop %rbp
	ret
1:	dec %rdi
	jnz 1b
	ret

/* A call that has ended leaves its return address where the next function has its frame. */
with_leftover:
	push %rbp
	mov %rsp, %rbp
	sub $32, %rsp
	call 1f
	add $32, %rsp
	call 2f
	pop %rbp
1:	ret
2:	push %rbp
	mov %rsp, %rbp
	sub $64, %rsp
	call *%rdi
	leave
	ret
generated_end:

	.section .note.GNU-stack, "", @progbits
