#include "host/cache/entries.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <link.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "binary/elf/notes.h"

/* Writers take turns by a lock on the ledger, which holds the bytes in use, or more. */
#define LEDGER "ledger"
#define DRAFT "draft"
#define BLOCK_SIZE 4096
#define NAME_LENGTH (2 * sizeof(struct digest))
#define USE_PRECISION HOUR /* so that most reads write nothing */

struct entry_name {
	struct digest digest;
	char text[NAME_LENGTH + 1];
};

struct checksum {
	uint8_t bytes[crypto_onetimeauth_BYTES];
};

/* The first object is the program itself. */
static int add_build_id(struct dl_phdr_info *object, UNUSED size_t size, void *context)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		const void *start = (const void *)(object->dlpi_addr + segment->p_vaddr);

		if (segment->p_type != PT_NOTE)
			continue;

		struct reader id =
			notes_find_build_id(reader_of(start, segment->p_memsz), segment->p_align);

		*(struct digest *)context = digest_derive(context, "build", id.data, id.size);
	}
	return 1;
}

/* Another libdw may read what this one cannot, so it counts as part of the build. */
static const struct digest *our_build(void)
{
	static struct digest build;

	if (digests_equal(&build, &(struct digest){ 0 })) {
		build = digest_derive(&build, dwfl_version(NULL), NULL, 0);
		dl_iterate_phdr(add_build_id, &build);
	}
	return &build;
}

static struct entry_name name_of(const struct digest *key)
{
	struct entry_name name = { digest_derive(our_build(), "entry", key, sizeof(*key)) };

	sodium_bin2hex(name.text, sizeof(name.text), name.digest.bytes, sizeof(name.digest));
	return name;
}

/* Poly1305 under the name, which is quicker than a digest. It is for damage, not for forgers. */
static struct checksum checksum_of(const struct entry_name *name, const void *data, size_t size)
{
	struct checksum checksum;

	crypto_onetimeauth(checksum.bytes, data, size, name->digest.bytes);
	return checksum;
}

static int open_own_file(int folder, const char *name, int flags, struct stat *ret)
{
	CLEANUP(closep)
	int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (fd < 0 || fstat(fd, ret) < 0)
		return last_error();
	return S_ISREG(ret->st_mode) && ret->st_uid == geteuid() ? take_fd(&fd) : -EPERM;
}

int entry_read(int folder, const struct digest *key, struct buffer *ret)
{
	struct entry_name name = name_of(key);
	struct stat status = { 0 };
	CLEANUP(closep) int fd = open_own_file(folder, name.text, O_RDONLY, &status);
	struct checksum stated;
	size_t size = status.st_size - sizeof(stated);

	if (fd < 0)
		return fd;
	if (size > MAX_ENTRY || read(fd, &stated, sizeof(stated)) != sizeof(stated))
		return -EBADMSG;
	if (size && !buffer_extend(ret, size))
		return -ENOMEM;
	if (size && read(fd, ret->data, size) != (ssize_t)size)
		return -EBADMSG;

	struct checksum found = checksum_of(&name, ret->data, size);

	if (memcmp(&stated, &found, sizeof(found)) != 0)
		return -EBADMSG;
	if (timespec_nanoseconds(status.st_mtim) + USE_PRECISION < clock_read(CLOCK_REALTIME))
		futimens(fd, NULL);
	return 0;
}

/* The ledger goes on counting it, until the next trimming. */
void entry_remove(int folder, const struct digest *key)
{
	struct entry_name name = name_of(key);

	unlinkat(folder, name.text, 0);
}

struct listed {
	uint64_t used_at;
	uint64_t bytes;
	bool is_empty;
	char name[NAME_LENGTH + 1];
};

static int least_recent_first(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	return COMPARE(a->used_at, b->used_at);
}

static bool is_entry(const char *name)
{
	return strlen(name) == NAME_LENGTH && !name[strspn(name, "0123456789abcdef")];
}

