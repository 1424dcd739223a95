/*
 * The file header and the program headers are read here, as the kernel's loader reads them, since
 * they are all that a running program needs. libelf is asked only about sections.
 */
#include "binary/elf/binary.h"

#include <sys/stat.h>

#include "base/reader.h"
#include "base/text.h"
#include "binary/elf/notes.h"
#include "binary/elf/section.h"
#include "bpf/arch.h"

#define MAX_SECTION_BYTES GIB
#define MAX_EMBEDDED_BYTES (256 * MIB)

static bool has_bytes(const struct binary *binary, uint64_t offset, uint64_t size)
{
	return offset <= binary->size && size <= binary->size - offset;
}

int binary_copy(const struct binary *binary, uint64_t offset, size_t size, void *to)
{
	if (!has_bytes(binary, offset, size))
		return -ERANGE;

	for (size_t done = 0; done < size;) {
		ssize_t n = pread(binary->fd, (char *)to + done, size - done,
				  (off_t)(binary->base + offset + done));

		if (n == 0)
			return -ERANGE; /* truncated since it was opened */
		if (n < 0 && errno != EINTR)
			return last_error();
		done += MAX(n, 0);
	}
	return 0;
}

int binary_read(const struct binary *binary, uint64_t offset, uint64_t size, struct buffer *out)
{
	if (!has_bytes(binary, offset, size))
		return -ERANGE;

	void *room = buffer_extend(out, size);
	if (!room)
		return -ENOMEM;

	int r = binary_copy(binary, offset, size, room);
	if (r < 0)
		out->size -= size;
	return r;
}

uint64_t binary_bytes_at(const struct binary *binary, uint64_t address)
{
	const GElf_Phdr *segment = binary_segment_at(binary, address);

	return segment ? segment->p_filesz - (address - segment->p_vaddr) : 0;
}

/* Beyond the file's end if one segment does not hold all the bytes. */
static uint64_t offset_of_bytes(const struct binary *binary, uint64_t address, uint64_t size)
{
	const GElf_Phdr *segment = binary_segment_at(binary, address);

	if (!segment || size > binary_bytes_at(binary, address))
		return UINT64_MAX;
	return address - segment->p_vaddr + segment->p_offset;
}

int binary_copy_at(const struct binary *binary, uint64_t address, size_t size, void *to)
{
	return binary_copy(binary, offset_of_bytes(binary, address, size), size, to);
}

int binary_read_at(const struct binary *binary, uint64_t address, uint64_t size, struct buffer *out)
{
	return binary_read(binary, offset_of_bytes(binary, address, size), size, out);
}

static uint64_t end_of(uint64_t offset, uint64_t size)
{
	return size ? offset + MIN(size, UINT64_MAX - offset) : 0;
}

/* Sections tell, if there are any: a separate debug file keeps the program's headers. */
uint64_t binary_whole_size(const struct binary *binary)
{
	const GElf_Ehdr *header = &binary->header;
	uint64_t end =
		end_of(header->e_shoff, (uint64_t)MAX(header->e_shnum, 1) * header->e_shentsize);
	GElf_Shdr section;

	if (!header->e_shoff)
		return binary->segments_end;
	for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at));)
		if (gelf_getshdr(at, &section) && section.sh_type != SHT_NOBITS)
			end = MAX(end, end_of(section.sh_offset, section.sh_size));
	return end;
}

bool binary_is_native(const struct binary *binary)
{
	return binary->header.e_machine == ARCH_ELF_MACHINE &&
	       binary->header.e_ident[EI_CLASS] == ELFCLASS64;
}

const GElf_Phdr *binary_segment(const struct binary *binary, uint32_t type)
{
	for (size_t i = 0; i < binary->segment_count; i++)
		if (binary->segments[i].p_type == type)
			return &binary->segments[i];
	return NULL;
}

