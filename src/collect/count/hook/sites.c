#include "collect/count/hook/sites.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "base/clock.h"

#define KNOWN_OBJECTS 4096

/* For each loaded object, a hash of it, with the number of its binary in place of the low bits. */
static uint64_t known_objects[KNOWN_OBJECTS];

static void raw_close(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

static size_t size_for(uint32_t cpu_count)
{
	return sizeof(struct counters) + cpu_count * sizeof(lane);
}

/* Processes that do this at once write the same bytes. Returns the number of lanes, or 0. */
static uint32_t prepare_file(int fd)
{
	uint64_t magic = COUNTERS_MAGIC;
	uint32_t cpu_count = get_nprocs_conf();
	struct rlimit limit;
	struct stat status;

	if (syscall(SYS_fstat, fd, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;

	bool is_whole = (size_t)status.st_size >= size_for(1);

	/* To go beyond this limit is fatal. */
	if (!is_whole && (syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit) < 0 ||
			  limit.rlim_cur < size_for(cpu_count)))
		return 0;
	if (syscall(status.st_size ? SYS_pread64 : SYS_pwrite64, fd, &magic, sizeof(magic), 0L) !=
		    sizeof(magic) ||
	    magic != COUNTERS_MAGIC)
		return 0;
	if (is_whole)
		return (status.st_size - sizeof(struct counters)) / sizeof(lane);
	return syscall(SYS_ftruncate, fd, size_for(cpu_count)) < 0 ? 0 : cpu_count;
}

struct counters *counters_map(const char *path, uint32_t *ret_cpu_count)
{
	int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY;
	CLEANUP(raw_close)
	int fd = path ? (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0666) : -1;
	uint32_t cpu_count = fd < 0 ? 0 : prepare_file(fd);

	if (!cpu_count)
		return NULL;

	void *counters = (void *)syscall(SYS_mmap, NULL, size_for(cpu_count),
					 PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);

	if (counters == MAP_FAILED)
		return NULL;
	/* Neither a core dump nor read-ahead should fill in the holes. */
	syscall(SYS_madvise, counters, size_for(cpu_count), MADV_DONTDUMP);
	syscall(SYS_madvise, counters, size_for(cpu_count), MADV_RANDOM);
	*ret_cpu_count = cpu_count;
	return counters;
}

void counters_unmap(struct counters *counters, uint32_t cpu_count)
{
	syscall(SYS_munmap, counters, size_for(cpu_count));
}

/* Not base/hash.h, since every process must arrive at the same number. */
static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ (hash >> 32);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = mix(hash, (uint8_t)*text++);
	return hash;
}

/* The number of a new record; 0 if all `limit` are taken. */
static uint32_t claim(uint32_t *last, uint32_t limit)
{
	if (__atomic_load_n(last, __ATOMIC_RELAXED) >= limit - 1)
		return 0;

	uint32_t number = __atomic_add_fetch(last, 1, __ATOMIC_SEQ_CST);

	return number < limit ? number : 0;
}

/* /proc/self/maps, a character at a time. */
struct maps {
	int fd;
	long size;
	long position;
	char buffer[512];
};

/* NUL at the end. */
static char maps_next(struct maps *maps)
{
	if (maps->position >= maps->size) {
		maps->size = syscall(SYS_read, maps->fd, maps->buffer, sizeof(maps->buffer));
		maps->position = 0;
	}
	return maps->size > 0 ? maps->buffer[maps->position++] : '\0';
}

/* Also takes the character after the number. */
static uintptr_t maps_number(struct maps *maps)
{
	uintptr_t number = 0;

	for (char c; (c = maps_next(maps)) >= '0';)
		number = number * 16 + (c <= '9' ? c - '0' : c - 'a' + 10);
	return number;
}

/* The loader's own name for a file may be empty, or relative to a folder that we have left. */
static bool find_path(uintptr_t address, char path[static PATH_MAX])
{
	CLEANUP(raw_close)
	int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	struct maps maps;

	maps.fd = fd;
	maps.size = maps.position = 0;
	for (;;) {
		uintptr_t start = maps_number(&maps), end = maps_number(&maps);
		size_t length = 0;

		if (!end || start > address)
			return false;
		for (char c; (c = maps_next(&maps)) && c != '\n';)
			if ((length || c == '/') && length < PATH_MAX - 1)
				path[length++] = c;
		path[length] = '\0';
		if (address < end)
			return length > 0;
	}
}

static uint32_t binary_at(struct counters *counters, uintptr_t address)
{
	char path[PATH_MAX];
	struct stat status;

	if (!find_path(address, path))
		return UNKNOWN_BINARY;
	if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0)
		status.st_ino = status.st_size = status.st_mtim.tv_sec = status.st_mtim.tv_nsec = 0;

	uint64_t modified = timespec_nanoseconds(status.st_mtim);
	uint64_t hash = mix_text(mix(mix(mix(1, status.st_ino), status.st_size), modified), path);
	uint32_t last = __atomic_load_n(&counters->header.last_binary, __ATOMIC_RELAXED);

	for (uint32_t number = 1; number <= MIN(last, MAX_BINARIES - 1); number++)
		if (__atomic_load_n(&counters->binaries[number].hash, __ATOMIC_ACQUIRE) == hash)
			return number;

	uint32_t number = claim(&counters->header.last_binary, MAX_BINARIES);
	struct counted_binary *binary = &counters->binaries[number];

	if (!number)
		return UNKNOWN_BINARY;
	binary->inode = status.st_ino;
	binary->size = status.st_size;
	binary->modified = modified;
	for (size_t i = 0; path[i]; i++)
		binary->path[i] = path[i];
	__atomic_store_n(&binary->hash, hash, __ATOMIC_RELEASE);
	return number;
}

