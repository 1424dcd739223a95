/*
 * libdw joins a skeleton to its unit only by opening the file itself, which a worker may not, and
 * before 0.191 it knows no packages. So each unit is shown to it as an ordinary file of its own: a
 * few headers, whose sections are pointed at the unit's share of the split file and of the program.
 */
#include "binary/symbol/split_dwarf.h"

#include <dwarf.h>

#include "base/reader.h"
#include "base/text.h"
#include "binary/elf/section.h"

enum part {
	PART_INFO,
	PART_ABBREV,
	PART_STR,
	PART_STR_OFFSETS,
	PART_RNGLISTS,
	/* These two stay in the program. */
	PART_ADDR,
	PART_RANGES,
	PARTS,
};

static const struct {
	char name[24];	 /* in a split file, ".dwo" follows */
	uint32_t column; /* in a package's index, if each unit has its own share */
} part_kinds[PARTS] = {
	[PART_INFO] = { ".debug_info", 1 },
	[PART_ABBREV] = { ".debug_abbrev", 3 },
	[PART_STR] = { ".debug_str" },
	[PART_STR_OFFSETS] = { ".debug_str_offsets", 6 },
	[PART_RNGLISTS] = { ".debug_rnglists", 8 },
	[PART_ADDR] = { ".debug_addr" },
	[PART_RANGES] = { ".debug_ranges" },
};

struct split_file {
	Elf *elf; /* has let go of its descriptor */
	struct section parts[PART_ADDR];
	struct section index; /* empty in a .dwo */
	uint64_t only_id;     /* of a .dwo's unit */
	size_t size;
};

struct split_unit {
	struct stand_in {
		Elf64_Ehdr header;
		Elf64_Shdr sections[1 + PARTS + 1];
		char names[sizeof(part_kinds)];
	} image;
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die root;
};

static uint64_t id_of(Dwarf_CU *cu, uint8_t wanted_type)
{
	uint64_t id;
	uint8_t type;

	return dwarf_cu_info(cu, NULL, &type, NULL, NULL, &id, NULL, NULL) == 0 &&
			       type == wanted_type
		       ? id
		       : 0;
}

uint64_t split_unit_id(Dwarf_Die *root)
{
	return id_of(root->cu, DW_UT_skeleton);
}

static void stand_in_fill(struct stand_in *image, const struct reader parts[PARTS])
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct stand_in, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(image->sections),
		.e_shstrndx = 1 + PARTS,
	};
	memcpy(image->names, part_kinds, sizeof(image->names));
	image->sections[1 + PARTS] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						   .sh_offset = offsetof(struct stand_in, names),
						   .sh_size = sizeof(image->names),
						   .sh_name = sizeof(image->names) - 1 };
	for (size_t i = 0; i < PARTS; i++)
		image->sections[1 + i] =
			(Elf64_Shdr){ .sh_type = parts[i].size ? SHT_PROGBITS : SHT_NOBITS,
				      .sh_name = i * sizeof(*part_kinds),
				      .sh_size = 1 };
}

/* Finds the unit that has code, among any of types. */
static bool unit_begin(struct split_unit *unit, const struct reader parts[PARTS])
{
	stand_in_fill(&unit->image, parts);
	unit->elf = elf_memory((char *)&unit->image, sizeof(unit->image));
	for (size_t i = 0; i < PARTS; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(unit->elf, 1 + i), NULL);

		if (!data)
			return false;
		data->d_buf = (void *)parts[i].data;
		data->d_size = parts[i].size;
	}

	unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(unit->dwarf, cu, &cu, NULL, NULL, &unit->root, NULL) == 0;)
		if (id_of(cu, DW_UT_split_compile))
			return true;
	return false;
}

void split_unit_free(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_end(unit->dwarf);
	elf_end(unit->elf);
	free(unit);
}
DEFINE_CLEANUP(struct split_unit *, split_unit_free)

static struct split_unit *unit_of_parts(const struct reader parts[PARTS])
{
	CLEANUP(split_unit_freep) struct split_unit *unit = calloc(1, sizeof(*unit));

	return unit && unit_begin(unit, parts) ? TAKE(unit) : NULL;
}

static uint32_t word_at(struct reader words, uint64_t index)
{
	reader_seek(&words, index * sizeof(uint32_t));
	return reader_u32(&words);
}

/* A package's index is a hash table of IDs, and then a row of offsets and of sizes for each unit.
 */
struct index {
	uint32_t column_count;
	uint32_t slot_count;
	struct reader ids, rows, columns, offsets, sizes;
};

static struct index index_of(const struct split_file *file)
{
	struct reader reader = reader_of(file->index.data, file->index.size);
	struct index index;

	reader_u32(&reader); /* versions 2 and 5 differ in nothing that is read here */
	index.column_count = reader_u32(&reader);

	uint64_t unit_count = reader_u32(&reader);
	uint64_t cells = MIN(unit_count * index.column_count, UINT32_MAX);

	index.slot_count = reader_u32(&reader);
	index.ids = reader_slice(&reader, index.slot_count * sizeof(uint64_t));
	index.rows = reader_slice(&reader, index.slot_count * sizeof(uint32_t));
	index.columns = reader_slice(&reader, index.column_count * sizeof(uint32_t));
	index.offsets = reader_slice(&reader, cells * sizeof(uint32_t));
	index.sizes = reader_slice(&reader, cells * sizeof(uint32_t));
	return reader.failed ? (struct index){ 0 } : index;
}

