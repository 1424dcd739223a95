/*
 * switching [REDIS_SOCKET REDIS_PID]: makes round trips on one CPU for ever, to redis or else to a
 * thread of its own over pipes. Between them it does work of the same kind that needs no switch,
 * which tells how fast the machine is just then. For each line of input it prints the CPU time that
 * each of the two has taken so far, in nanoseconds, and the number of round trips.
 */
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "spin.h"

#define TRIPS 200 /* in a turn, which lasts a few milliseconds at most */

static const char request[] = "GET key\r\n";

/* What is written to `out` is answered on `in`. */
struct line {
	int out, in;
};

static bool ask(struct line line)
{
	char reply[64];

	return write(line.out, request, strlen(request)) > 0 &&
	       read(line.in, reply, sizeof(reply)) > 0;
}

static void *answer(void *argument)
{
	const struct line *line = argument;
	char text[64];

	while (read(line->in, text, sizeof(text)) > 0 && write(line->out, text, 1) > 0)
		;
	return NULL;
}

static struct line line_to_thread(clockid_t *clock)
{
	static struct line other_end;
	int there[2], back[2];
	pthread_t thread;

	REQUIRE(pipe(there) == 0 && pipe(back) == 0);
	other_end = (struct line){ back[1], there[0] };
	REQUIRE(pthread_create(&thread, NULL, answer, &other_end) == 0);
	REQUIRE(pthread_getcpuclockid(thread, clock) == 0);
	return (struct line){ there[1], back[0] };
}

static struct line line_to_redis(const char *path, const char *pid, clockid_t *clock)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(clock_getcpuclockid((pid_t)number_from(pid), clock) == 0);
	return (struct line){ fd, fd };
}

static struct line line_to_self(bool is_socket)
{
	int ends[2];

	REQUIRE((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
	return (struct line){ ends[1], ends[0] };
}

static long read_clock(clockid_t clock)
{
	struct timespec time;

	REQUIRE(clock_gettime(clock, &time) == 0);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long time_turn(struct line line, clockid_t other)
{
	long before = read_clock(other) + read_clock(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < TRIPS; i++)
		REQUIRE(ask(line));
	return read_clock(CLOCK_THREAD_CPUTIME_ID) + read_clock(other) - before;
}

int main(int argc, char **argv)
{
	clockid_t other;
	struct line far =
		argc > 2 ? line_to_redis(argv[1], argv[2], &other) : line_to_thread(&other);
	struct line near = line_to_self(argc > 2);

	for (long switching = 0, steady = 0, trips = TRIPS;; trips += TRIPS) {
		char byte;

		switching += time_turn(far, other);
		steady += time_turn(near, other);
		if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) <= 0)
			continue;
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		printf("%ld %ld %ld\n", switching, steady, trips);
		fflush(stdout);
	}
}
