/*
 * An open ELF file: its identity, segments and sections. The file is untrusted and may change at
 * any time, so it is read with pread, never mapped, and no size in it is believed beyond the
 * file's own. Damaged section headers cost the sections, not the file.
 */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/reader.h"
#include "binary/elf/layout.h"

struct binary {
	int fd;	       /* borrowed */
	Elf *elf;      /* NULL if libelf refuses the file, which may run all the same */
	uint64_t base; /* where it starts in `fd`; `size` and all offsets count from there */
	void *bytes;   /* what `elf` reads, if there is a base */
	uint64_t size;
	GElf_Ehdr header;
	GElf_Phdr *segments; /* each p_filesz cut to what the file holds */
	size_t segment_count;
	uint64_t segments_end; /* in the file, had they not been cut */
	struct layout layout;
	struct reader debug_frame; /* a separate debug file's, if the caller has one; borrowed */
};

/*
 * Borrows `fd`, whose position may be that of an ELF file within the file. Fails with -ENOEXEC if
 * this is no ELF file, -EBADMSG if it is a broken one, and -EOPNOTSUPP if it is big-endian.
 */
int binary_open(int fd, struct binary **ret);
void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free)

/* How large its headers say that the file is, at least. More than `size` if it is cut short. */
uint64_t binary_whole_size(const struct binary *binary);

/* Whether it has 64-bit code for the machine that we run on. */
bool binary_is_native(const struct binary *binary);

/* The first program header of a type, or NULL. */
const GElf_Phdr *binary_segment(const struct binary *binary, uint32_t type);
/* The PT_LOAD whose bytes in the file include an address, or NULL. */
const GElf_Phdr *binary_segment_at(const struct binary *binary, uint64_t address);
/* How many bytes that PT_LOAD has from the address on, or 0. */
uint64_t binary_bytes_at(const struct binary *binary, uint64_t address);
/* The first section of a name that has bytes in the file, or NULL. `ret_header` may be NULL. */
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *ret_header);

/* These fail with -ERANGE for bytes that the file does not have. */
int binary_copy(const struct binary *binary, uint64_t offset, size_t size, void *to);
int binary_copy_at(const struct binary *binary, uint64_t address, size_t size, void *to);
/* These do too, and append to `out`. */
int binary_read(const struct binary *binary, uint64_t offset, uint64_t size, struct buffer *out);
int binary_read_at(const struct binary *binary, uint64_t address, uint64_t size,
		   struct buffer *out);
/* Decompresses if need be. Fails with -ENOENT if there is no such section. */
int binary_read_section(const struct binary *binary, const char *name, struct buffer *out);
