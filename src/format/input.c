#include "format/input.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_load.h"
#include "format/gzip.h"

#define READ_SIZE (64 * KIB)

int input_error(const struct input *input, int error, const char *format, ...)
{
	char cause[512];
	va_list arguments;

	va_start(arguments, format);
	errno = -error;
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	/* Without a rate limit: each names another file. */
	if (input->optional)
		log_line(LEVEL_WARNING, NULL, error, "skipped %s: %s", input->name, cause);
	else
		log_line(LEVEL_ERROR, NULL, error, "%s: %s", input->name, cause);
	return error;
}

static int refuse_size(const struct input *input)
{
	return input_error(input, -EFBIG, "it holds more than %zu MiB, the limit for one input",
			   INPUT_MAX_SIZE / MIB);
}

/* Reads until input->bytes has `size` bytes, or the input ends. */
static int read_up_to(struct input *input, size_t size)
{
	while (input->fd >= 0 && input->bytes.size < size) {
		size_t wanted = MIN(size - input->bytes.size, READ_SIZE);
		void *room = buffer_extend(&input->bytes, wanted);

		if (!room)
			return input_error(input, -ENOMEM, "%m");

		ssize_t got = read(input->fd, room, wanted);

		input->bytes.size -= wanted - MAX(got, 0);
		if (got < 0 && errno != EINTR)
			return input_error(input, last_error(), "%m");
		if (got == 0)
			closep(&input->fd);
	}
	return 0;
}

int input_read_all(struct input *input)
{
	struct stat status;

	if (input->fd >= 0 && fstat(input->fd, &status) == 0 &&
	    (uint64_t)status.st_size > INPUT_MAX_SIZE)
		return refuse_size(input);

	int error = read_up_to(input, INPUT_MAX_SIZE + 1);

	return !error && input->bytes.size > INPUT_MAX_SIZE ? refuse_size(input) : error;
}

int input_read_text(struct input *input)
{
	int error = input_read_all(input);

	if (error || input->is_decoded)
		return error;
	input->is_decoded = true;
	error = text_decode(&input->bytes);
	if (error == -EILSEQ)
		return input_error(input, -EBADMSG, "it is not valid UTF-16; save it as UTF-8");
	return error ? input_error(input, error, "%m") : 0;
}

static int gunzip(struct input *input)
{
	int error = input_read_all(input);

	if (error)
		return error;

	CLEANUP(buffer_release) struct buffer packed = input->bytes;

	input->bytes = (struct buffer){ 0 };
	error = gzip_read(packed.data, packed.size, INPUT_MAX_SIZE, &input->bytes);
	if (error == -EFBIG)
		return refuse_size(input);
	if (error == -EBADMSG)
		return input_error(input, error, "its gzip data is damaged or cut short");
	return error ? input_error(input, error, "%m") : 0;
}

int input_open(struct input *input, const char *path)
{
	bool is_standard = text_equal(path, "-");
	/* Nobody asked for an optional input by name, so a FIFO in its place must not block. */
	int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (input->optional ? O_NONBLOCK : 0);

	input->name = is_standard ? "standard input" : path;
	input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, flags);
	if (input->fd < 0)
		return input_error(input, last_error(), "%m");

	int error = read_up_to(input, INPUT_HEAD_SIZE);

	if (!error && gzip_recognise(input->bytes.data, input->bytes.size))
		return gunzip(input);
	return error;
}

void input_close(struct input *input)
{
	closep(&input->fd);
	buffer_release(&input->bytes);
}
