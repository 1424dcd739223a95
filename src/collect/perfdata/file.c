#include "collect/perfdata/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

#define MAX_SECTION (64 * MIB)

int perf_file_spool(int fd, const struct buffer *head)
{
	CLEANUP(closep)
	int spool = open(secure_getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	int r = spool < 0 ? last_error() : file_write_all(spool, head->data, head->size);
	uint8_t chunk[64 * KIB];

	for (ssize_t got; r == 0 && fd >= 0; r = file_write_all(spool, chunk, got)) {
		got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (got < 0)
			return last_error();
		if (got == 0)
			break;
	}
	return r < 0 ? r : take_fd(&spool);
}

/* The reader is of `storage`, and has failed if the file does not hold the section. */
static struct reader read_section(int fd, struct perf_section section, struct buffer *storage)
{
	struct stat status;

	storage->size = 0;
	if (fstat(fd, &status) < 0 || section.size > MIN((uint64_t)status.st_size, MAX_SECTION) ||
	    section.offset > status.st_size - section.size ||
	    !buffer_extend(storage, section.size + 1) ||
	    pread(fd, storage->data, section.size, (off_t)section.offset) != (ssize_t)section.size)
		return (struct reader){ .failed = true };
	return reader_of(storage->data, section.size);
}

static int read_counters(int fd, const struct perf_file_header *file, struct perf_header *header)
{
	CLEANUP(buffer_release) struct buffer entry_storage = { 0 };
	CLEANUP(buffer_release) struct buffer id_storage = { 0 };
	struct reader entries = read_section(fd, file->attrs, &entry_storage);
	int r = entries.failed ? -ENODATA : 0;

	while (r == 0 && reader_left(&entries)) {
		struct perf_section where;
		struct reader attr = reader_slice(&entries, file->entry_size - sizeof(where));

		reader_copy(&entries, &where, sizeof(where));

		struct reader ids = read_section(fd, where, &id_storage);

		r = entries.failed || ids.failed ? -EBADMSG
						 : perf_header_add_counter(header, attr, ids);
	}
	return r;
}

/* Returns false if any could not be read. Those that we know are all in the first word. */
static bool read_features(int fd, const struct perf_file_header *file, struct perf_header *header)
{
	CLEANUP(buffer_release) struct buffer table_storage = { 0 };
	CLEANUP(buffer_release) struct buffer storage = { 0 };
	struct perf_section where = { file->data.offset + file->data.size,
				      sizeof(where) * __builtin_popcountll(file->features[0]) };
	struct reader table = read_section(fd, where, &table_storage);
	bool whole = !table.failed;

	for (uint64_t left = file->features[0]; left && !table.failed; left &= left - 1) {
		reader_copy(&table, &where, sizeof(where));
		whole &= perf_header_add_feature(header, __builtin_ctzll(left),
						 read_section(fd, where, &storage)) == 0;
	}
	return whole;
}

int perf_file_read_header(int fd, struct perf_header *header, struct perf_section *ret_data)
{
	struct perf_file_header file;
	ssize_t got = pread(fd, &file, sizeof(file), 0);

	if (got != sizeof(file))
		return got < 0 ? last_error() : -ENODATA;
	if (file.size != sizeof(file) || file.data.offset < sizeof(file) ||
	    file.data.offset > INT64_MAX || file.data.size > INT64_MAX)
		return -EBADMSG;

	int r = read_counters(fd, &file, header);

	if (r < 0)
		return r;
	*ret_data = file.data;
	return file.data.size && !read_features(fd, &file, header);
}
