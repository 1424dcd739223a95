/*
 * Names for the code of one ELF file. Runs in a worker.
 *
 * Every descriptor is borrowed for the call alone and read with pread; nothing is opened, and
 * nothing mapped. A file's names come from the best source that has them: Go's tables, DWARF,
 * symbol tables. A damaged source costs only its own names.
 *
 * Besides memory, this needs pread, fstat, fcntl(F_GETFD) and getrandom. libdw also calls readlink
 * on /proc/self/fd, and does well without an answer: let that call fail, rather than be fatal.
 */
#pragma once

#include "binary/symbol/answer.h"
#include "binary/symbol/debug_link.h"
#include "binary/symbol/demangle.h"
#include "binary/symbol/sources.h"

struct symbols;

/* Fails as binary_open() does. A file without any names is no failure. */
int symbols_from_elf(int fd, struct symbols **ret);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/*
 * The file that would give better names, or NULL: first a separate debug file, and then the file
 * that its DWARF shares with others. debug_link_search() tells where to look.
 */
const struct debug_link *symbols_wanted(const struct symbols *symbols);
/*
 * Offers a candidate for that file. After success, earlier answers may have improved, and another
 * file may be wanted. After failure nothing has changed: -ESTALE if it belongs to another build,
 * -ENODATA if it adds nothing, -EFBIG if its DWARF is too large, -ENOEXEC or -EBADMSG if broken.
 */
int symbols_supply(struct symbols *symbols, int fd);

/* Short, until this is called. */
void symbols_set_demangling(struct symbols *symbols, enum demangle_style style);
/* `place` is an offset in the file. */
void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret);
/* The same, but a function without a name gets a stand-in: see unnamed.h. */
void symbols_find_any(struct symbols *symbols, uint64_t place, struct symbol_answer *ret);

/* The sources found in a file and in those supplied, as flags. */
unsigned symbols_sources(const struct symbols *symbols);
/* Whether it has lines for more than a sixteenth of its code. */
bool symbols_have_many_lines(const struct symbols *symbols);
const struct layout *symbols_layout(const struct symbols *symbols);
/* Roughly the memory held, in bytes. With DWARF it changes as addresses are looked up. */
size_t symbols_footprint(const struct symbols *symbols);
