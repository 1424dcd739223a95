#include "collect/perfdata/header.h"

#include <inttypes.h>

#include "base/text.h"

#define MAX_COUNTERS 4096
#define MAX_IDS (4 * MIB)
#define MAX_PATH_BYTES (64 * MIB)

static void name_counter(struct perf_counter *counter, const char *name)
{
	if (!*name)
		return;
	snprintf(counter->name, PERF_NAME_SIZE, "%s", name);
	text_clean(counter->name, strlen(counter->name));
	counter->shared_name = perf_event_without_pmu(counter->name);
}

/* For a recording that was never finished, and so does not name its counters. */
static void guess_name(struct perf_counter *counter)
{
	static const char *const names[][3] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults" },
	};
	const struct perf_event_attr *attr = &counter->attr;
	uint64_t config = perf_is_generic(attr) ? (uint32_t)attr->config : attr->config;
	char numbered[PERF_NAME_SIZE];

	snprintf(numbered, sizeof(numbered), "event-%u-%" PRIu64, attr->type, config);
	name_counter(counter, attr->type < ARRAY_SIZE(names) && config < ARRAY_SIZE(names[0])
				      ? names[attr->type][config]
				      : numbered);
}

int perf_header_add_counter(struct perf_header *header, struct reader attr, struct reader ids)
{
	struct perf_counter counter = { 0 };

	if (attr.size < PERF_ATTR_SIZE_VER0)
		return -EBADMSG;
	if (header->counters.count >= MAX_COUNTERS ||
	    intern_count(&header->ids) + reader_left(&ids) / sizeof(uint64_t) > MAX_IDS)
		return -E2BIG;
	reader_copy(&attr, &counter.attr, MIN(attr.size, sizeof(counter.attr)));
	guess_name(&counter);
	if (array_push(&header->counters, counter) < 0)
		return -ENOMEM;

	while (reader_left(&ids) >= sizeof(uint64_t)) {
		uint64_t id = reader_u64(&ids);

		if (array_reserve(&header->counter_of_id, 1) < 0)
			return -ENOMEM;

		int number = intern_add(&header->ids, &id, sizeof(id));

		if (number < 0)
			return number;
		header->counter_of_id.items[number] = header->counters.count - 1;
		header->counter_of_id.count = intern_count(&header->ids);
	}
	return 0;
}

static int add_build_id(struct perf_header *header, struct reader record)
{
	struct perf_event_header start;
	struct recorded_id id;

	reader_copy(&record, &start, sizeof(start));
	reader_u32(&record); /* the machine */
	reader_copy(&record, id.bytes, sizeof(id.bytes));
	id.size = reader_u8(&record);
	reader_take(&record, 3);
	if (!(start.misc & MISC_BUILD_ID_SIZE) || id.size > sizeof(id.bytes))
		id.size = sizeof(id.bytes);

	const char *path = reader_string(&record);
	unsigned mode = start.misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (record.failed)
		return -EBADMSG;
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    (text_equal(path, PERF_KERNEL_NAME) || text_after(path_name(path), "vmlinux")))
		header->kernel.build_id = id;
	if (mode != PERF_RECORD_MISC_USER)
		return 0;
	if (intern_footprint(&header->paths) > MAX_PATH_BYTES)
		return -E2BIG;
	if (array_reserve(&header->build_id_of_path, 1) < 0)
		return -ENOMEM;

	int number = intern_add(&header->paths, path, strlen(path));

	if (number < 0)
		return number;
	/* Files in two containers may have one path. Then nothing says which a mapping is of. */
	if ((size_t)number < header->build_id_of_path.count &&
	    memcmp(&header->build_id_of_path.items[number], &id, sizeof(id)) != 0)
		id = (struct recorded_id){ 0 };
	header->build_id_of_path.items[number] = id;
	header->build_id_of_path.count = intern_count(&header->paths);
	return 0;
}

static int add_build_ids(struct perf_header *header, struct reader *bytes)
{
	int r = 0;

	while (r == 0 && reader_left(bytes)) {
		struct reader peek = *bytes;
		struct perf_event_header start;

		reader_copy(&peek, &start, sizeof(start));
		r = add_build_id(header, reader_slice(bytes, start.size));
	}
	return r;
}

/* A length, and that many bytes of padded text. An empty one leaves `name` as it is. */
static void read_name(struct reader *bytes, char name[static PERF_NAME_SIZE])
{
	struct reader padded = reader_slice(bytes, reader_u32(bytes));
	const char *text = reader_string(&padded);

	if (*text)
		snprintf(name, PERF_NAME_SIZE, "%s", text);
	text_clean(name, strlen(name));
}

