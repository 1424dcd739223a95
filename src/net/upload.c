#include "net/upload.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "net/export/push_series.h"
#include "profile/merge.h"

#define NICENESS 10

/* The texts of a target, in the order in which they cross. */
#define TARGET_TEXTS(target)                                                          \
	{                                                                             \
		&(target)->protocol, &(target)->tenant, &(target)->route.url,         \
			&(target)->route.proxy, &(target)->route.token_file,          \
			&(target)->route.user, &(target)->route.ca_file,              \
			&(target)->route.certificate_file, &(target)->route.key_file, \
	}

/* Some windows, as requests. It is kept between orders, to be cut only once. */
struct batch {
	struct buffer order; /* from the target on; the texts below point into it */
	const char *folder;
	struct upload_target target;
	const struct push_protocol *protocol;

	char name[STORED_NAME_SIZE]; /* of the first window */
	uint64_t end;		     /* the time of the last */
	push_bodies bodies;
	uint64_t checksum;
	uint32_t deleted;
	uint32_t unreadable;
	int read_error;
};

void upload_target_append(struct buffer *order, const char *folder,
			  const struct upload_target *target)
{
	const char *const *texts[] = TARGET_TEXTS(target);

	buffer_append_string(order, folder);
	buffer_append(order, &target->route.timeout, sizeof(uint64_t));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buffer_append_string(order, *texts[i]);
	for (size_t i = 0; i < PUSH_MAX_LABELS; i++)
		buffer_append_string(order, target->labels[i]);
}

static const char *read_text(struct reader *order)
{
	const char *text = reader_string(order);

	return *text ? text : NULL;
}

static void read_target(struct reader *order, struct batch *batch)
{
	const char **texts[] = TARGET_TEXTS(&batch->target);

	batch->folder = reader_string(order);
	batch->target.route.timeout = reader_u64(order);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = read_text(order);
	for (size_t i = 0; i < PUSH_MAX_LABELS; i++)
		batch->target.labels[i] = read_text(order);
	batch->protocol = push_protocol_find(batch->target.protocol ?: "");
}

static int read_window(int folder, const char *name, struct buffer *bytes)
{
	CLEANUP(closep)
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return last_error();
	if (!status.st_size || (size_t)status.st_size > INPUT_MAX_SIZE)
		return -EBADMSG;
	if (!buffer_extend(bytes, status.st_size))
		return -ENOMEM;
	errno = EIO; /* for a short read */
	return read(fd, bytes->data, bytes->size) == status.st_size ? 0 : last_error();
}

static int decode_window(const struct buffer *bytes, struct profile **ret)
{
	CLEANUP(buffer_release) struct buffer plain = { 0 };
	const char *cause;

	return gzip_read(bytes->data, bytes->size, INPUT_MAX_SIZE, &plain)
		       ?: pprof_decode(plain.data, plain.size, ret, &cause);
}

/* What the windows are gathered into: series, or for plain HTTP one file. */
struct gathering {
	struct push_series series;
	struct profile *merged;
	struct buffer file;
};

static void gathering_release(struct gathering *gathering)
{
	push_series_release(&gathering->series);
	profile_free(gathering->merged);
	buffer_release(&gathering->file);
}

/* A window that cannot be read is only counted. */
static int gather(struct batch *batch, int folder, const char *name, bool is_alone,
		  struct gathering *gathering)
{
	CLEANUP(buffer_release) struct buffer bytes = { 0 };
	CLEANUP(profile_freep) struct profile *window = NULL;
	int r = read_window(folder, name, &bytes);

	if (r == 0 && is_alone && !batch->protocol->add_series) {
		gathering->file = buffer_take(&bytes);
		return 0;
	}
	r = r ?: decode_window(&bytes, &window);
	if (r == 0 && batch->protocol->add_series)
		return push_series_add(&gathering->series, window);
	if (r == 0)
		return profile_merge(&gathering->merged, window, &(struct merge_options){ 0 });
	if (r == -ENOMEM)
		return r;
	batch->deleted += r == -ENOENT;
	batch->unreadable += r != -ENOENT;
	batch->read_error = r == -ENOENT ? batch->read_error : r;
	return 0;
}

static int make_bodies(struct gathering *gathering, push_bodies *bodies)
{
	CLEANUP(buffer_release) struct buffer plain = { 0 };

	if (gathering->merged && (pprof_encode(gathering->merged, &plain) < 0 ||
				  gzip_append(plain.data, plain.size, &gathering->file) < 0))
		return -ENOMEM;
	if (gathering->file.size)
		return array_push(bodies, buffer_take(&gathering->file));
	return push_series_cut(&gathering->series, bodies);
}

