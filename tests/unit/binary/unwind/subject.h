/* A file under test, with its table. Include after cmocka.h. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "binary/unwind/compile.h"
#include "binary/unwind/table.h"

#define FIXTURE(name) BUILD_DIR "/tests/unit/binary/unwind/fixtures/" name
#define LIBRARY(name) "/usr/lib/x86_64-linux-gnu/" name

struct subject {
	struct binary *binary;
	struct buffer bytes;
	struct table table;
};

#define SUBJECT CLEANUP(subject_release) struct subject

/* Takes `fd`. */
static inline struct subject subject_of(int fd)
{
	struct subject subject = { 0 };

	assert_true(fd >= 0);
	assert_int_equal(binary_open(fd, &subject.binary), 0);
	assert_int_equal(unwind_compile(subject.binary, &subject.bytes, NULL), 0);
	subject.table = (struct table){ (const void *)subject.bytes.data, subject.bytes.size };
	assert_true(table_valid(subject.table));
	return subject;
}

static inline struct subject subject_open(const char *path)
{
	return subject_of(open(path, O_RDONLY));
}

static inline void subject_release(struct subject *subject)
{
	close(subject->binary->fd);
	binary_free(subject->binary);
	buffer_release(&subject->bytes);
}

/* A copy that the test may edit, through the descriptor. */
static inline int subject_copy(const struct subject *subject)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	int fd = memfd_create("copy", 0);

	assert_int_equal(binary_read(subject->binary, 0, subject->binary->size, &bytes), 0);
	assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
	return fd;
}

static inline int subject_copy_without_sections(const struct subject *subject)
{
	GElf_Ehdr header = subject->binary->header;
	int fd = subject_copy(subject);

	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	assert_int_equal(pwrite(fd, &header, sizeof(header), 0), sizeof(header));
	return fd;
}

static inline GElf_Sym subject_symbol(const struct subject *subject, const char *name)
{
	GElf_Shdr header = { 0 };
	Elf_Data *data = elf_getdata(binary_section(subject->binary, ".symtab", &header), NULL);
	GElf_Sym symbol = { 0 };

	for (int i = 0; gelf_getsym(data, i, &symbol); i++)
		if (text_equal(elf_strptr(subject->binary->elf, header.sh_link, symbol.st_name),
			       name))
			return symbol;
	fail_msg("no symbol %s", name);
	return symbol;
}

static inline uint64_t subject_offset(const struct subject *subject, uint64_t address)
{
	const struct code_segment *code = layout_at_address(&subject->binary->layout, address);

	assert_non_null(code);
	return code ? address - code->address + code->offset : 0;
}

static inline struct rule subject_rule_at(const struct subject *subject, uint64_t address)
{
	return table_find(subject->table, subject_offset(subject, address));
}

static inline struct rule subject_rule(const struct subject *subject, const char *label)
{
	return subject_rule_at(subject, subject_symbol(subject, label).st_value);
}
