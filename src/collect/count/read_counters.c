/* The counted program can write anything into this file, or cut it short, so it is never mapped. */
#include <sys/stat.h>

#include "base/log.h"
#include "collect/count/counters.h"
#include "collect/count/read.h"

#define MAX_LANES 8193

struct reading {
	struct calls *calls;
	int fd;
	struct called_binary *binaries[MAX_BINARIES];
};

static int copy(int fd, uint64_t offset, size_t size, void *to)
{
	ssize_t got = pread(fd, to, size, (off_t)offset);

	return got < 0 ? last_error() : (size_t)got < size ? -EBADMSG : 0;
}

static int sum_lanes(int fd, uint64_t *sums, size_t site_count)
{
	CLEANUP(freep) uint64_t *counts = calloc(site_count, sizeof(*counts));
	uint64_t start = offsetof(struct counters, shared);
	struct stat status;

	if (!counts || fstat(fd, &status) < 0)
		return last_error();
	if ((uint64_t)status.st_size > start + MAX_LANES * sizeof(lane))
		return -EBADMSG;
	do {
		int r = copy(fd, start, site_count * sizeof(*counts), counts);

		if (r < 0)
			return r;
		for (size_t i = 0; i < site_count; i++)
			sums[i] += counts[i];
		start += sizeof(lane);
	} while (start < (uint64_t)status.st_size);
	return 0;
}

static int find_binary(struct reading *reading, uint64_t number)
{
	struct counted_binary record;

	if (number >= MAX_BINARIES)
		return -EBADMSG;
	if (number == UNKNOWN_BINARY || reading->binaries[number])
		return 0;

	int r = copy(reading->fd, offsetof(struct counters, binaries) + number * sizeof(record),
		     sizeof(record), &record);

	if (r < 0)
		return r;
	record.path[sizeof(record.path) - 1] = '\0';
	reading->binaries[number] = calls_binary_or_warn(
		reading->calls, record.path,
		&(struct file_identity){ 0, record.inode, record.size, record.modified });
	return reading->binaries[number] ? 0 : -ENOMEM;
}

static int add_site(struct reading *reading, size_t number, uint64_t count)
{
	struct site site;
	int r = copy(reading->fd, offsetof(struct counters, sites) + number * sizeof(site),
		     sizeof(site), &site);

	if (r == 0)
		r = find_binary(reading, site.binary);
	if (r < 0)
		return r;

	struct called_binary *binary = reading->binaries[site.binary];
	const struct code_segment *segment =
		binary ? layout_at_address(module_layout(binary->module), site.address) : NULL;
	uint64_t offset =
		segment ? site.address - segment->address + segment->offset : site.address;

	if (number == OVERFLOW_SITE)
		log_warning(0, "more than %u functions were called; the rest count as [unknown]",
			    MAX_SITES - 1);
	return calls_add(reading->calls,
			 (struct called_function){ binary, offset, site.run_time_address, count });
}

static int add_sites(struct reading *reading)
{
	struct counters_header header;
	int r = copy(reading->fd, 0, sizeof(header), &header);

	if (r < 0 || header.magic != COUNTERS_MAGIC)
		return r < 0 ? r : -EBADMSG;

	size_t site_count = MIN(header.last_site, MAX_SITES - 1) + 1;
	CLEANUP(freep) uint64_t *sums = calloc(site_count, sizeof(*sums));

	r = sums ? sum_lanes(reading->fd, sums, site_count) : -ENOMEM;
	for (size_t i = 0; r == 0 && i < site_count; i++)
		if (sums[i])
			r = add_site(reading, i, sums[i]);
	return r;
}

int counters_add(struct calls *calls, struct input *input)
{
	int r = add_sites(&(struct reading){ calls, input->fd });

	if (r == -EBADMSG || r == -EBADF || r == -ESPIPE)
		return input_error(input, r,
				   "its counters are damaged, cut short, or not in a plain file");
	return r < 0 ? input_error(input, r, "%m") : 0;
}

bool counters_recognise(const uint8_t *head, size_t size)
{
	struct reader reader = reader_of(head, size);

	return reader_u64(&reader) == COUNTERS_MAGIC;
}

int counters_read(struct input *input)
{
	return calls_read(input, counters_add);
}

int calls_read(struct input *input, int (*add)(struct calls *calls, struct input *input))
{
	CLEANUP(calls_release) struct calls calls = { 0 };
	int r = calls_init(&calls, &(struct naming){ 0 });

	if (r == 0)
		r = add(&calls, input);
	if (r == 0)
		r = calls_finish(&calls);
	return r < 0 ? r : input->deliver(input, calls.profile);
}
