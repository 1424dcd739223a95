/* Learns from a running HotSpot where its code lies, and how its structs are laid out. */
#include "base/text.h"
#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/tables.h"

#define OLDEST 11
#define NEWEST 25
#define MAX_CODELETS 1024
#define MAX_COUNTERS 2048
#define MAX_FLAGS 4096
#define ENTRY_REACH 512 /* bytes of code, within which an entry has built its frame */

struct study {
	struct vm_memory *memory;
	struct hotspot_tables tables;
	struct hotspot_facts facts;
	struct hotspot_layout layout;
};

static uint64_t need(struct study *study, const char *names)
{
	return hotspot_need(&study->tables, names);
}

/* The word in a static, or in a field of an object. */
static uint64_t word_at(struct study *study, uint64_t object, const char *names)
{
	return memory_u64(study->memory, object + need(study, names));
}

static uint32_t int_at(struct study *study, uint64_t object, const char *names)
{
	return memory_u32(study->memory, object + need(study, names));
}

static void learn_blobs(struct study *study)
{
	struct hotspot_facts *facts = &study->facts;
	uint16_t header = facts->block_header_size = need(study, "HeapBlock");

	facts->has_offsets = hotspot_has(&study->tables, "CodeBlob::_code_offset");
	facts->nmethod_size = need(study, "nmethod");
	facts->blob = (struct hotspot_blob_fields){
		.used = need(study, "HeapBlock::Header::_used"),
		.name = header + need(study, "CodeBlob::_name"),
		.size = header + need(study, "CodeBlob::_size"),
		.header_size = header + need(study, "CodeBlob::_header_size"),
		.frame_size = header + need(study, "CodeBlob::_frame_size"),
		.frame_complete = header + need(study, "CodeBlob::_frame_complete_offset"),
		.code = header + need(study, "CodeBlob::_code_offset CodeBlob::_code_begin"),
		.compile_id = header + need(study, "nmethod::_compile_id"),
		.deopt_handler = header + need(study, "nmethod::_deopt_handler_offset "
						      "CompiledMethod::_deopt_handler_begin"),
		.deopt_mh_handler = header + need(study, "nmethod::_deopt_mh_handler_offset "
							 "CompiledMethod::_deopt_mh_handler_begin"),
		.original_pc = header + need(study, "nmethod::_orig_pc_offset"),
		.stubs = header + need(study, "nmethod::_stub_offset"),
		.osr_entry = header + need(study, "nmethod::_osr_entry_point"),
	};
}

/* From 23, what describes an nmethod's code lies apart from it. */
static void learn_scopes(struct study *study)
{
	struct hotspot_layout *layout = &study->layout;

	layout->method = need(study, "nmethod::_method CompiledMethod::_method");
	layout->pc_size = need(study, "PcDesc");
	layout->pc_offset = need(study, "PcDesc::_pc_offset");
	layout->pc_scope = need(study, "PcDesc::_scope_decode_offset");
	layout->pc_flags = need(study, "PcDesc::_flags");
	layout->pcs.start = need(study, "nmethod::_scopes_pcs_offset");
	if (!hotspot_has(&study->tables, "nmethod::_immutable_data")) {
		layout->pcs_end.start = need(study, "nmethod::_dependencies_offset");
		layout->scopes.base = need(study, "CompiledMethod::_scopes_data_begin");
		layout->metadata.start = need(study, "nmethod::_metadata_offset");
		return;
	}
	layout->pcs.base = need(study, "nmethod::_immutable_data");
	layout->scopes = layout->pcs_end =
		(struct hotspot_part){ layout->pcs.base,
				       need(study, "nmethod::_scopes_data_offset") };
	layout->metadata = (struct hotspot_part){ need(study, "CodeBlob::_mutable_data"),
						  need(study, "CodeBlob::_relocation_size") };
}

static void learn_methods(struct study *study)
{
	struct hotspot_facts *facts = &study->facts;
	struct hotspot_layout *layout = &study->layout;

	facts->const_method = need(study, "Method::_constMethod");
	facts->constants = need(study, "ConstMethod::_constants");
	facts->code_size = need(study, "ConstMethod::_code_size");
	facts->name_index = need(study, "ConstMethod::_name_index");
	facts->const_method_size = need(study, "ConstMethod");
	facts->holder = need(study, "ConstantPool::_pool_holder");
	facts->class_name = need(study, "Klass::_name");
	facts->references_shift = 8 * need(study, "Symbol::_refcount Symbol::_hash_and_refcount");

	layout->symbol_length = need(study, "Symbol::_length");
	layout->symbol_body = need(study, "Symbol::_body");
	layout->pool_size = need(study, "ConstantPool");
	layout->pool_length = need(study, "ConstantPool::_length");
	layout->source_is_in_class =
		hotspot_has(&study->tables, "InstanceKlass::_source_file_name_index");
	layout->source_file = need(study, "InstanceKlass::_source_file_name_index "
					  "ConstantPool::_source_file_name_index");
	layout->method_flags = need(study, "ConstMethod::_flags ConstMethod::_flags._flags");
	layout->has_lines = need(study, "ConstMethod::_has_linenumber_table "
					"ConstMethodFlags::_misc_has_linenumber_table");
}

