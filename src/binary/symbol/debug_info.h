/* Files, lines and inlined functions, from DWARF. No descriptor is kept, and no file is opened. */
#pragma once

#include "binary/symbol/answer.h"
#include "binary/symbol/debug_link.h"

struct debug_info;

/*
 * `layout` is that of the program itself, which a debug file does not preserve. The sections may
 * take `budget` bytes, and the indexes a quarter as much. Fails as debug_sections_read() does.
 */
int debug_info_read(int fd, const struct layout *layout, size_t budget, struct debug_info **ret);
/* Adds the file into which dwz moved what several programs share. */
int debug_info_read_shared(struct debug_info *info, int fd);
/* The link to what skeleton units still lack; of no kind if that is nothing. */
void debug_info_link_to_split(const struct debug_info *info, struct debug_link *ret);
/* Adds a .dwo or a .dwp. Fails with -ESTALE if it has none of the units that are lacking. */
int debug_info_read_split(struct debug_info *info, int fd);
void debug_info_free(struct debug_info *info);

/*
 * Fills in the lines for `answer->address`, with names as the source and the linker spell them.
 * The outermost function may have neither: assembly has lines, but often no functions.
 */
void debug_info_find(struct debug_info *info, struct symbol_answer *answer);
/* The bytes of code that its units describe. */
uint64_t debug_info_coverage(const struct debug_info *info);
size_t debug_info_footprint(const struct debug_info *info);
