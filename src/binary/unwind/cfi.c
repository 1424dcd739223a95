/*
 * .eh_frame is found as the C++ runtime finds it, through PT_GNU_EH_FRAME, whose search table also
 * says which FDEs count: BOLT leaves stale ones behind. Without a sound table the records are read
 * one after another, and without the header, from the section. A broken record costs itself, or in
 * a file without a table, if its length is broken, those after it.
 */
#include "binary/unwind/cfi.h"

#include <dwarf.h>

#include "base/text.h"
#include "bpf/arch.h"

/* Real ones have some 30 bytes. Every FDE runs its CIE's program, so this bounds the work. */
#define MAX_CIE_BYTES 256
#define MAX_CFI_BYTES GIB
#define LONG_LENGTH UINT32_MAX

struct record {
	bool is_cie;
	size_t cie_position;
	size_t end;
	struct reader body;
};

/* `here` is the address of the pointer itself. */
static inline uint64_t read_pointer(struct reader *reader, uint8_t encoding, uint64_t here)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? here : 0;

	if ((encoding & 0xf0) > DW_EH_PE_pcrel)
		reader_fail(reader);

	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return base + (int32_t)reader_u32(reader);
	case DW_EH_PE_udata4:
		return base + reader_u32(reader);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + reader_u64(reader);
	case DW_EH_PE_sdata2:
		return base + (int16_t)reader_u16(reader);
	case DW_EH_PE_udata2:
		return base + reader_u16(reader);
	case DW_EH_PE_sleb128:
		return base + reader_sleb(reader);
	case DW_EH_PE_uleb128:
		return base + reader_uleb(reader);
	default:
		reader_fail(reader);
		return 0;
	}
}

/* A plain pointer is as wide as the file's words. */
static uint8_t sized(const struct cfi *cfi, uint8_t encoding)
{
	return cfi->is_narrow && (encoding & 0x0f) == DW_EH_PE_absptr ? encoding | DW_EH_PE_udata4
								      : encoding;
}

uint64_t cfi_pointer(const struct cfi *cfi, struct reader *reader, uint8_t encoding)
{
	uint64_t position = (uintptr_t)reader->data - (uintptr_t)cfi->bytes.data + reader->position;

	return read_pointer(reader, encoding, cfi->address + position);
}

/* Fails only if the record's end is unknown. A terminator has a failed body. */
static inline bool read_record(const struct cfi *cfi, uint64_t position, struct record *ret)
{
	struct reader all = reader_of(cfi->bytes.data, cfi->bytes.size);

	reader_seek(&all, position);
	uint32_t length = reader_u32(&all);
	uint64_t size = length == LONG_LENGTH ? reader_u64(&all) : length;
	size_t start = all.position;
	struct record record = { .body = reader_slice(&all, size) };

	if (cfi->kind == CFI_EH_FRAME) {
		uint32_t distance = reader_u32(&record.body);

		record.is_cie = distance == 0;
		record.cie_position = start - distance;
	} else if (length == LONG_LENGTH) {
		record.cie_position = reader_u64(&record.body);
		record.is_cie = record.cie_position == UINT64_MAX;
	} else {
		record.cie_position = reader_u32(&record.body);
		record.is_cie = record.cie_position == UINT32_MAX;
	}
	record.end = all.position;
	*ret = record;
	return !all.failed;
}

static bool read_augmentation(const struct cfi *cfi, const char *letters, struct reader *body,
			      struct cie *cie)
{
	if (*letters != 'z') {
		cie->is_signal = text_equal(letters, "S"); /* as gas writes it in .debug_frame */
		return cie->is_signal || *letters == '\0';
	}

	struct reader data = reader_slice(body, reader_uleb(body));
	cie->has_data = true;
	while (*++letters) {
		if (*letters == 'R')
			cie->pointer_encoding = sized(cfi, reader_u8(&data));
		else if (*letters == 'S')
			cie->is_signal = true;
		else if (*letters == 'L')
			reader_u8(&data);
		else if (*letters == 'P')
			read_pointer(&data, sized(cfi, reader_u8(&data) & 0x0f), 0);
		else if (*letters != 'B' && *letters != 'G') /* arm64's second key; tagged stacks */
			return false;
	}
	return !data.failed;
}

static __attribute__((noinline)) bool read_cie(const struct cfi *cfi, size_t position,
					       struct cie *ret)
{
	struct cie cie = { .position = position, .pointer_encoding = sized(cfi, DW_EH_PE_absptr) };
	struct record record;
	struct reader *body = &record.body;

