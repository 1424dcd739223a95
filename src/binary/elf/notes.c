#include "binary/elf/notes.h"

#include <elf.h>

#include "binary/elf/layout.h"

struct reader notes_find_build_id(struct reader notes, uint64_t align)
{
	align = align == 8 ? 8 : 4;
	while (reader_left(&notes)) {
		Elf64_Nhdr note;

		reader_copy(&notes, &note, sizeof(note));
		const void *name = reader_take(&notes, note.n_namesz);
		reader_seek(&notes, ROUND_UP(notes.position, align));
		struct reader id = reader_slice(&notes, note.n_descsz);

		if (!notes.failed && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 && id.size > 0 &&
		    id.size <= LAYOUT_MAX_BUILD_ID)
			return id;
		reader_seek(&notes, ROUND_UP(notes.position, align));
	}
	return (struct reader){ 0 };
}