/* Counted from 1; 0 if there is none. */
static uint32_t index_find_row(struct index index, uint64_t id)
{
	for (uint64_t tries = 0, at = id; tries < index.slot_count; tries++, at += id >> 32 | 1) {
		uint32_t slot = at & (index.slot_count - 1);
		uint32_t row = word_at(index.rows, slot);

		reader_seek(&index.ids, slot * sizeof(id));
		if (!row || reader_u64(&index.ids) == id)
			return row;
	}
	return 0;
}

static struct reader index_share(const struct index *index, uint32_t row, enum part part,
				 struct reader whole)
{
	for (uint32_t i = 0; row && i < index->column_count; i++) {
		uint64_t cell = (uint64_t)(row - 1) * index->column_count + i;

		if (word_at(index->columns, i) == part_kinds[part].column) {
			reader_seek(&whole, word_at(index->offsets, cell));
			return reader_slice(&whole, word_at(index->sizes, cell));
		}
	}
	return (struct reader){ 0 };
}

static void file_get_parts(const struct split_file *file, uint64_t id, struct reader parts[PARTS])
{
	struct index index = index_of(file);
	uint32_t row = index_find_row(index, id);

	for (size_t i = 0; i < ARRAY_SIZE(file->parts); i++) {
		parts[i] = reader_of(file->parts[i].data, file->parts[i].size);
		if (file->index.size && part_kinds[i].column)
			parts[i] = index_share(&index, row, i, parts[i]);
	}
}

/* A section of the program's, from where an attribute of the skeleton points, in either spelling.
 */
static struct reader program_share(const Elf_Data *section, Dwarf_Die *skeleton, unsigned name,
				   unsigned gnu_name)
{
	struct reader whole =
		section ? reader_of(section->d_buf, section->d_size) : (struct reader){ 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word base = 0;

	dwarf_formudata(dwarf_attr(skeleton, name, &attribute)
				?: dwarf_attr(skeleton, gnu_name, &attribute),
			&base);
	reader_seek(&whole, base);
	return reader_slice(&whole, reader_left(&whole));
}

struct split_unit *split_unit_open(const struct split_file *file,
				   const struct debug_sections *program, Dwarf_Die *skeleton)
{
	struct reader parts[PARTS];

	file_get_parts(file, split_unit_id(skeleton), parts);
	parts[PART_ADDR] =
		program_share(program->addresses, skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base);
	parts[PART_RANGES] = program_share(program->ranges, skeleton, DW_AT_rnglists_base,
					   DW_AT_GNU_ranges_base);
	return unit_of_parts(parts);
}

Dwarf_Die split_unit_root(const struct split_unit *unit)
{
	return unit->root;
}

/* GCC can give each unit of types a section of its own, with the same name as the one wanted. */
static bool starts_with_types(const struct section *info)
{
	struct reader header = reader_of(info->data, info->size);

	reader_u32(&header);
	return reader_u16(&header) >= 5 && reader_u8(&header) == DW_UT_split_type;
}

/* Where to keep a section of this name, or NULL. */
static struct section *file_place_for(struct split_file *file, const char *name)
{
	if (text_equal(name, ".debug_cu_index"))
		return &file->index;
	for (size_t i = 0; i < ARRAY_SIZE(file->parts); i++) {
		const char *rest = text_after(name, part_kinds[i].name);

		if (rest && text_equal(rest, ".dwo") &&
		    (!file->parts[i].size ||
		     (i == PART_INFO && starts_with_types(&file->parts[i]))))
			return &file->parts[i];
	}
	return NULL;
}

static int file_load(struct split_file *file, size_t budget)
{
	for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
		GElf_Shdr header;
		struct section *section =
			file_place_for(file, section_name(file->elf, handle, &header));

		if (!section)
			continue;
		section_release(section);

		int error = section_load(file->elf, handle, budget - file->size, section);
		if (error)
			return error;
		file->size += section->size;
	}
	return file->parts[PART_INFO].size ? 0 : -ENODATA;
}

/* libdw trusts every string to have an end. In a sound file these bytes are 0 already. */
static void terminate(struct section *section)
{
	if (section->size)
		section->data[section->size - 1] = 0;
}

static uint64_t file_only_id(const struct split_file *file)
{
	struct reader parts[PARTS] = { 0 };

	file_get_parts(file, 0, parts);

	CLEANUP(split_unit_freep) struct split_unit *unit = unit_of_parts(parts);
	return unit ? id_of(unit->root.cu, DW_UT_split_compile) : 0;
}

int split_file_read(int fd, size_t budget, struct split_file **ret)
{
	CLEANUP(split_file_freep) struct split_file *file = calloc(1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ, NULL);

	int error = file_load(file, budget);
	if (error)
		return error;
	if (elf_cntl(file->elf, ELF_C_FDDONE) < 0)
		return -EBADMSG;
	terminate(&file->parts[PART_INFO]);
	terminate(&file->parts[PART_STR]);
	file->only_id = file_only_id(file);
	*ret = TAKE(file);
	return 0;
}

void split_file_free(struct split_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(file->parts); i++)
		section_release(&file->parts[i]);
	section_release(&file->index);
	elf_end(file->elf);
	free(file);
}

size_t split_file_size(const struct split_file *file)
{
	return file->size;
}

bool split_file_has(const struct split_file *file, uint64_t id)
{
	return id && (id == file->only_id || index_find_row(index_of(file), id));
}