const GElf_Phdr *binary_segment_at(const struct binary *binary, uint64_t address)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *ret_header)
{
	size_t names;

	if (!binary->elf || elf_getshdrstrndx(binary->elf, &names) < 0)
		return NULL;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    header.sh_size == 0 || header.sh_offset >= binary->size)
			continue;

		const char *its_name = elf_strptr(binary->elf, names, header.sh_name);
		if (its_name && text_equal(its_name, name)) {
			if (ret_header)
				*ret_header = header;
			return section;
		}
	}
	return NULL;
}

int binary_read_section(const struct binary *binary, const char *name, struct buffer *out)
{
	CLEANUP(section_release) struct section section = { 0 };
	Elf_Scn *handle = binary_section(binary, name, NULL);

	int r = handle ? section_load(binary->elf, handle, MAX_SECTION_BYTES, &section) : -ENOENT;
	if (r < 0)
		return r;
	buffer_append(out, section.data, section.size);
	return out->failed ? -ENOMEM : 0;
}

static bool is_64_bit(const struct binary *binary)
{
	return binary->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static uint64_t read_word(const struct binary *binary, struct reader *reader)
{
	return is_64_bit(binary) ? reader_u64(reader) : reader_u32(reader);
}

static int read_header(struct binary *binary)
{
	GElf_Ehdr *header = &binary->header;
	uint8_t bytes[sizeof(*header)];
	struct reader reader = reader_of(bytes, MIN(sizeof(bytes), binary->size));

	int r = binary_copy(binary, 0, reader.size, bytes);
	if (r < 0)
		return r;

	reader_copy(&reader, header->e_ident, EI_NIDENT);
	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	if (header->e_ident[EI_DATA] == ELFDATA2MSB)
		return -EOPNOTSUPP;
	if (header->e_ident[EI_CLASS] != ELFCLASS32 && !is_64_bit(binary))
		return -EBADMSG;

	header->e_type = reader_u16(&reader);
	header->e_machine = reader_u16(&reader);
	header->e_version = reader_u32(&reader);
	header->e_entry = read_word(binary, &reader);
	header->e_phoff = read_word(binary, &reader);
	header->e_shoff = read_word(binary, &reader);
	header->e_flags = reader_u32(&reader);
	header->e_ehsize = reader_u16(&reader);
	header->e_phentsize = reader_u16(&reader);
	header->e_phnum = reader_u16(&reader);
	header->e_shentsize = reader_u16(&reader);
	header->e_shnum = reader_u16(&reader);
	header->e_shstrndx = reader_u16(&reader);
	return reader.failed ? -EBADMSG : 0;
}

static GElf_Phdr parse_segment(struct binary *binary, struct reader *reader)
{
	GElf_Phdr segment;

	if (is_64_bit(binary)) {
		reader_copy(reader, &segment, sizeof(segment));
	} else {
		Elf32_Phdr narrow;

		reader_copy(reader, &narrow, sizeof(narrow));
		segment = (GElf_Phdr){ .p_type = narrow.p_type,
				       .p_flags = narrow.p_flags,
				       .p_offset = narrow.p_offset,
				       .p_vaddr = narrow.p_vaddr,
				       .p_paddr = narrow.p_paddr,
				       .p_filesz = narrow.p_filesz,
				       .p_memsz = narrow.p_memsz,
				       .p_align = narrow.p_align };
	}
	binary->segments_end =
		MAX(binary->segments_end, end_of(segment.p_offset, segment.p_filesz));

	/* From here on, neither the end in the file nor the end in memory can overflow. */
	segment.p_filesz =
		MIN(segment.p_filesz, binary->size - MIN(segment.p_offset, binary->size));
	segment.p_filesz = MIN(segment.p_filesz, UINT64_MAX - segment.p_vaddr);
	return segment;
}

static int read_segments(struct binary *binary)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	size_t count = binary->header.e_phnum;
	size_t size = is_64_bit(binary) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);

	if (count == 0)
		return 0;
	if (binary->header.e_phentsize != size)
		return -EBADMSG;

	int r = binary_read(binary, binary->header.e_phoff, count * size, &bytes);
	if (r < 0)
		return r == -ERANGE ? -EBADMSG : r;

	binary->segments = calloc(count, sizeof(*binary->segments));
	if (!binary->segments)
		return -ENOMEM;

	struct reader reader = reader_of(bytes.data, bytes.size);
	while (binary->segment_count < count)
		binary->segments[binary->segment_count++] = parse_segment(binary, &reader);
	return 0;
}