	if (!read_record(cfi, position, &record) || !record.is_cie || body->size > MAX_CIE_BYTES)
		return false;

	uint8_t version = reader_u8(body);
	const char *augmentation = reader_string(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4) {
		uint8_t address_size = reader_u8(body);
		uint8_t segment_size = reader_u8(body);

		if (address_size != (cfi->is_narrow ? 4 : 8) || segment_size != 0)
			return false;
	}

	cie.code_unit = reader_uleb(body);
	cie.data_unit = reader_sleb(body);
	cie.ra_column = version == 1 ? reader_u8(body) : reader_uleb(body);
	if (!read_augmentation(cfi, augmentation, body, &cie) || body->failed)
		return false;

	cie.program = reader_slice(body, reader_left(body));
	*ret = cie;
	return true;
}

static const struct cie *find_cie(struct cfi *cfi, size_t position)
{
	struct cie *cie = &cfi->recent[position / 8 % ARRAY_SIZE(cfi->recent)];
	bool is_cached = cie->program.data && cie->position == position;

	return is_cached || read_cie(cfi, position, cie) ? cie : NULL;
}

static __attribute__((flatten)) bool read_fde(struct cfi *cfi, uint64_t position, struct fde *ret)
{
	struct record record;
	struct reader *body = &record.body;

	if (!read_record(cfi, position, &record) || record.is_cie || body->failed)
		return false;

	const struct cie *cie = find_cie(cfi, record.cie_position);
	if (!cie)
		return false;

	uint64_t start = cfi_pointer(cfi, body, cie->pointer_encoding);
	uint64_t end = start + cfi_pointer(cfi, body, cie->pointer_encoding & 0x0f);
	if (cie->has_data)
		reader_take(body, reader_uleb(body));
	if (body->failed || end < start)
		return false;

	*ret = (struct fde){ start, end, cie, reader_slice(body, reader_left(body)) };
	return true;
}

bool cfi_fde(struct cfi *cfi, const struct fde_entry *entry, struct fde *ret)
{
	if (!read_fde(cfi, entry->position, ret))
		return false;
	ret->end = ret->start + entry->size;
	return true;
}

/* Returns 1 for a sound FDE, even one of no code; 0 for anything else; or -ENOMEM. */
static int index_fde(struct cfi *cfi, const struct layout *layout, uint64_t position)
{
	struct fde fde;

	if (!read_fde(cfi, position, &fde))
		return 0;

	/* Linkers move what they discard to address 0, which is code in some libraries. */
	const struct code_segment *code = layout_at_address(layout, fde.start);
	if (!code || fde.start == 0 || fde.end == fde.start)
		return 1;

	uint64_t start = fde.start - code->address;
	uint64_t end = MIN(fde.end - code->address, code->size);
	struct fde_entry entry = { code->offset + start, MIN(end - start, UINT32_MAX), position };
	return array_push(&cfi->index, entry) < 0 ? -ENOMEM : 1;
}

