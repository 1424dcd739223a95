/*
 * A file's call frame information, as records: an FDE for each function, and the CIEs that they
 * share. What the records say is cfi_rows.c's business.
 */
#pragma once

#include "base/array.h"
#include "base/reader.h"
#include "binary/elf/binary.h"

enum cfi_kind {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
};

struct cie {
	size_t position;
	uint64_t code_unit;
	uint64_t data_unit; /* negative, in two's complement */
	uint64_t ra_column;
	uint8_t pointer_encoding;
	bool has_data; /* each FDE has a block of augmentation data */
	bool is_signal;
	struct reader program;
};

struct fde {
	uint64_t start; /* ELF addresses */
	uint64_t end;
	const struct cie *cie; /* lasts until the next FDE is read */
	struct reader program;
};

struct fde_entry {
	uint64_t offset; /* of the code, in the file */
	uint32_t size;
	uint32_t position; /* of the FDE, in `bytes` */
};

struct cfi {
	enum cfi_kind kind;
	bool is_narrow;
	uint64_t address; /* of `bytes` */
	struct buffer bytes;
	ARRAY(struct fde_entry) index; /* in order; no two overlap, and all are code */
	struct cie recent[8];
};

/* Whether a file holds the 32-bit code that this machine also unwinds, by its CFI alone. */
bool cfi_is_narrow(const struct binary *binary);

/* Fills a zeroed `cfi`; a file without sound records gets an empty index. Returns 0 or -ENOMEM. */
int cfi_load(struct cfi *cfi, const struct binary *binary, enum cfi_kind kind);
void cfi_release(struct cfi *cfi);

/* The entry for the code at a file offset, or NULL. */
const struct fde_entry *cfi_find(const struct cfi *cfi, uint64_t offset);
/* The FDE of an entry, cut to the entry's size. */
bool cfi_fde(struct cfi *cfi, const struct fde_entry *entry, struct fde *ret);
/* Reads a pointer from a reader of any part of `bytes`. An unknown encoding fails the reader. */
uint64_t cfi_pointer(const struct cfi *cfi, struct reader *reader, uint8_t encoding);
