/* Puts a text file into the program as it is built. The folder's build.mk lists its users. */
#pragma once

/* Declares `name` as a string that holds the file, whose path is from the project's root. */
#define EMBED(name, path)                                            \
	__asm__(".pushsection .rodata\n"                             \
		".global " #name "\n.hidden " #name "\n" #name ":\n" \
		".incbin \"" path "\"\n"                             \
		".byte 0\n"                                          \
		".popsection");                                      \
	extern const char name[] __attribute__((visibility("hidden")))
