/*
 * What the daemon asks of its helpers. Both ends are always the same executable, so structs cross
 * as they lie in memory. A request that needs a file carries an envelope (see channel.h), and
 * fails with -EBADF without one. Nothing that a worker sends back is trusted.
 */
#pragma once

#include "binary/elf/layout.h"
#include "binary/symbol/debug_link.h"
#include "binary/unwind/stack_copy.h"
#include "bpf/arch.h"
#include "bpf/sampler.h"
#include "host/file/identity.h"
#include "host/file/mmap.h"

enum request_type {
	/* To the opener. */
	REQUEST_OPEN,	    /* open_request, path -> file_identity, and an envelope */
	REQUEST_GLANCE,	    /* locator, and an envelope -> file_identity, but for its trust */
	REQUEST_MAPS,	    /* maps_request -> { maps_entry, path }... */
	REQUEST_DEBUG_FILE, /* debug_request -> debug_candidate, path, and an envelope */
	REQUEST_RUNTIME,    /* u32 pid -> runtime_facts, and an envelope of the process's /tmp */
	REQUEST_PERF_MAP,   /* runtime_facts, perhaps that /tmp -> file_identity, and an envelope */
	REQUEST_STACK,	    /* stack_request -> the bytes, stack_copy */
	REQUEST_CHAIN,	    /* chain_request -> u64 count, chain_head, links, descriptions */
	REQUEST_SCRIPT,	    /* script_request -> path */

	/* To the table worker. */
	REQUEST_DIGEST,	     /* -> digest_reply */
	REQUEST_TABLE,	     /* a .debug_frame or nothing -> table, table_trailer */
	REQUEST_PATCH,	     /* patch_range -> a table of that part, u64 CPU time that it took */
	REQUEST_DEBUG_FRAME, /* debug_link -> that section; -ESTALE if this is not the file */
	REQUEST_STEP,	   /* step_request, the stack's bytes -> registers, or nothing at a root */
	REQUEST_CODE,	   /* u64 offset -> the 8 bytes there */
	REQUEST_FUNCTIONS, /* glob -> layout, function_extent... */

	/* To the name workers. */
	REQUEST_NAMES,	/* names_request, u64 place... in order -> names_reply, head, part... */
	REQUEST_EXPIRE, /* nothing: it lets go of what it has kept for long enough */

	/* To the cache helper. */
	REQUEST_CACHE_GET,   /* cache_request, folder -> the value */
	REQUEST_CACHE_PARTS, /* cache_request, folder, u32 part size, u64 place... -> state, part...
			      */
	REQUEST_CACHE_PUT,   /* cache_request, folder, the value */

	REQUEST_DOWNLOAD, /* to the fetcher: URL, cache folder, build ID -> an envelope */

	REQUEST_INTERPRETER, /* to the table worker: -> interpreter_facts, u64 time of change */

	/* See host/vm/protocol.h. The first is to the opener, and the rest are to a reader. */
	REQUEST_MEMORY,
	REQUEST_VM_ATTACH,
	REQUEST_VM_STEPS,
	REQUEST_VM_NAMES,

	REQUEST_TYPES,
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

	/* For a recording's file. After the path then come a byte that says whether a debug file
	 * will do, a root, which may be "", and folders. */
	bool is_recorded;
	struct recorded_id build_id;
};

struct maps_request {
	uint32_t pid;
	uint32_t tid;
};

struct script_request {
	uint32_t pids[MAX_LINEAGE]; /* the process, then its ancestors, up to a 0 */
	char name[COMM_SIZE];
	struct script_clues clues; /* zeroed, to have them read from /proc */
};

/* A thread that is asleep, and has switched so often. Its requests get -ESTALE if it has run. */
struct sleeper {
	uint64_t tid;
	uint64_t switches;
};

struct stack_request {
	struct sleeper sleeper;
	uint64_t sp;
	uint64_t root;
};

struct chain_request {
	struct sleeper sleeper;
	struct process_key key;
	struct interpreter interpreter;
	uint64_t thread_pointer;
	struct registers registers;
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

struct debug_candidate {
	uint64_t passed; /* paths, with this one */
	struct file_identity identity;
	uint64_t
		is_chosen; /* it lies in a folder that the user named, or in DEBUG_DIRECTORY here */
};

/* What tells a process's own perf map from any other. */
struct runtime_facts {
	uint32_t pid;
	uint32_t inner_pid; /* as the process sees it */
	uint64_t user;
	uint64_t started; /* wall time, or 0 */
};

#define MAX_HASHED (256 * MIB)

/* In these two, `changed` is the file's time of change once it had been read. */
struct digest_reply {
	struct digest digest;
	uint64_t changed;
};

struct table_trailer {
	uint64_t changed;
	struct layout layout;
	struct debug_link link; /* of no kind, unless a debug file might make a better table */
};

struct step_request {
	uint64_t module;
	uint64_t offset;
	uint64_t after_call;
	struct registers registers;
	struct stack_copy stack;
};

/* How much is compiled around each place. */
enum names_extent {
	EXTENT_PLACE,
	EXTENT_PART_IF_QUICK,
	EXTENT_PART,
};

/*
 * The worker keeps what it has read under `key`. With a `parent`, the file is a debug file for what
 * it keeps under that; -ESRCH if it no longer does. The reply may stop short of the last places.
 */
struct names_request {
	struct digest key;
	struct digest parent; /* or zeroed */
	uint64_t changed;     /* the time of change that the file should have; or 0 */
	uint32_t runtime;
	uint32_t style;	  /* of demangling */
	uint32_t version; /* see struct name_input */
	uint32_t extent;
};

enum names_flag {
	NAMES_PARSED = 1 << 0,	 /* the file was read for this request */
	NAMES_DOUBTFUL = 1 << 1, /* it had changed, or memory ran short: keep nothing of this */
	NAMES_DELETED = 1 << 2,
};

/* The head is a u32 size of parts, a layout, and a link as debug_link_write() gives it. */
struct names_reply {
	uint64_t kept_for; /* how long the worker should live for the sake of what it has read */
	uint32_t flags;
	uint32_t head_size;
};

/* Of an index of names. It crosses as a u32. */
enum parts_state {
	PARTS_MISSING, /* some that were asked for */
	PARTS_FOUND,
	PARTS_WHOLE, /* and all the others should be there too */
};

struct cache_request {
	struct digest key;
	uint64_t limit;
};
