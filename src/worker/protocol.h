/*
 * What the daemon asks of its helpers. Both ends are always the same executable, so structs cross
 * as they lie in memory. A request that needs a file carries an envelope (see channel.h), and
 * fails with -EBADF without one. Nothing that a worker sends back is trusted.
 */
#pragma once

#include "bpf/arch.h"
#include "elf/layout.h"
#include "event/event.h"

enum request_type {
	/* To the opener. */
	REQUEST_OPEN, /* open_request, path -> file_identity, and an envelope */
	REQUEST_MAPS, /* maps_request -> { maps_entry, path }... */

	/* To the table worker. */
	REQUEST_TABLE,	   /* nothing -> table, layout */
	REQUEST_STEP,	   /* step_request, the stack's bytes -> registers, or nothing at a root */
	REQUEST_CODE,	   /* u64 offset -> the 8 bytes there */
	REQUEST_FUNCTIONS, /* glob -> layout, function_extent... */

	/* To the name worker. */
	REQUEST_NAMES, /* names_request, u64 place... -> layout, { names_entry, line... }... */

	REQUEST_UPLOAD, /* to the uploader: see daemon/upload_helper.h */

	REQUEST_TYPES,
};

/* What makes two files the same module. Build IDs do not: anyone can forge one. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified; /* wall times */
	uint64_t changed;
};

/* A place where a process has a file mapped. */
struct locator {
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t end;
};

enum open_source {
	OPEN_MAPPED,
	OPEN_VDSO,
	OPEN_KALLSYMS
};

struct open_request {
	uint64_t source;
	struct locator locator;
	struct file_id file;
	uint64_t mapped_at;	       /* wall time; a file written since is another. Or 0 */
	struct file_identity expected; /* when opening a known module again; or zeroed */
};

struct maps_request {
	uint32_t pid;
	uint32_t tid;
};

/* One executable mapping. */
struct maps_entry {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct file_id file;
};

struct step_request {
	uint64_t module;
	uint64_t offset;
	uint64_t after_call;
	struct registers registers;
	struct stack_copy stack;
};

struct names_request {
	uint64_t module; /* never reused, so that the worker can keep what it has read */
	uint64_t is_kernel;
};

/* Each line is a u32 line number and three strings: name, system name and file. */
struct names_entry {
	uint64_t address;
	uint64_t line_count;
};