static bool find_heaps(struct study *study)
{
	struct hotspot_facts *facts = &study->facts;
	uint64_t list = word_at(study, 0, "CodeCache::_heaps");
	uint64_t items = word_at(study, list, "GrowableArray<int>::_data");
	uint32_t count = int_at(study, list, "GrowableArrayBase::_len GenericGrowableArray::_len");

	for (size_t i = 0; i < MIN(count, HOTSPOT_HEAPS); i++) {
		uint64_t heap = memory_u64(study->memory, items + 8 * i);
		uint64_t space = heap + need(study, "CodeHeap::_memory");
		uint64_t start = word_at(study, space, "VirtualSpace::_low_boundary");

		facts->heaps[i] = (struct hotspot_heap){
			start, word_at(study, space, "VirtualSpace::_high_boundary") - start,
			word_at(study, heap + need(study, "CodeHeap::_segmap"),
				"VirtualSpace::_low_boundary")
		};
		facts->segment_shift = int_at(study, heap, "CodeHeap::_log2_segment_size");
	}
	return count > 0;
}

/* These two take an entry's code, and count from its start. */
static bool time_entry_for_x86_64(const uint8_t *code, struct hotspot_entry *entry)
{
	/* pop %rax; lea -8(%rsp,%rcx,8),%r14. And push %rax; push %rbp; mov %rsp,%rbp. */
	const uint8_t *take = memmem(code, ENTRY_REACH, "\x58\x4c\x8d\x74\xcc\xf8", 6);
	const uint8_t *link = memmem(code, ENTRY_REACH, "\x50\x55\x48\x8b\xec", 5);

	if (!take || !link)
		return false;
	entry->taken += take - code + 1;
	entry->linked += link - code + 5;
	return true;
}

static bool time_entry_for_arm64(const uint8_t *code, struct hotspot_entry *entry,
				 struct hotspot_facts *facts)
{
	struct reader reader = reader_of(code, ENTRY_REACH);

	while (reader_left(&reader) && reader_u32(&reader) != 0x910143fd) /* add x29, sp, #80 */
		continue;
	entry->linked += ENTRY_REACH - reader_left(&reader);
	while (reader_left(&reader)) {
		uint32_t instruction = reader_u32(&reader);

		if ((instruction & 0xffff83ff) == 0xa90403ff) { /* stp xzr, xN, [sp, #64] */
			entry->taken += ENTRY_REACH - reader_left(&reader) - 4;
			facts->sender_sp_register = instruction >> 10 & 31;
			return true;
		}
	}
	return false;
}

static void extend(uint32_t *start, uint32_t *size, uint32_t from, uint32_t to)
{
	*start = *size ? *start : from;
	*size = to - *start;
}

/* Returns true if it builds a frame, in the way that the step expects. */
static bool learn_entry(struct study *study, const char *kind, uint32_t start, uint32_t end,
			struct hotspot_entry *ret)
{
	struct hotspot_facts *facts = &study->facts;
	uint8_t code[ENTRY_REACH];

	extend(&facts->entries_start, &facts->entries_size, start, end);
	if (!strstr(kind, "= zerolocals") && !strstr(kind, "= native"))
		return false;
	memory_copy(study->memory, facts->interpreter + start, code, sizeof(code));
	start -= facts->entries_start;
	*ret = (struct hotspot_entry){ start, start, start, end - facts->entries_start };
	return HAS_LINK_REGISTER ? time_entry_for_arm64(code, ret, facts)
				 : time_entry_for_x86_64(code, ret);
}

/* The interpreter is a row of codelets, each with a description. Returns how many entries fit. */
static size_t learn_codelets(struct study *study, uint32_t size)
{
	struct hotspot_facts *facts = &study->facts;
	size_t entries = 0;
	char text[64];

	for (uint32_t at = 0, i = 0, end; at < size && i < MAX_CODELETS; at = end, i++) {
		uint64_t codelet = facts->interpreter + at;

		end = at + int_at(study, codelet, "InterpreterCodelet::_size");
		memory_string(study->memory,
			      word_at(study, codelet, "InterpreterCodelet::_description"), text,
			      sizeof(text));

		const char *kind = strstr(text, "method entry point (kind = ");
		struct hotspot_entry entry;

		if (text_ends_with(text, "return entry points"))
			extend(&facts->returns_start, &facts->returns_size, at, end);
		if (kind && learn_entry(study, kind, at, end, &entry) && entries < HOTSPOT_ENTRIES)
			facts->entries[entries++] = entry;
		if (text_equal(text, "deoptimization entry points"))
			facts->interpreter_size = end;
	}
	return entries;
}

