/* Code that never runs, to give a library an unwind table of about ROWS rows. */
	.text
.rept ROWS / 100
	.cfi_startproc
.rept 50
	push %rax
	.cfi_adjust_cfa_offset 8
	pop %rax
	.cfi_adjust_cfa_offset -8
.endr
	ret
	.cfi_endproc
.endr

	.section .note.GNU-stack, "", @progbits
