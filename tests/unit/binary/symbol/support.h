/* What the tests of src/binary/symbol share. */
#pragma once

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/text.h"
#include "binary/symbol/symbols.h"

#include <cmocka.h>

#define FIXTURE(name) BUILD_DIR "/tests/unit/binary/symbol/fixtures/" name
#define FIXTURE_CODE_END 0x2000 /* no fixture has code beyond this offset */

static inline int open_file(const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		fail_msg("cannot open %s", path);
	return fd;
}

static inline void append_bytes(int fd, const void *data, size_t size)
{
	assert_int_equal(pwrite(fd, data, size, lseek(fd, 0, SEEK_END)), size);
}

static inline void append_text(int fd, const char *text)
{
	append_bytes(fd, text, strlen(text));
}

static inline int file_of(const void *data, size_t size)
{
	int fd = memfd_create("test", 0);

	append_bytes(fd, data, size);
	return fd;
}

static inline int file_of_text(const char *text)
{
	return file_of(text, strlen(text));
}

static inline struct buffer bytes_of(const char *path)
{
	CLEANUP(closep) int fd = open_file(path);
	struct buffer bytes = { 0 };
	off_t size = lseek(fd, 0, SEEK_END);

	assert_int_equal(pread(fd, buffer_extend(&bytes, size), size, 0), size);
	return bytes;
}

static inline struct symbols *symbols_of(const char *path)
{
	CLEANUP(closep) int fd = open_file(path);
	struct symbols *symbols = NULL;

	assert_int_equal(symbols_from_elf(fd, &symbols), 0);
	return symbols;
}

/* The outermost function's name, or "". */
static inline const char *name_at(struct symbols *symbols, uint64_t place)
{
	struct symbol_answer answer;

	symbols_find(symbols, place, &answer);
	return answer.count ? answer.lines[answer.count - 1].name : "";
}

/* The first place in a fixture with that name, or 0. */
static inline uint64_t place_of(struct symbols *symbols, const char *name)
{
	for (uint64_t place = 1; place < FIXTURE_CODE_END; place++)
		if (text_equal(name_at(symbols, place), name))
			return place;
	return 0;
}