static uint32_t binary_of(struct counters *counters, const struct link_map *object,
			  uintptr_t address, unsigned era)
{
	/* The program itself, which has no name, is never unloaded. */
	uint64_t hash = mix_text(mix(mix(1, (uintptr_t)object->l_ld), *object->l_name ? era : 0),
				 object->l_name);
	uint64_t *slot = &known_objects[hash % KNOWN_OBJECTS];
	uint64_t known = __atomic_load_n(slot, __ATOMIC_RELAXED);

	if (known / MAX_BINARIES != hash / MAX_BINARIES) {
		known = hash - hash % MAX_BINARIES + binary_at(counters, address);
		__atomic_store_n(slot, known, __ATOMIC_RELAXED);
	}
	return known % MAX_BINARIES;
}

static uint32_t site_intern(struct counters *counters, struct site wanted)
{
	size_t slots = ARRAY_SIZE(counters->site_index);
	uint64_t first = mix(1, wanted.binary) + wanted.address / 16;
	uint32_t fresh = 0;

	for (size_t i = 0; i < slots; i++) {
		uint32_t *slot = &counters->site_index[(first + i) % slots];
		uint32_t found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);

		if (!found) {
			fresh = fresh ? fresh : claim(&counters->header.last_site, MAX_SITES);
			if (!fresh)
				break;
			counters->sites[fresh] = wanted;
			if (__atomic_compare_exchange_n(slot, &found, fresh, false,
							__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
				return fresh;
		}

		const struct site *site = &counters->sites[found % MAX_SITES];

		if (site->binary == wanted.binary && site->address == wanted.address)
			return found % MAX_SITES;
	}
	return OVERFLOW_SITE;
}

uint32_t site_at(struct counters *counters, uintptr_t address, unsigned era)
{
	struct site site = { UNKNOWN_BINARY, address, address };
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found) == 0) {
		site.binary = binary_of(counters, found.dlfo_link_map, address, era);
		if (site.binary != UNKNOWN_BINARY)
			site.address -= found.dlfo_link_map->l_addr;
	}
	return site_intern(counters, site);
}
