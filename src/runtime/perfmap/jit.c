/*
 * A perf map has lines of `START SIZE NAME`; a jitdump has binary records, each with its length.
 * Most runtimes append to theirs, but the JVM writes its map afresh, into the same inode and often
 * with the same beginning. So both ends of what has been read are hashed, and checked next time.
 */
#include "runtime/perfmap/jit.h"

#include "base/hash.h"
#include "base/reader.h"
#include "base/text.h"

#define MAX_BYTES_AT_ONCE (32 * MIB)
#define FINGERPRINT_WINDOW (32 * KIB)

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_HEADER_SIZE 40
#define JITDUMP_RECORD_SIZE 16 /* its type, its length and a time */

enum jitdump_type {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
};

static int map_add_entry(struct jit_names *names, char *line)
{
	uint64_t start, size;
	size_t length;

	if (text_after(line, "\xef\xbb\xbf")) /* a byte order mark */
		line += 3;
	if (!line_take_hex(&line, &start) || !line_take_hex(&line, &size))
		return 0;
	for (length = strlen(line); length > 0 && strchr(" \t", line[length - 1]);)
		length--;
	return jit_names_add(names, start, size, line, length);
}

/* A carriage return ends an entry too, with or without a line feed. */
static int map_add_line(char *line, void *names)
{
	int error = 0;

	while (!error && line)
		error = map_add_entry(names, strsep(&line, "\r"));
	return error;
}

static int jitdump_load(struct jit_names *names, struct reader *record)
{
	reader_take(record, 16); /* pid, tid, and the address once more */
	uint64_t start = reader_u64(record);
	uint64_t size = reader_u64(record);
	reader_u64(record); /* a serial number */

	size_t room = reader_left(record);
	const char *name = reader_take(record, room);

	return record->failed ? 0 : jit_names_add(names, start, size, name, strnlen(name, room));
}

/* The old place keeps its name until it is reused, for the samples taken before the move. */
static int jitdump_move(struct jit_names *names, struct reader *record)
{
	reader_take(record, 16);
	const char *name = jit_names_find(names, reader_u64(record));
	uint64_t start = reader_u64(record);
	uint64_t size = reader_u64(record);
	CLEANUP(freep) char *copy = NULL;

	if (record->failed || !name)
		return 0;
	copy = strdup(name);
	return copy ? jit_names_add(names, start, size, copy, strlen(copy)) : -ENOMEM;
}

/* Reads the head of each whole record, and steps over the machine code that fills the rest. */
static int jitdump_read(struct jit *jit, int fd, uint64_t limit)
{
	uint8_t head[64 + JIT_MAX_NAME];

	for (uint64_t *offset = &jit->position.offset; *offset < limit;) {
		ssize_t got = pread(fd, head, sizeof(head), (off_t)*offset);
		struct reader record = reader_of(head, MAX(got, 0));
		uint32_t type = reader_u32(&record);
		uint32_t length = reader_u32(&record);
		int error = 0;

		if (got < 0)
			return last_error();
		/* A runtime that writes through a mapping leaves zeros after its last record. */
		if (record.failed || length == 0 ||
		    *offset + length > (uint64_t)jit->status.st_size)
			return 0;
		if (length < JITDUMP_RECORD_SIZE)
			return -EBADMSG;

		record = reader_of(head, MIN(length, record.size));
		reader_take(&record, JITDUMP_RECORD_SIZE);
		if (type == JITDUMP_LOAD)
			error = jitdump_load(&jit->names, &record);
		else if (type == JITDUMP_MOVE)
			error = jitdump_move(&jit->names, &record);
		if (error)
			return error;
		*offset += length;
	}
	return 0;
}

static int jit_read(struct jit *jit, int fd, uint64_t limit)
{
	struct {
		uint32_t magic, version, size;
	} header = { 0 };
	ssize_t got = pread(fd, &header, sizeof(header), 0);

	if (got < 0)
		return last_error();
	if (header.magic != JITDUMP_MAGIC)
		return lines_read(fd, &jit->position, limit, map_add_line, &jit->names);
	if (got < (ssize_t)sizeof(header))
		return 0;
	if (header.size < JITDUMP_HEADER_SIZE)
		return -EBADMSG;
	if (header.size > jit->status.st_size)
		return 0;
	jit->position.offset = MAX(jit->position.offset, header.size);
	return jitdump_read(jit, fd, limit);
}

/* A hash of the first and the last bytes before `end`. */
static uint64_t fingerprint(int fd, uint64_t end)
{
	uint8_t bytes[2 * FINGERPRINT_WINDOW];
	size_t window = MIN(end, FINGERPRINT_WINDOW);

	if (pread(fd, bytes, window, 0) != (ssize_t)window ||
	    pread(fd, bytes + window, window, (off_t)(end - window)) != (ssize_t)window)
		return 0;
	return hash_bytes(bytes, 2 * window);
}

static bool was_rewritten(const struct jit *jit, int fd, const struct stat *now)
{
	const struct stat *then = &jit->status;
	bool touched = now->st_mtim.tv_sec != then->st_mtim.tv_sec ||
		       now->st_mtim.tv_nsec != then->st_mtim.tv_nsec;

	return now->st_dev != then->st_dev || now->st_ino != then->st_ino ||
	       now->st_size < then->st_size || (touched && now->st_size == then->st_size) ||
	       fingerprint(fd, jit->position.offset) != jit->fingerprint;
}

int jit_update(struct jit *jit, int fd)
{
	struct stat status;
	uint64_t limit;
	int error;

	if (fstat(fd, &status) < 0)
		return last_error();
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	if (was_rewritten(jit, fd, &status)) {
		jit_names_release(&jit->names);
		jit->position = (struct lines_position){ 0 };
	}
	jit->status = status;

	limit = jit->position.offset + MAX_BYTES_AT_ONCE;
	error = jit_read(jit, fd, limit);
	jit->fingerprint = fingerprint(fd, jit->position.offset);
	if (jit_names_settle(&jit->names))
		return -ENOMEM;
	return error ? error : jit->position.offset >= limit;
}
