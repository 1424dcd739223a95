/*
 * libdw reads and decompresses every debug section that it finds, though names need about half of
 * their bytes, and it opens whatever file .gnu_debugaltlink names. So it is shown a private copy
 * of the section headers, in which all but the sections wanted are marked as empty.
 */
#include "binary/symbol/debug_sections.h"

#include <dwarf.h>
#include <endian.h>
#include <gelf.h>

#include "base/reader.h"
#include "base/text.h"
#include "binary/elf/section.h"

/* "line" for .debug_line or .zdebug_line; "" for a section that is not DWARF. */
static const char *section_kind(const char *name)
{
	const char *kind = text_after(name, ".debug_");

	if (!kind)
		kind = text_after(name, ".zdebug_");
	return kind ? kind : "";
}

static bool is_wanted(const char *name)
{
	static const char *const wanted[] = { "info", "abbrev",	     "line",   "line_str", "str",
					      "addr", "str_offsets", "ranges", "rnglists" };

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (text_equal(section_kind(name), wanted[i]))
			return true;
	return false;
}

/* libdw decompresses a .zdebug section itself. This is the size that it will have. */
static uint64_t gnu_style_size(const struct section *section)
{
	struct reader reader = reader_of(section->data, section->size);

	reader_take(&reader, strlen("ZLIB"));
	return be64toh(reader_u64(&reader));
}

/* Has libelf, and so libdw, take the bytes that we decompressed for the section's own. */
static int sections_adopt(struct debug_sections *sections, Elf_Scn *handle, GElf_Shdr *header,
			  struct section *section)
{
	Elf_Data *data = elf_getdata(handle, NULL);

	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	if (!gelf_update_shdr(handle, header))
		return -EBADMSG;
	if (array_push(&sections->unpacked, section->unpacked))
		return -ENOMEM;
	data->d_buf = TAKE(section->unpacked);
	data->d_size = section->size;
	data->d_type = ELF_T_BYTE;
	return 0;
}

/* Reads and decompresses a section, if it fits in what is left of the budget. */
static int sections_load(struct debug_sections *sections, Elf_Scn *handle, GElf_Shdr *header,
			 bool gnu_style, size_t budget)
{
	CLEANUP(section_release) struct section section = { 0 };
	size_t left = budget - sections->size;

	if (gnu_style && (header->sh_flags & SHF_COMPRESSED))
		return -EBADMSG;

	int error = section_load(sections->elf, handle, left, &section);
	if (error)
		return error;

	uint64_t size = gnu_style ? gnu_style_size(&section) : section.size;
	if (size > left)
		return -EFBIG;
	sections->size += size;
	return section.unpacked ? sections_adopt(sections, handle, header, &section) : 0;
}

static int sections_select(struct debug_sections *sections, size_t budget)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
		GElf_Shdr header = { 0 };
		const char *name = section_name(sections->elf, section, &header);

		if (!strstr(name, "debug") && !text_equal(name, ".gdb_index"))
			continue;
		if (is_wanted(name)) {
			int error =
				sections_load(sections, section, &header, name[1] == 'z', budget);

			if (error)
				return error;
			continue;
		}
		header.sh_type = SHT_NOBITS;
		header.sh_name = 0;
		if (!gelf_update_shdr(section, &header))
			return -EBADMSG;
	}
	return sections->size > 0 ? 0 : -ENODATA;
}

/*
 * Linkers leave the lines of a discarded function in place, starting at address 0. libdw sorts all
 * of a unit's lines together, so a long one would mingle with real code. Moves them out of reach.
 */
static void move_discarded_lines(uint8_t *lines, size_t size)
{
	static const uint8_t at_zero[3 + sizeof(uint64_t)] = { 0, 9, DW_LNE_set_address };

	for (uint8_t *at = lines; (at = memmem(at, lines + size - at, at_zero, sizeof(at_zero)));) {
		at += sizeof(at_zero);
		at[-1] = 0x80;
	}
}

/* Mends our copy of the sections. Among other things, libdw trusts every string to have an end. */
static void sections_mend(struct debug_sections *sections)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
		GElf_Shdr header;
		const char *kind = section_kind(section_name(sections->elf, section, &header));
		const Elf_Data *data = *kind ? elf_getdata(section, NULL) : NULL;

		if (!data || !data->d_buf || data->d_size == 0)
			continue;
		if (text_ends_with(kind, "str"))
			((char *)data->d_buf)[data->d_size - 1] = '\0';
		else if (text_equal(kind, "line"))
			move_discarded_lines(data->d_buf, data->d_size);
		else if (text_equal(kind, "info") && !sections->entries)
			sections->entries = data;
		else if (text_equal(kind, "addr"))
			sections->addresses = data;
		else if (text_equal(kind, "ranges"))
			sections->ranges = data;
	}
}

int debug_sections_read(int fd, size_t budget, struct debug_sections *ret)
{
	CLEANUP(debug_sections_release) struct debug_sections sections = { 0 };
	int error;

	elf_version(EV_CURRENT);
	sections.elf = elf_begin(fd, ELF_C_READ, NULL);
	error = sections_select(&sections, budget);
	if (error)
		return error;
	sections.dwarf = dwarf_begin_elf(sections.elf, DWARF_C_READ, NULL);
	if (!sections.dwarf || elf_cntl(sections.elf, ELF_C_FDDONE) < 0)
		return -EBADMSG;
	sections_mend(&sections);
	*ret = sections;
	sections = (struct debug_sections){ 0 };
	return 0;
}

bool debug_sections_overrun(const struct debug_sections *sections, const char *text)
{
	const Elf_Data *entries = sections->entries;
	size_t offset = entries ? (uintptr_t)text - (uintptr_t)entries->d_buf : 0;

	return entries && offset <= entries->d_size &&
	       !memchr(text, '\0', entries->d_size - offset);
}

void debug_sections_rewind(struct debug_sections *sections)
{
	dwarf_end(sections->dwarf);
	sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
}

void debug_sections_release(struct debug_sections *sections)
{
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	for (size_t i = 0; i < sections->unpacked.count; i++)
		free(sections->unpacked.items[i]);
	free(sections->unpacked.items);
	*sections = (struct debug_sections){ 0 };
}
