/* The opener is trusted with more than the workers are, so this does without libelf. */
#include "binary/elf/recorded_id.h"

#include <elf.h>

#include "binary/elf/notes.h"

static bool read_item(int fd, uint64_t table, size_t index, void *item, size_t size)
{
	return pread(fd, item, size, (off_t)(table + index * size)) == (ssize_t)size;
}

static struct recorded_id id_in_notes(int fd, uint64_t offset, uint64_t size, uint64_t align)
{
	static uint8_t notes[MAX_NOTE_BYTES];
	ssize_t got = pread(fd, notes, MIN(size, sizeof(notes)), (off_t)offset);
	struct reader id = notes_find_build_id(reader_of(notes, MAX(got, 0)), align);

	return recorded_id_of(id.data, id.size);
}

struct recorded_id recorded_id_read(int fd, bool needs_code)
{
	struct recorded_id id = { 0 };
	bool has_code = false;
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr section;

	if (!read_item(fd, 0, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return id;

	for (size_t i = 0;
	     i < header.e_phnum && read_item(fd, header.e_phoff, i, &segment, sizeof(segment));
	     i++) {
		has_code |= segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
			    segment.p_filesz > segment.p_memsz / 2;
		if (segment.p_type == PT_NOTE && !id.size)
			id = id_in_notes(fd, segment.p_offset, segment.p_filesz, segment.p_align);
	}
	if (needs_code && !has_code)
		return (struct recorded_id){ 0 };

	/* Go's linker leaves the note outside every PT_NOTE, and perf finds it by its section. */
	for (size_t i = 0; !id.size && i < header.e_shnum &&
			   read_item(fd, header.e_shoff, i, &section, sizeof(section));
	     i++)
		if (section.sh_type == SHT_NOTE)
			id = id_in_notes(fd, section.sh_offset, section.sh_size,
					 section.sh_addralign);
	return id;
}
