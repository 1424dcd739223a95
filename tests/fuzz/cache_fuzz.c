/*
 * The input is first a cache file, of which nothing may be believed. It is then a value under a
 * true checksum, as a worker that had been taken over could leave one, and is read as each kind of
 * value.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "binary/symbol/part.h"
#include "fuzz.h"
#include "host/cache/entries.h"
#include "host/cache/parts.h"
#include "host/image/parser.h"

static char path[] = BUILD_DIR "/cache-XXXXXX";
static int folder = -1;

static void for_each_file(void (*visit)(const char *name, struct reader input), struct reader input)
{
	CLEANUP(closedirp) DIR *listing = opendir(path);

	for (struct dirent *file; listing && (file = readdir(listing));)
		if (file->d_name[0] != '.')
			visit(file->d_name, input);
}

static void remove_file(const char *name, UNUSED struct reader input)
{
	unlinkat(folder, name, 0);
}

static void overwrite(const char *name, struct reader input)
{
	CLEANUP(closep) int fd = openat(folder, name, O_WRONLY | O_TRUNC | O_CLOEXEC);

	REQUIRE(write(fd, input.data, input.size) >= 0);
}

static void compare(const char *name, struct reader input)
{
	CLEANUP(closep) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	CLEANUP(freep) uint8_t *bytes = malloc(input.size + 1);

	if (strcmp(name, "ledger") != 0)
		REQUIRE(read(fd, bytes, input.size + 1) == (ssize_t)input.size &&
			memcmp(bytes, input.data, input.size) == 0);
}

static void remove_folder(void)
{
	for_each_file(remove_file, (struct reader){ 0 });
	rmdir(path);
}

static void read_as_parts(struct reader bytes)
{
	struct symbol_answer answer;

	for (struct part part; reader_left(&bytes) && part_read(&bytes, &part);)
		for (uint64_t step = 0; step < 8; step++) {
			part_find(&part, part.header.start + step * part.header.size / 8, &answer);
			for (size_t i = 0; i < answer.count; i++) {
				REQUIRE(answer.lines[i].name);
				fuzz_touch(answer.lines[i].name);
				fuzz_touch(answer.lines[i].system_name);
				fuzz_touch(answer.lines[i].file);
			}
		}
}

/* The cache helper narrows a stored part to the places that are asked for. */
static void read_as_stored_part(struct reader bytes)
{
	CLEANUP(buffer_release) struct buffer reply = { 0 };
	struct digest names = { 0 };
	struct part_header header;
	struct reader start = bytes;

	reader_copy(&start, &header, sizeof(header));

	struct digest key = parts_key(&names, header.start);
	uint64_t places[] = { header.start, header.start + header.size / 2 };

	if (!header.size)
		return;
	REQUIRE(entry_write(folder, &key, bytes, 64 * MIB) == 0);
	parts_read(folder, &names, header.size, reader_of(places, sizeof(places)), &reply);
	entry_remove(folder, &key);
	read_as_parts(reader_of(reply.data + sizeof(uint32_t), reply.size - sizeof(uint32_t)));
}

static void read_as_head(struct reader bytes)
{
	struct image image = { 0 };
	struct names names = { 0 };

	if (names_take_head(&names, &(struct module){ .image = &image }, bytes))
		REQUIRE(names.part_size && image.layout.segment_count <= LAYOUT_MAX_SEGMENTS);
	buffer_release(&names.wanted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_release) struct buffer value = { 0 };
	CLEANUP(buffer_release) struct buffer damaged = { 0 };
	struct reader input = reader_of(data, size);
	struct digest key = { 0 };

	if (folder < 0) {
		REQUIRE(mkdtemp(path) && atexit(remove_folder) == 0);
		folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	REQUIRE(entry_write(folder, &key, input, 64 * MIB) == 0);
	REQUIRE(entry_read(folder, &key, &value) == 0 && value.size == size);
	for_each_file(overwrite, input);
	if (entry_read(folder, &key, &damaged) != -EBADMSG) {
		/* A fuzzer can learn a checksum. The file must then be just what we would write. */
		REQUIRE(entry_write(folder, &key, reader_of(damaged.data, damaged.size),
				    64 * MIB) == 0);
		for_each_file(compare, input);
	}

	struct table table = { (const void *)value.data, size - sizeof(struct table_trailer) };

	read_as_parts(reader_of(value.data, size));
	read_as_stored_part(reader_of(value.data, size));
	read_as_head(reader_of(value.data, size));
	if (size > sizeof(struct table_trailer) && table_valid(table))
		(void)table_find(table, 0x1000);
	return 0;
}
