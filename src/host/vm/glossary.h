/* The functions that marks stand for, in all processes. */
#pragma once

#include "bpf/runtime/vm.h"
#include "host/image/volume.h"

/* A frame in the module of its language, or GLOSSARY_GAP. */
#define GLOSSARY_GAP UINT64_MAX

struct glossary_entry {
	struct module *module;	/* borrowed */
	const uint64_t *places; /* innermost first. They move when an entry is added */
	size_t count;
};

struct glossary_volume {
	struct volume names;
	struct intern keys;
	ARRAY(uint32_t) ends; /* of each key's places */
	ARRAY(uint64_t) places;
};

/* A zeroed one is empty. */
struct glossary {
	struct glossary_volume volumes[2]; /* the newer first */
};

struct glossary_key {
	uint64_t vm; /* its id */
	uint64_t object;
	uint64_t check;
	uint32_t position;
	uint16_t kind;
	uint16_t language;
};

/* Takes one untrusted answer from what vm_name_marks() has written. */
void glossary_add(struct glossary *glossary, struct modules *modules,
		  const struct glossary_key *key, struct reader *answers);
bool glossary_find(const struct glossary *glossary, const struct glossary_key *key,
		   struct glossary_entry *ret);
/* Whether its answer will outlast the next change of volumes. */
bool glossary_is_current(const struct glossary *glossary, const struct glossary_key *key);
void glossary_tick(struct glossary *glossary, uint64_t now);
void glossary_release(struct glossary *glossary);