/* It is one of the counters that jstat shows, unless those are turned off. */
static uint64_t find_unloaded_classes(struct study *study)
{
	uint64_t prologue = word_at(study, 0, "PerfMemory::_start");
	char name[32];

	if (!prologue)
		return 0;

	uint64_t entry = prologue + int_at(study, prologue, "PerfDataPrologue::entry_offset");
	uint32_t count = int_at(study, prologue, "PerfDataPrologue::num_entries");

	for (size_t i = 0; i < MIN(count, MAX_COUNTERS); i++) {
		memory_string(study->memory,
			      entry + int_at(study, entry, "PerfDataEntry::name_offset"), name,
			      sizeof(name));
		if (text_equal(name, "java.cls.unloadedClasses"))
			return entry + int_at(study, entry, "PerfDataEntry::data_offset");
		entry += int_at(study, entry, "PerfDataEntry::entry_length");
	}
	return 0;
}

/* Where its value is; or 0. */
static uint64_t find_flag(struct study *study, const char *wanted)
{
	uint64_t flag = word_at(study, 0, "JVMFlag::flags"), name;
	char text[32];

	for (size_t i = 0; i < MAX_FLAGS && (name = word_at(study, flag, "JVMFlag::_name")); i++) {
		memory_string(study->memory, name, text, sizeof(text));
		if (text_equal(text, wanted))
			return word_at(study, flag, "JVMFlag::_addr");
		flag += need(study, "JVMFlag");
	}
	return 0;
}

/* Returns -EAGAIN until the VM has generated its interpreter. */
static int find_code(struct study *study)
{
	struct hotspot_facts *facts = &study->facts;
	uint64_t queue = word_at(study, 0, "AbstractInterpreter::_code");

	facts->call_stub_return = word_at(study, 0, "StubRoutines::_call_stub_return_address");
	if (!queue || !facts->call_stub_return || !find_heaps(study))
		return -EAGAIN;
	facts->interpreter = word_at(study, queue, "StubQueue::_stub_buffer");
	facts->unloaded_classes = find_unloaded_classes(study);
	study->layout.describes_all = find_flag(study, "DebugNonSafepoints");

	size_t entries = learn_codelets(study, int_at(study, queue, "StubQueue::_queue_end"));

	if (study->memory->failed || !facts->interpreter_size)
		return -EAGAIN;
	return entries == HOTSPOT_ENTRIES ? 0 : -ENOTSUP;
}

static int learn(struct study *study, struct interpreter_words *words)
{
	uint32_t major = int_at(study, 0, "Abstract_VM_Version::_vm_major_version");

	if (!major && !study->tables.missing)
		return -EAGAIN;
	study->layout.major = major;
	snprintf(words->name, sizeof(words->name), "HotSpot %u", major);
	/* 8 called itself 25, and had one heap of code. */
	if (major == 25 && !hotspot_has(&study->tables, "CodeCache::_heaps"))
		snprintf(words->name, sizeof(words->name), "HotSpot %u", major = 8);
	if (major < OLDEST || major > NEWEST) {
		snprintf(words->reason, sizeof(words->reason), "only versions %d to %d are read",
			 OLDEST, NEWEST);
		return -ENOTSUP;
	}
	learn_blobs(study);
	learn_scopes(study);
	learn_methods(study);

	int r = find_code(study);

	if (study->tables.missing)
		snprintf(words->reason, sizeof(words->reason), "it does not describe %.*s",
			 (int)strcspn(study->tables.missing, " "), study->tables.missing);
	else if (r == -ENOTSUP)
		snprintf(words->reason, sizeof(words->reason),
			 "its interpreter is not the usual one");
	return study->tables.missing ? -ENOTSUP : r;
}

int hotspot_attach(struct vm_memory *memory, const struct interpreter_facts *facts, uint64_t base,
		   struct vm_attachment *ret)
{
	struct study study = { memory };

	snprintf(ret->words.name, sizeof(ret->words.name), "HotSpot");

	int r = hotspot_tables_read(&study.tables, memory, facts, base)
			?: learn(&study, &ret->words);

	hotspot_tables_release(&study.tables);
	memcpy(ret->facts, &study.facts, sizeof(study.facts));
	memcpy(ret->layout, &study.layout, sizeof(study.layout));
	return r;
}