static int cut_windows(struct batch *batch, struct reader *windows)
{
	CLEANUP(closep) int folder = open(batch->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(gathering_release)
	struct gathering gathering = { .series = { batch->protocol, batch->target.labels } };
	size_t count = reader_left(windows) / sizeof(struct stored_file);
	int r = folder < 0 ? last_error() : 0;

	while (batch->target.labels[gathering.series.key_count])
		gathering.series.key_count++;
	for (size_t i = 0; r == 0 && i < count; i++) {
		struct stored_file window;
		char name[STORED_NAME_SIZE];

		reader_copy(windows, &window, sizeof(window));
		stored_name(&window, name);
		if (i == 0)
			stored_name(&window, batch->name);
		batch->end = window.time;
		r = gather(batch, folder, name, count == 1, &gathering);
	}
	return r ?: make_bodies(&gathering, &batch->bodies);
}

static void batch_release(struct batch *batch)
{
	buffer_release(&batch->order);
	push_bodies_release(&batch->bodies);
	*batch = (struct batch){ 0 };
	malloc_trim(0);
}

static int batch_prepare(struct batch *batch, const void *order, size_t size)
{
	if (size && size == batch->order.size && memcmp(order, batch->order.data, size) == 0)
		return 0;
	batch_release(batch);
	buffer_append(&batch->order, order, size);

	struct reader reader = reader_of(batch->order.data, batch->order.size);

	read_target(&reader, batch);

	int r = reader.failed || !batch->protocol ? -EINVAL : cut_windows(batch, &reader);

	for (size_t i = 0; i < batch->bodies.count; i++)
		batch->checksum = crc32_z(batch->checksum, batch->bodies.items[i].data,
					  batch->bodies.items[i].size);
	if (r < 0)
		batch_release(batch);
	return r;
}

static int post(const struct batch *batch, const struct buffer *body, struct upload_report *report)
{
	const struct push_protocol *protocol = batch->protocol;
	CLEANUP(freep) char *url = http_url_with(batch->target.route.url, protocol->path);
	CLEANUP(freep) char *tenant = NULL;
	struct http_route route = batch->target.route;
	char type[64], name[64 + STORED_NAME_SIZE];
	const char *headers[5] = { type }, **next = headers + 1;
	struct http_reply reply;

	if (!url || (batch->target.tenant &&
		     asprintf(&tenant, "X-Scope-OrgID: %s", batch->target.tenant) < 0))
		return -ENOMEM;
	snprintf(type, sizeof(type), "Content-Type: %s", protocol->content_type);
	snprintf(name, sizeof(name), "Content-Disposition: attachment; filename=\"%s\"",
		 batch->name);
	if (protocol->is_grpc)
		*next++ = "X-Grpc-Web: 1";
	if (!protocol->add_series)
		*next++ = name;
	*next = tenant;
	route.url = url;
	http_post(&route, headers, body, &reply);
	push_judge(protocol, &reply, &report->outcome);
	report->retry_after = reply.retry_after;
	report->bytes = body->size;
	return 0;
}

/* Sends the first request that the cursor has not passed, and moves it unless that must recur. */
static int advance(const struct batch *batch, bool is_last_try, struct upload_report *report)
{
	struct upload_cursor *cursor = &report->cursor;
	enum push_verdict *verdict = &report->outcome.verdict;

	if (cursor->batch_end != batch->end || cursor->checksum != batch->checksum)
		*cursor = (struct upload_cursor){ cursor->done, batch->end, 0, batch->checksum };
	if (cursor->requests < batch->bodies.count &&
	    post(batch, &batch->bodies.items[cursor->requests], report) < 0)
		return -ENOMEM;
	if (*verdict == PUSH_UNCLEAR && is_last_try)
		*verdict = PUSH_REFUSED;
	if (*verdict != PUSH_ACCEPTED && *verdict != PUSH_REFUSED)
		return 0;
	if (++cursor->requests >= batch->bodies.count)
		*cursor = (struct upload_cursor){ .done = batch->end };
	report->cursor_error = upload_cursor_save(batch->folder, cursor);
	return 0;
}

static int handle_upload(struct reader *request, UNUSED int file, struct message *reply)
{
	static struct batch batch;
	struct upload_order order;

	reader_copy(request, &order, sizeof(order));

	size_t size = reader_left(request);
	int r = batch_prepare(&batch, reader_take(request, size), size);
	struct upload_report report = { .cursor = order.cursor,
					.deleted = batch.deleted,
					.unreadable = batch.unreadable,
					.read_error = batch.read_error };

	r = r ?: advance(&batch, order.is_last_try, &report);
	if (!report.cursor.batch_end)
		batch_release(&batch);
	buffer_append(&reply->body, &report, sizeof(report));
	return r;
}

const struct role upload_role = {
	.name = "upload",
	.privileged = true, /* it opens files and sockets, but see drop_capabilities() */
	.uses_network = true,
	.pipeline = 1,
	.max_reply = sizeof(struct upload_report),
	.deadline = UPLOAD_MAX_TIMEOUT + MINUTE,
	.linger = 30 * SECOND, /* its connection serves the next window too */
	.handlers = { [REQUEST_UPLOAD] = handle_upload },
};

/* The process that reads the network's replies keeps only what it may need to reach its files. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return last_error();

	uint32_t kept = sets[0].effective &
			(CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH));

	memset(sets, 0, sizeof(sets));
	sets[0].effective = sets[0].permitted = kept;
	if (syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return last_error();
	return 0;
}

int upload_helper_main(void)
{
	/* If it outlived a killed daemon, it could move the cursor under the next one. */
	if (drop_capabilities() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return EXIT_FAILURE;
	/* A core file would hold the token. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
	signal(SIGPIPE, SIG_IGN);
	return helper_run(&upload_role);
}
