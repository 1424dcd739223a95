/* What stat(2) says of a file, and how much of that can be believed. */
#pragma once

#include "host/cache/digest.h"

enum file_trust {
	TRUST_NOTHING, /* any user may be making it all up, as through FUSE */
	TRUST_OWNER,   /* the owner is true, but other content may have had these times */
	TRUST_TIMES,   /* the kernel set the time of change, and does so at every write */
};

/* Who besides root can change a file. */
struct file_writers {
	uint32_t owner;
	uint32_t others; /* 0 for none, 1 for everyone, or else a group plus 2 */
};

/* What makes two files the same file. Build IDs do not: anyone can forge one. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified; /* wall times */
	uint64_t changed;
	struct file_writers writers;
	uint64_t trust;
	/* Where the ELF file starts, if within another. To the opener, any of its pages will do. */
	uint64_t base;
};

/* Trusts nothing. */
struct file_identity file_identity_of(int fd);
/* Asks the file system, which may block, and fills in the writers and the trust. */
void file_identity_vouch(struct file_identity *identity, int fd);

/*
 * With TRUST_TIMES, this stands for the file's content. The device is left out, so it is the same
 * through every overlay mount of the file, and after a reboot.
 */
struct digest file_signature(const struct file_identity *identity);
