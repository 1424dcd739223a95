/*
 * What the daemon asks of its helpers. Both ends are always the same executable, so structs cross
 * as they lie in memory. A request that needs a file carries an envelope (see channel.h), and
 * fails with -EBADF without one. Nothing that a worker sends back is trusted.
 */
#pragma once

#include "binary/elf/layout.h"
#include "binary/unwind/stack_copy.h"
#include "bpf/arch.h"
#include "bpf/sampler.h"
#include "host/file/mmap.h"

enum request_type {
	/* To the opener. */
	REQUEST_OPEN,	    /* open_request, path -> file_identity, and an envelope */
	REQUEST_MAPS,	    /* maps_request -> { maps_entry, path }... */
	REQUEST_DEBUG_FILE, /* debug_request -> u64 paths passed, u64 device, path, envelope */
	REQUEST_RUNTIME,    /* u32 pid -> runtime_facts, and an envelope of the process's /tmp */
	REQUEST_PERF_MAP,   /* runtime_facts, perhaps that /tmp -> file_identity, and an envelope */

	/* To the table worker. */
	REQUEST_TABLE, /* u8 is_final, a .debug_frame or nothing -> table, layout, debug_link */
	REQUEST_DEBUG_FRAME, /* debug_link -> that section; -ESTALE if this is not the file */
	REQUEST_STEP,	   /* step_request, the stack's bytes -> registers, or nothing at a root */
	REQUEST_CODE,	   /* u64 offset -> the 8 bytes there */
	REQUEST_FUNCTIONS, /* glob -> layout, function_extent... */

	/* To the name worker. */
	REQUEST_NAMES, /* names_request, u64 place... -> layout, u32 flags, { names_entry, line...
			  }... */

	REQUEST_DOWNLOAD, /* to the fetcher: URL, cache folder, build ID -> an envelope */
	REQUEST_UPLOAD,	  /* to the uploader: see daemon/upload_helper.h */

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
	OPEN_JITDUMP, /* mapped too, but not ELF, and growing */
	OPEN_VDSO,
	OPEN_KALLSYMS
};

struct open_request {
	uint64_t source;
	struct locator locator;
	struct file_id file;
	uint64_t mapped_at;	       /* wall time; a file written since is another. Or 0 */
	struct file_identity expected; /* when opening a known module again; or zeroed */

	/* For a recording's file. After the path then come a root, which may be "", and folders. */
	bool is_recorded;
	struct recorded_id build_id;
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

/*
 * Followed by a debug_link, a recording's root or "", the module's path, that of the file with the
 * link, and folders.
 */
struct debug_request {
	uint32_t pid; /* these two have had the module mapped; or 0 */
	uint32_t tid;
	uint64_t inode; /* the module's */
	uint64_t skip;	/* paths that earlier requests passed */
};

/* What tells a process's own perf map from any other. */
struct runtime_facts {
	uint32_t pid;
	uint32_t inner_pid; /* as the process sees it */
	uint64_t user;
	uint64_t started; /* wall time, or 0 */
};

struct step_request {
	uint64_t module;
	uint64_t offset;
	uint64_t after_call;
	struct registers registers;
	struct stack_copy stack;
};

/* What the file of a names_request is. */
enum names_source {
	NAMES_ELF,
	NAMES_DEBUG_FILE, /* a candidate; -ESRCH if the worker no longer has the module */
	NAMES_JIT,	  /* a perf map or a jitdump */
	NAMES_KALLSYMS,
	NAMES_NONE, /* ELF, of which only the layout is wanted */
};

struct names_request {
	uint64_t module; /* never reused, so that the worker can keep what it has read */
	uint32_t source;
	uint32_t style;	  /* of demangling */
	uint32_t sought;  /* 1 << each kind of debug link that the daemon would follow */
	uint32_t version; /* of kallsyms */
};

enum names_flag {
	NAMES_WANT_FILE = 1 << 0, /* a debug_link follows the flags */
	NAMES_TOOK_FILE = 1 << 1,
	NAMES_LIST_DELETED = 1 << 2,
};

/* Each line is a u32 line number and three strings: name, system name and file. */
struct names_entry {
	uint64_t address;
	uint32_t line_count;
	uint32_t is_fleeting; /* other code may come to lie at this place */
};
