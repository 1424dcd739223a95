/* Puts text files into the program as it is built. The folder's build.mk lists its users. */
#pragma once

/* A path from the project's root. Several of these may stand in a row. */
#define EMBEDDED(path) ".incbin \"" path "\"\n"

/* Declares `name` as a string that holds the EMBEDDED() files, one after the other. */
#define EMBED(name, files)                                                             \
	__asm__(".pushsection .rodata\n"                                               \
		".global " #name "\n.hidden " #name "\n" #name ":\n" files ".byte 0\n" \
		".popsection");                                                        \
	extern const char name[] __attribute__((visibility("hidden")))