static void read_counter_names(struct perf_header *header, struct reader *bytes)
{
	uint32_t count = reader_u32(bytes);
	uint32_t attr_size = reader_u32(bytes);

	for (size_t i = 0; i < MIN(count, header->counters.count); i++) {
		reader_take(bytes, attr_size);

		uint64_t id_count = reader_u32(bytes);
		struct reader name = reader_slice(bytes, reader_u32(bytes));

		name_counter(&header->counters.items[i], reader_string(&name));
		reader_take(bytes, id_count * sizeof(uint64_t));
	}
}

static void read_wall_clock(struct perf_header *header, struct reader *bytes)
{
	uint32_t version = reader_u32(bytes);

	reader_u32(bytes); /* which clock the records use */

	uint64_t wall = reader_u64(bytes);

	header->wall_offset = wall - reader_u64(bytes);
	header->has_wall_clock = version == 1 && !bytes->failed;
}

int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct reader bytes)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		return add_build_ids(header, &bytes);
	case FEATURE_HOSTNAME:
		read_name(&bytes, header->kernel.hostname);
		break;
	case FEATURE_OS_RELEASE:
		read_name(&bytes, header->kernel.release);
		break;
	case FEATURE_ARCH:
		read_name(&bytes, header->kernel.arch);
		break;
	case FEATURE_EVENT_NAMES:
		read_counter_names(header, &bytes);
		break;
	case FEATURE_SAMPLE_TIMES:
		reader_u64(&bytes);
		header->last_sample_time = reader_u64(&bytes);
		break;
	case FEATURE_FOLDER:
		header->is_folder = true;
		break;
	case FEATURE_WALL_CLOCK:
		read_wall_clock(header, &bytes);
		break;
	default:
		break;
	}
	return bytes.failed ? -EBADMSG : 0;
}

static int update_counter(struct perf_header *header, struct reader body)
{
	uint64_t kind = reader_u64(&body), id = reader_u64(&body);
	int number = intern_find(&header->ids, &id, sizeof(id));

	if (kind == EVENT_UPDATE_NAME && number >= 0)
		name_counter(&header->counters.items[header->counter_of_id.items[number]],
			     reader_string(&body));
	return body.failed ? -EBADMSG : 0;
}

int perf_header_add_record(struct perf_header *header, struct reader record)
{
	struct reader body = record;
	struct perf_event_header start;

	reader_copy(&body, &start, sizeof(start));
	if (start.type == USER_RECORD_BUILD_ID)
		return add_build_id(header, record);
	if (start.type == USER_RECORD_EVENT_UPDATE)
		return update_counter(header, body);
	if (start.type == USER_RECORD_FEATURE) {
		uint64_t feature = reader_u64(&body);

		return perf_header_add_feature(header, feature, body);
	}
	if (start.type != USER_RECORD_ATTR)
		return 0;

	struct reader peek = body;

	reader_u32(&peek); /* the type comes before the size */

	struct reader attr = reader_slice(&body, reader_u32(&peek));

	return perf_header_add_counter(header, attr, body);
}

void perf_header_release(struct perf_header *header)
{
	free(header->counters.items);
	intern_release(&header->ids);
	free(header->counter_of_id.items);
	intern_release(&header->paths);
	free(header->build_id_of_path.items);
	*header = (struct perf_header){ 0 };
}

static size_t size_of_fields(uint64_t sample_type, uint64_t fields)
{
	return sizeof(uint64_t) * __builtin_popcountll(sample_type & fields);
}

/* perf sees to it that the ID is in the same place for all counters. Returns 0 if there is none. */
static uint64_t id_of(struct reader record, uint64_t type)
{
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	struct perf_event_header start;

	if (type & PERF_SAMPLE_IDENTIFIER)
		before = after = 0;
	else if (!(type & PERF_SAMPLE_ID))
		return 0;
	reader_copy(&record, &start, sizeof(start));
	if (start.type == PERF_RECORD_SAMPLE)
		reader_take(&record, size_of_fields(type, before));
	else
		reader_seek(&record, record.size - size_of_fields(type, after) - sizeof(uint64_t));
	return reader_u64(&record);
}

const struct perf_counter *perf_header_counter_of(const struct perf_header *header,
						  struct reader record)
{
	const struct perf_counter *first = header->counters.items;

	if (header->counters.count <= 1)
		return header->counters.count ? first : NULL;

	uint64_t id = id_of(record, first->attr.sample_type);
	int number = intern_find(&header->ids, &id, sizeof(id));

	/* The records that perf makes up have ID 0, and the first counter's layout. */
	return number < 0 ? first : first + header->counter_of_id.items[number];
}

struct recorded_id perf_header_build_id(const struct perf_header *header, const char *path)
{
	int number = intern_find(&header->paths, path, strlen(path));

	return number < 0 ? (struct recorded_id){ 0 } : header->build_id_of_path.items[number];
}
