/*
 * Go's tables for a few functions, in 3 KB; the smallest real program has a megabyte. Never run.
 * MODERN, 0 or 1, chooses between the forms of Go 1.18 and 1.21.
 */
#ifdef __aarch64__
#define UNIT 4 /* bytes of code, for each item of `code` and for each length in a run */
#define CODE .long
#else
#define UNIT 1
#define CODE .byte
#endif

	.macro function name, flags, sizes, code:vararg
	.text
code\@:	CODE \code
	.balign 32 * UNIT, 0xcc
	.section .gopclntab, "a"
	.subsection 1
name\@:	.asciz "\name"
	.subsection 3
	.long code\@ - text, record\@ - functions
	.subsection 4
record\@:
	.long code\@ - text, name\@ - names, 0, 0, \sizes - runs, first_file - runs, lines - runs, 3, 0
	.fill MODERN, 4, 1
	.byte 0, \flags, 0, 4
	.long 0, 0, inlined - runs
	.long -1, -1, -1, 0
	.endm

	.text
	.globl _start
_start:
text:
	.section .gopclntab, "a"
header:	.long 0xfffffff0 + MODERN
	.byte 0, 0, UNIT, 8
	.quad 8, 1, 0, names - header, units - header, files - header, runs - header, functions - header
names:	.asciz "main.inlined"
	.subsection 2
units:	.long 0
files:	.asciz "/src/main.go"
/* Each run is a change, doubled and with its sign in the lowest bit, and then a length. */
runs:	.byte 0
frameless: .byte 2, 16, 0
pushed:	.byte 2, 1, 16, 8, 15, 1, 0
grown:	.byte 2, 4, 48, 14, 47, 1, 0
popped:	.byte 2, 2, 15, 4, 16, 1, 0
first_file: .byte 2, 32, 0
lines:	.byte 20, 4, 2, 28, 0
inlined: .byte 0, 4, 2, 8, 1, 20, 0
	.balign 8
	.subsection 3
functions:

#ifdef __aarch64__
#define NOP 0xd503201f
#define PROLOGUE 0xf81f0ffe, 0xf81f83fd, 0xd10023fd
#define EPILOGUE 0xa97ffbfd, 0x910043ff, 0xd65f03c0
#define SWITCH 0x9100007f, 0xf940347d, 0xd63f0060 /* mov sp, x3; ldr x29, [x3, #104]; blr x3 */
	function runtime.goexit, 1, frameless, NOP
	function main.main, 0, pushed, PROLOGUE, NOP, NOP, NOP, NOP, EPILOGUE
	function runtime.systemstack, 2, pushed, PROLOGUE, 0xf9406086, SWITCH, EPILOGUE
	function runtime.asmcgocall, 2, pushed, PROLOGUE, NOP, SWITCH, EPILOGUE
	function runtime.mcall, 2, frameless, NOP, SWITCH
	function runtime.clone, 2, frameless, NOP, 0xd4000001
	function runtime.sigreturn, 0, frameless, 0xd4000001
	function runtime.nanotime1, 2, grown, NOP, SWITCH
#else
	function runtime.goexit, 1, frameless, 0x90
	function main.main, 0, pushed, 0x55, 0x48, 0x89, 0xe5, 0x90, 0x90, 0x90, 0x90, 0x5d, 0xc3
	function runtime.systemstack, 2, grown, 0x48, 0x83, 0xec, 24, 0x48, 0x89, 0x6c, 0x24, 16, 0x48, 0x8d, 0x6c, 0x24, 16, 0x48, 0x83, 0xc4, 24
	function runtime.asmcgocall, 2, frameless, 0x90
	function runtime.mcall, 2, frameless, 0x90, 0x48, 0x8b, 0x63, 0x38
	function runtime.clone, 2, frameless, 0x90, 0x0f, 0x05
	function runtime.sigreturn, 0, frameless, 0x0f, 0x05
	function syscall.rawVforkSyscall, 0, popped, 0x41, 0x5c, 0x0f, 0x05, 0x41, 0x54, 0xc3
#endif

	.text
text_end:
	.section .gopclntab, "a"
	.subsection 3
	.long text_end - text
	.subsection 5
end:
tree:	.fill 3 - 2 * MODERN, 4, 0
	.long 0, 1

	.section .noptrdata, "aw"
	.balign 8
	.quad header, names, units - names, units - names, units
	.fill 9, 8, 0
	.quad end - functions
	.fill 7, 8, 0
	.quad text
	.fill 15, 8, 0
	.quad tree, 0, tree, 0