static void find_code(struct binary *binary)
{
	struct layout *layout = &binary->layout;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || !segment->p_filesz)
			continue;
		if (layout->segment_count == LAYOUT_MAX_SEGMENTS)
			return;

		uint32_t at = layout->segment_count++;
		for (; at > 0 && layout->segments[at - 1].offset > segment->p_offset; at--)
			layout->segments[at] = layout->segments[at - 1];
		layout->segments[at] = (struct code_segment){ .offset = segment->p_offset,
							      .address = segment->p_vaddr,
							      .size = segment->p_filesz };
	}
}

static bool take_build_id(struct binary *binary, uint64_t offset, uint64_t size, uint64_t align)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };

	if (binary_read(binary, offset, MIN(size, MAX_NOTE_BYTES), &bytes) < 0)
		return false;

	struct reader id = notes_find_build_id(reader_of(bytes.data, bytes.size), align);

	binary->layout.build_id_size = id.size;
	reader_copy(&id, binary->layout.build_id, id.size);
	return id.size;
}

/* The section comes first: a separate debug file keeps program headers that point at nothing. */
static void find_build_id(struct binary *binary)
{
	GElf_Shdr section;

	if (binary_section(binary, ".note.gnu.build-id", &section) &&
	    take_build_id(binary, section.sh_offset, section.sh_size, section.sh_addralign))
		return;

	for (size_t i = 0; i < binary->segment_count; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_NOTE &&
		    take_build_id(binary, segment->p_offset, segment->p_filesz, segment->p_align))
			return;
	}
}

/* Or a negative errno. A user's FUSE mount lets others seek in an open file, but not stat it. */
static off_t size_of(int fd)
{
	struct stat status;

	if (fstat(fd, &status) == 0)
		return S_ISREG(status.st_mode) ? status.st_size : -ENOEXEC;

	off_t end = errno == EACCES ? lseek(fd, 0, SEEK_END) : -1;

	return end < 0 ? last_error() : end;
}

static uint64_t base_of(int fd)
{
	off_t position = lseek(fd, 0, SEEK_CUR);
	char magic[SELFMAG];

	bool is_start = position > 0 && pread(fd, magic, SELFMAG, position) == SELFMAG &&
			memcmp(magic, ELFMAG, SELFMAG) == 0;

	return is_start ? position : 0;
}

/* libelf reads a descriptor only from its start. The section headers come last. */
static Elf *begin_within_file(struct binary *binary)
{
	const GElf_Ehdr *header = &binary->header;
	uint64_t size = end_of(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);

	if (!size || size > MIN(binary->size, MAX_EMBEDDED_BYTES))
		return NULL;
	binary->bytes = malloc(size);
	if (!binary->bytes || binary_copy(binary, 0, size, binary->bytes) < 0)
		return NULL;
	return elf_memory(binary->bytes, size);
}

int binary_open(int fd, struct binary **ret)
{
	uint64_t base = base_of(fd);
	off_t size = size_of(fd);

	if (size < 0)
		return (int)size;

	CLEANUP(binary_freep) struct binary *binary = malloc(sizeof(*binary));
	if (!binary)
		return -ENOMEM;
	*binary =
		(struct binary){ .fd = fd, .base = base, .size = size - MIN(base, (uint64_t)size) };

	int r = read_header(binary);
	if (r < 0)
		return r;
	r = read_segments(binary);
	if (r < 0)
		return r;

	elf_version(EV_CURRENT);
	binary->elf = base ? begin_within_file(binary) : elf_begin(fd, ELF_C_READ, NULL);
	find_code(binary);
	find_build_id(binary);
	*ret = TAKE(binary);
	return 0;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	elf_end(binary->elf);
	free(binary->bytes);
	free(binary->segments);
	free(binary);
}