static int index_records(struct cfi *cfi, const struct layout *layout, bool size_is_known)
{
	struct record record;

	for (size_t at = 0; read_record(cfi, at, &record); at = record.end) {
		if (record.body.size == 0 && !size_is_known)
			break;
		if (index_fde(cfi, layout, at) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* .eh_frame_hdr */
struct search_header {
	struct buffer bytes;
	uint64_t address;
	uint64_t eh_frame;   /* or 0 */
	struct reader table; /* pairs of a function and its FDE, relative to `address` */
};

static void search_header_release(struct search_header *header)
{
	buffer_release(&header->bytes);
}

static int search_header_load(struct search_header *header, const struct binary *binary)
{
	const GElf_Phdr *segment = binary_segment(binary, PT_GNU_EH_FRAME);

	if (!segment || segment->p_filesz > MAX_CFI_BYTES)
		return 0;
	if (binary_read_at(binary, segment->p_vaddr, segment->p_filesz, &header->bytes) == -ENOMEM)
		return -ENOMEM;

	struct reader reader = reader_of(header->bytes.data, header->bytes.size);
	uint8_t version = reader_u8(&reader);
	uint8_t pointer_encoding = reader_u8(&reader);
	uint8_t count_encoding = reader_u8(&reader);
	uint8_t table_encoding = reader_u8(&reader);
	uint64_t eh_frame = read_pointer(&reader, pointer_encoding, segment->p_vaddr + 4);
	if (version != 1 || reader.failed || !binary_segment_at(binary, eh_frame))
		return 0;

	header->address = segment->p_vaddr;
	header->eh_frame = eh_frame;
	if (table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		header->table = reader_slice(&reader, 8 * read_pointer(&reader, count_encoding, 0));
	return 0;
}

/* Returns 1 if there is a table and all of it is sound, else 0 or -ENOMEM. */
static int index_table(struct cfi *cfi, const struct layout *layout, struct search_header *header)
{
	bool is_sound = header->table.size > 0;

	while (reader_left(&header->table)) {
		reader_u32(&header->table);
		uint64_t fde = header->address + (int32_t)reader_u32(&header->table);

		int r = index_fde(cfi, layout, fde - cfi->address);
		if (r < 0)
			return r;
		is_sound &= r;
	}
	return is_sound;
}

static int load_eh_frame(struct cfi *cfi, const struct binary *binary)
{
	CLEANUP(search_header_release) struct search_header header = { 0 };
	GElf_Shdr section = { 0 };

	if (search_header_load(&header, binary) < 0)
		return -ENOMEM;
	if (!binary_section(binary, ".eh_frame", &section) && !header.eh_frame)
		return 0;

	cfi->address = header.eh_frame ? header.eh_frame : section.sh_addr;
	uint64_t size = MIN(binary_bytes_at(binary, cfi->address), MAX_CFI_BYTES);
	bool size_is_known = section.sh_addr == cfi->address;
	if (size_is_known)
		size = MIN(size, section.sh_size);
	if (binary_read_at(binary, cfi->address, size, &cfi->bytes) == -ENOMEM)
		return -ENOMEM;

	int r = index_table(cfi, &binary->layout, &header);
	return r == 0 ? index_records(cfi, &binary->layout, size_is_known) : MIN(r, 0);
}

static int load_debug_frame(struct cfi *cfi, const struct binary *binary)
{
	if (binary->debug_frame.size)
		buffer_append(&cfi->bytes, binary->debug_frame.data, binary->debug_frame.size);
	else if (binary_read_section(binary, ".debug_frame", &cfi->bytes) == -ENOMEM)
		return -ENOMEM;
	cfi->bytes.size = MIN(cfi->bytes.size, MAX_CFI_BYTES);
	return index_records(cfi, &binary->layout, true);
}

static int compare_entries(const void *left, const void *right)
{
	const struct fde_entry *a = left;
	const struct fde_entry *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->size, b->size) ?:
	       COMPARE(b->position, a->position);
}

/* Of two FDEs that overlap, the later start wins, as in the runtime's search; then the longer. */
static void order_index(struct cfi *cfi)
{
	struct fde_entry *entries = cfi->index.items;
	size_t count = cfi->index.count;

	for (size_t i = 1; i < count; i++) {
		if (compare_entries(&entries[i - 1], &entries[i]) > 0) {
			qsort(entries, count, sizeof(*entries), compare_entries);
			break;
		}
	}

	cfi->index.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count)
			entries[i].size =
				MIN(entries[i].size, entries[i + 1].offset - entries[i].offset);
		if (entries[i].size > 0)
			entries[cfi->index.count++] = entries[i];
	}
}

bool cfi_is_narrow(const struct binary *binary)
{
	return binary->header.e_machine == NARROW_ELF_MACHINE &&
	       binary->header.e_ident[EI_CLASS] == ELFCLASS32;
}

int cfi_load(struct cfi *cfi, const struct binary *binary, enum cfi_kind kind)
{
	cfi->kind = kind;
	cfi->is_narrow = cfi_is_narrow(binary);

	int r = kind == CFI_EH_FRAME ? load_eh_frame(cfi, binary) : load_debug_frame(cfi, binary);
	if (r < 0)
		return r;
	order_index(cfi);
	return 0;
}

void cfi_release(struct cfi *cfi)
{
	buffer_release(&cfi->bytes);
	free(cfi->index.items);
	*cfi = (struct cfi){ 0 };
}

const struct fde_entry *cfi_find(const struct cfi *cfi, uint64_t offset)
{
	for (size_t low = 0, high = cfi->index.count; low < high;) {
		size_t middle = (low + high) / 2;
		const struct fde_entry *entry = &cfi->index.items[middle];

		if (offset < entry->offset)
			high = middle;
		else if (offset - entry->offset >= entry->size)
			low = middle + 1;
		else
			return entry;
	}
	return NULL;
}