/* Removes entries until the rest take at most `goal` bytes, and says what they take. */
static int trim(int folder, uint64_t goal, uint64_t *ret)
{
	CLEANUP(freep) struct dirent **names = NULL;
	int count = scandirat(folder, ".", &names, NULL, NULL);
	CLEANUP(freep) struct listed *all = count < 0 ? NULL : calloc(count + 1, sizeof(*all));
	uint64_t bytes = 0;
	size_t listed = 0;
	struct stat status;

	for (int i = 0; i < count; free(names[i++])) {
		if (!all || !is_entry(names[i]->d_name) ||
		    fstatat(folder, names[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		all[listed] = (struct listed){ timespec_nanoseconds(status.st_mtim),
					       ROUND_UP((uint64_t)status.st_size, BLOCK_SIZE),
					       status.st_size == sizeof(struct checksum) };
		memcpy(all[listed].name, names[i]->d_name, sizeof(all->name));
		bytes += all[listed++].bytes;
	}
	if (!all)
		return count < 0 ? last_error() : -ENOMEM;
	qsort(all, listed, sizeof(*all), least_recent_first);

	bool is_over = bytes > goal;

	for (size_t i = 0; is_over && i < listed; i++)
		if ((bytes > goal || all[i].is_empty) && unlinkat(folder, all[i].name, 0) == 0)
			bytes -= all[i].bytes;
	*ret = bytes;
	return 0;
}

/* Books `bytes` before they are written, so that a crash can only overstate what is in use. */
static int book(int folder, int ledger, uint64_t bytes, uint64_t limit)
{
	uint64_t used[2] = { 0 }; /* and its complement, to show damage */
	bool is_sound = pread(ledger, used, sizeof(used), 0) == sizeof(used) && used[0] == ~used[1];
	int r = 0;

	if (!is_sound || used[0] > limit - bytes)
		r = trim(folder, MIN(limit - limit / 4, limit - bytes), &used[0]);
	if (r < 0)
		return r;
	used[0] += bytes;
	used[1] = ~used[0];
	return pwrite(ledger, used, sizeof(used), 0) < 0 ? last_error() : 0;
}

/* The last of a disk is for things that cannot be made again. */
static bool leaves_room(int folder, uint64_t bytes)
{
	struct statvfs disk;

	return fstatvfs(folder, &disk) < 0 || !disk.f_blocks ||
	       disk.f_bavail * disk.f_frsize >=
		       bytes + MIN(disk.f_blocks * disk.f_frsize / 20, GIB);
}

static int write_draft(int folder, const struct entry_name *name, struct reader value)
{
	struct checksum checksum = checksum_of(name, value.data, value.size);
	struct stat status;
	CLEANUP(closep) int fd = open_own_file(folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL, &status);

	if (fd < 0)
		return fd;
	return file_write_all(fd, &checksum, sizeof(checksum))
		       ?: file_write_all(fd, value.data, value.size);
}

int entry_write(int folder, const struct digest *key, struct reader value, uint64_t limit)
{
	uint64_t bytes = ROUND_UP(sizeof(struct checksum) + value.size, BLOCK_SIZE);
	struct entry_name name = name_of(key);
	struct stat status;

	if (bytes > limit || value.size > MAX_ENTRY)
		return -EFBIG;
	if (!leaves_room(folder, bytes))
		return -ENOSPC;

	CLEANUP(closep) int ledger = open_own_file(folder, LEDGER, O_RDWR | O_CREAT, &status);

	if (ledger < 0)
		return ledger;
	if (flock(ledger, LOCK_EX) < 0)
		return last_error();
	unlinkat(folder, DRAFT, 0); /* a writer that was killed leaves one */

	int r = book(folder, ledger, bytes, limit) ?: write_draft(folder, &name, value);

	if (r == 0 && renameat(folder, DRAFT, folder, name.text) < 0)
		r = last_error();
	if (r < 0)
		unlinkat(folder, DRAFT, 0);
	return r;
}
