/*
 * Names for the code of one file, of one runtime, or of the running kernel. Runs in a worker.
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

/* One file's DWARF is left unread if it would take more memory than this. */
#define SYMBOLS_MAX_DWARF (256 * MIB)

enum symbol_source {
	SYMBOLS_DYNSYM = 1 << 0,
	SYMBOLS_SYMTAB = 1 << 1,
	SYMBOLS_MINI_DEBUG = 1 << 2,
	SYMBOLS_DWARF = 1 << 3,
	SYMBOLS_GO = 1 << 4,
};

struct symbols;

/* Fails as binary_open() does. A file without any names is no failure. */
int symbols_from_elf(int fd, struct symbols **ret);
/* Reads the text of /proc/kallsyms. */
int symbols_from_kallsyms(int fd, struct symbols **ret);
/* Starts empty: symbols_follow_jit() fills it. */
int symbols_for_jit(struct symbols **ret);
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

/*
 * Reads what is new in a perf map or a jitdump, starting afresh if the file was rewritten. Returns
 * 1 if more is left for another call. After -EBADMSG the names before the damage still serve.
 */
int symbols_follow_jit(struct symbols *symbols, int fd);

/* Short, until this is called. */
void symbols_set_demangling(struct symbols *symbols, enum demangle_style style);
/* `place` is an offset in the file, or an address in generated code or in the kernel. */
void symbols_find(struct symbols *symbols, uint64_t place, struct symbol_answer *ret);

/* The sources found in a file and in those supplied, as flags. */
unsigned symbols_sources(const struct symbols *symbols);
/* Whether these are the kernel's, and it hides their addresses. Every place is then `[kernel]`. */
bool symbols_hidden(const struct symbols *symbols);
/* Whether other code can come to lie at a place: a JIT's, a kernel module's, a BPF program's. */
bool symbols_can_change(const struct symbols *symbols, uint64_t place);
/* Roughly the memory held, in bytes. With DWARF it changes as addresses are looked up. */
size_t symbols_footprint(const struct symbols *symbols);
