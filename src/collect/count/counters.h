/*
 * The file in which libpilotlight-count keeps its counts. Any number of processes map it at once,
 * and any of them may be killed at any instruction, so it has no locks and needs no closing. It
 * starts as zeros, and stays sparse. A record is filled before anything refers to it. Two processes
 * may both add the same one, which is harmless: the reader sums them.
 */
#pragma once

#include <limits.h>

#include "base/macros.h"

#define COUNTERS_VARIABLE "PILOTLIGHT_COUNT_FILE"
#define COUNTERS_MAGIC UINT64_C(0x0100544e434c5089) /* "\x89PLCNT\0", and the version */

#define MAX_BINARIES 4096
#define SITE_BITS 20
#define MAX_SITES (1U << SITE_BITS)

/* Record 0 of each kind is never filled. */
#define UNKNOWN_BINARY 0
#define OVERFLOW_SITE 0 /* counts the calls of functions that found no room */

/* A binary as it was when it was first called. */
struct counted_binary {
	uint64_t hash; /* of the rest; stored last */
	uint64_t inode;
	uint64_t size;
	uint64_t modified;
	char path[PATH_MAX];
};

/* A function, wherever it is loaded. */
struct site {
	uint64_t binary;
	uint64_t address;	   /* in the ELF file */
	uint64_t run_time_address; /* in the first process to call it */
};

struct counters_header {
	uint64_t magic;
	uint32_t last_binary;
	uint32_t last_site;
};

/* A count for each site. */
typedef uint64_t lane[MAX_SITES];

struct counters {
	struct counters_header header;
	struct counted_binary binaries[MAX_BINARIES];
	struct site sites[MAX_SITES];
	uint32_t site_index[2 * MAX_SITES]; /* a hash table */
	_Alignas(4096) lane shared;	    /* for atomic additions */
	lane of_cpu[];			    /* as many as the file's size allows */
};
